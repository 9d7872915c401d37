"""The categories by which an agent reports a fault."""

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
