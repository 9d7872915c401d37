"""What the machines of a healthy lab hold once their scripts have run and their protocols have converged."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from arena.errors import InputError
from arena.lab.client import Lab
from arena.lab.limits import FILE_BYTES
from arena.protocol import Command
from arena.topologies.model.network import MAX_NODES, Alias, Interface, Network, Node, Route
from arena.topologies.model.values import DEFAULT

_LOOKS = {
    "addresses": "ip -j address",
    "routes": "ip -N -j route show table all",
    "iptables": "iptables-save | grep -v '^#' | sed -E 's/^(:.*) \\[.*/\\1 [0:0]/'",
    "ip6tables": "ip6tables-save",
    "nftables": "nft -s list ruleset",
    "queues": "tc qdisc",
    "frr": "vtysh -c 'show running-config' | sed -n '/^frr version/,$p'",
    "rejected": "grep -hE 'Unknown command|No such command|Command incomplete' /var/log/frr/*.log",
}
_BY_HAND = (None, "3", "4")  # the protocols "boot" and "static"
_is_a_device = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,14}").fullmatch


class Seen(NamedTuple):
    """Of one machine, as text."""

    addresses: str
    routes: str
    iptables: str
    ip6tables: str
    nftables: str
    queues: str
    frr: str
    rejected: str

    @property
    def paths(self) -> int:
        """The most that one of its routes has."""
        return max((len(route.get("nexthops", ())) for route in json.loads(self.routes)), default=0) or 1


def look_at(lab: Lab, node: Node, where: str) -> Seen:
    script = "\n".join(f"({command}) >/tmp/seen.{name} 2>/dev/null" for name, command in _LOOKS.items())
    lab.run(Command(node.name, script))
    found = dict(zip(_LOOKS, lab.read_all(node.name, [f"/tmp/seen.{name}" for name in _LOOKS]), strict=True))
    for name in (name for name, data in found.items() if len(data) == FILE_BYTES):
        raise InputError(f"{where}: the {name} of {node.name} take over {FILE_BYTES // 1024} KiB to list")
    if not (found["addresses"] and found["routes"]):
        raise InputError(
            f"{where}: `ip` does not work on {node.name}, whose files or full disk may be to blame"
        )
    return Seen(**{name: data.decode(errors="replace") for name, data in found.items()})


def _lasting(device: dict[str, Any], family: str) -> list[str]:
    own = (each for each in device.get("addr_info", ()) if each.get("family") == family)
    kept = (each for each in own if each["scope"] == "global" and not each.get("dynamic"))
    return [f"{each['local']}/{each['prefixlen']}" for each in kept]


def shared_addresses(everything: dict[str, Seen]) -> set[str]:
    """Those that several machines have."""
    devices = ((name, each) for name, seen in everything.items() for each in json.loads(seen.addresses))
    owned = {
        (name, address.partition("/")[0])
        for name, device in devices
        for address in (*_lasting(device, "inet"), *_lasting(device, "inet6"))
    }
    return {address for address, count in Counter(address for _, address in owned).items() if count > 1}


def _interfaces(node: Node, seen: Seen, where: str) -> tuple[list[Interface], list[Alias]]:
    devices = {each["ifname"]: each for each in json.loads(seen.addresses) if "ifname" in each}
    interfaces, aliases = [], list[Alias]()
    cabled = {port.name: port for port in node.ports}
    for name in dict.fromkeys([*cabled, *filter(_is_a_device, devices)]):
        if name not in devices:
            raise InputError(f"{where}: the scripts of {node.name} rename or delete {name}, which has a link")
        ours, ours6 = (_lasting(devices[name], family) for family in ("inet", "inet6"))
        if name in cabled or ours or ours6:
            about = {"address": next(iter(ours), None), "address6": next(iter(ours6), None)}
            bare = cabled.get(name) or Interface(name=name, is_virtual=name != "lo")
            interfaces.append(bare.model_copy(update=about | {"mtu": min(devices[name]["mtu"], 65_535)}))
            aliases += (Alias(address=address, dev=name) for address in ours[1:])
    return interfaces, aliases


def routes_of(seen: Seen, by_hand: bool) -> tuple[Route, ...]:
    """The plain ones of IPv4's main table: those that a script has added, or else those of the protocols."""
    found = []
    for route in json.loads(seen.routes):
        hop = route.get("nexthops", [route])[0]
        is_plain = route.keys().isdisjoint(("table", "type", "pref")) and _is_a_device(hop.get("dev", ""))
        if is_plain and route.get("protocol") != "2" and (route.get("protocol") in _BY_HAND) == by_hand:
            prefix = DEFAULT if route["dst"] == "default" else route["dst"]
            metric = route.get("metric", 0) * by_hand
            if not (by_hand and ("nexthops" in route or "via" in route)):
                found.append(Route(prefix=prefix, via=hop.get("gateway"), dev=hop["dev"], metric=metric))
    return tuple(found)


def described(node: Node, seen: Seen, shared: set[str], is_sorted: bool, where: str) -> Node:
    """With its addresses and routes. The first address is a router's loopback, or else its first port's."""
    interfaces, aliases = _interfaces(node, seen, where)
    ways = sum(port.name != "lo" and bool(port.address or port.address6) for port in interfaces)
    is_router = len(node.ports) > 1 if node.units else ways > 1 or (not ways and len(node.ports) > 1)
    kind = node.kind if is_sorted else "router" if is_router or (node.units and ways) else "host"

    def rank(port: Interface) -> tuple[bool, ...]:
        is_shared = (port.address or port.address6 or "").partition("/")[0] in shared
        return (
            not port.address,
            not port.address6 and not port.address,
            is_shared,
            (port.name == "lo") != (kind == "router"),
        )

    asn = re.search(r"^router bgp (\d+)$", seen.frr, re.MULTILINE)
    changes = {"kind": kind, "interfaces": tuple(sorted(interfaces, key=rank)), "aliases": tuple(aliases)}
    return node.model_copy(update=changes | {"routes": routes_of(seen, True), "asn": asn and int(asn[1])})


def notes(network: Network) -> tuple[str, ...]:
    """What the brief's lines for the machines have no place for."""
    lines = []
    for node in network.nodes:
        facts = [f"has {alias.address} on {alias.dev} too" for alias in node.aliases]
        facts += [f"has an MTU of {p.mtu} on {p.name}" for p in node.ports if p.mtu != network.usual_mtu]
        lines += [f"{node.name} {', '.join(facts):.1900}."] * bool(facts)
    lines += [
        f"What is sent to {each.protocol}/{each.port} at {each.address} is served on port {each.inner}."
        for each in network.remapped
    ]
    lines += [f"The cable {name} is not judged, and may be down." for name in network.unjudged]
    return tuple(lines[:MAX_NODES])
