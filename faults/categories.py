"""The categories by which an agent reports a fault."""

from arena.topologies.model.network import Network

CATEGORIES = {
    "link": "an interface or bridge is shut down, or a flag of it is wrong",
    "address": "an address or mask is missing, wrong or one too many",
    "route": "a route or default gateway is missing, wrong or one too many",
    "rule": "policy routing (`ip rule`), or a table that it selects",
    "neighbour": "ARP, or a permanent neighbour entry",
    "bridge": "a bridge port's membership, state or isolation, or a forwarding entry",
    "mtu": "an MTU",
    "firewall": "iptables or nftables, other than NAT",
    "nat": "address translation",
    "queue": "traffic control (`tc`)",
    "sysctl": "a kernel setting",
}
_WITH_DAEMONS = {
    "daemon": "a daemon is stopped, switched off or cannot start",
    "ospf": "OSPF's settings, and filters on what it learns",
    "bgp": "BGP's sessions, announcements and policy",
    "flow": "an OpenFlow flow or table",
    "controller": "the controller's inventory, or a switch's settings for reaching it",
    "vlan": "a port's VLANs",
    "tunnel": "a tunnel's settings",
    "dns": "a name server's records or settings, or how a machine looks names up",
    "dhcp": "what a DHCP server offers",
}
EVERY_CATEGORY = CATEGORIES | _WITH_DAEMONS


def categories_on(network: Network) -> dict[str, str]:
    return EVERY_CATEGORY if network.has_daemons else CATEGORIES
