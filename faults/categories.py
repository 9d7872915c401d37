"""The published categories, and every right way to report a fault by them."""

import re

from arena.faults.catalogue import kinds
from arena.faults.model import Fault
from arena.topologies.model.network import Network
from arena.topologies.model.paths import Paths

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
_OF_THEME = {
    "addresses": "address",
    "bridges": "bridge",
    "firewalls": "firewall",
    "links": "link",
    "mtu": "mtu",
    "neighbours": "neighbour",
    "netfilter": "firewall",
    "queues": "queue",
    "routes": "route",
    "rules": "rule",
    "sysctls": "sysctl",
}
# Where the theme's is wrong, or an operator could fairly say either.
_OF_KIND = {
    "arp_disabled": "link neighbour",
    "bridge_down": "link bridge",
    "mac_filtered": "firewall bridge",
    "marked_traffic_misrouted": "rule route firewall",
    "missing_gateway": "route",
    "route_mtu": "mtu route",
    "stale_port_forward": "nat",
    "stale_source_nat": "nat",
    "stale_table": "rule route",
    "switch_port_down": "link bridge",
    "unroutable_source_address": "route address",
    "wrong_gateway": "route",
}
_MISMATCHES = ("small_mtu", "switch_port_mtu", "transit_subnet_mismatch")
# The setting is not that of one interface, or not of the one in the fault's place alone.
_ANY_INTERFACE = ("mac_filtered", "mac_pinned_to_wrong_port", "missing_connected_route")
# The setting may be called the machine's, or that of an interface which it names, but of no other.
_NAMED_INTERFACE = (
    *("duplicate_address", "ingress_filter", "interface_forwarding_off", "ports_isolated"),
    "strict_rp_filter",
)
_IN_TWO_PLACES = ("primary_and_backup_down",)


def reportable() -> list[str]:
    """The kinds that one line can report."""
    return [name for name, kind in kinds().items() if kind.suite == "static" and name not in _IN_TWO_PLACES]


def categories_of(fault: Fault) -> tuple[str, ...]:
    return tuple((_OF_KIND.get(fault.kind) or _OF_THEME[kinds()[fault.kind].theme]).split())


def places_of(fault: Fault, network: Network) -> tuple[str, ...]:
    device, _, interface = fault.place.partition(":")
    if fault.kind == "routing_loop":  # each of the two routers can be said to point the wrong way
        words = fault.inject[0].command.split()
        return device, Paths(network).owners[words[words.index("via") + 1]][0].name
    if fault.kind in _NAMED_INTERFACE:
        names = ("lo", *(port.name for port in network[device].interfaces))
        text = fault.inject[0].command
        if named := [name for name in names if re.search(rf"[ .\"]{re.escape(name)}(?![\w-])", text)]:
            return tuple(f"{device}:{name}" for name in (*named, "-"))
    if not interface or fault.kind in _ANY_INTERFACE:
        return (device,)
    if fault.kind not in _MISMATCHES:
        return (fault.place,)
    far, port = Paths(network).across(network[device], network[device].interface(interface))
    return fault.place, f"{far.name}:{port.name}"
