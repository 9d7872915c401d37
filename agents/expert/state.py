"""The command that dumps a machine's configuration, and what is read from its output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from arena.agents.expert.firewall import Chain, Match, Packet, parse_iptables, parse_nft

_SECTIONS = {
    "links": "ip -o link",
    "addresses": "ip -o -4 address",
    "routes": "ip -o -4 route show table all | grep -v 'table local proto kernel'",
    "rules": "ip rule",
    "neighbours": "ip -4 neigh show nud permanent nud noarp",
    "ports": "bridge -d -o link",
    "fdb": "bridge fdb | grep -E 'master.*(static|permanent)'",
    "sysctls": "(cd /proc/sys/net/ipv4; grep . ip_forward ip_default_ttl icmp_echo_ignore_all "
    "conf/*/{forwarding,rp_filter,arp_ignore})",
    "iptables": "iptables-save",
    "nft": "nft -a list ruleset",
    "queues": "tc qdisc",
    "filters": "for dev in $(tc qdisc | awk '/ffff:fff1/ {print $5}'); do echo dev $dev; "
    "tc filter show dev $dev ingress | grep -E '^filter|match|action'; done",
}
DUMP = "; ".join(f"echo '== {name}'; {command}" for name, command in _SECTIONS.items())
_SELECTORS = {"from": "src", "to": "dst", "fwmark": "mark", "ipproto": "protocol"}
_PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17}
_ROUTE = re.compile(r"^(?:([a-z]+) )?(default|[\d./]+)(?: .*)?$", re.M)


def word_after(key: str, text: str, default: str = "") -> str:
    found = re.search(rf"(?:^|\s){key} (?:lock )?(\S+)", text)
    return found[1] if found else default


class Link(NamedTuple):
    mtu: int
    addresses: tuple[str, ...] = ()
    flags: frozenset[str] = frozenset({"UP"})
    mac: str = ""
    master: str = ""
    port: str = ""  # its settings as a bridge port


class Route(NamedTuple):
    text: str  # as `ip route` takes it
    kind: str
    prefix: IPv4Network
    via: str
    dev: str
    table: str
    metric: int
    mtu: int

    @classmethod
    def parse(cls, line: str) -> "Route":
        text = " ".join(word for word in line.split() if word not in ("linkdown", "dead", "\\"))
        kind, prefix = _ROUTE.findall(text)[0]
        network = IPv4Network(prefix.replace("default", "0.0.0.0/0"))
        via, dev, table = word_after("via", text), word_after("dev", text), word_after("table", text, "main")
        metric, mtu = int(word_after("metric", text, "0")), int(word_after("mtu", text, "65535"))
        return cls(text, kind or "unicast", network, via, dev, table, metric, mtu)


class PolicyRule(NamedTuple):
    preference: int
    text: str
    matches: tuple[Match, ...]
    table: str  # empty if the rule refuses the packet

    @classmethod
    def parse(cls, preference: str, text: str) -> "PolicyRule":
        selectors = re.findall(r"\b(from|to|fwmark|ipproto|iif|oif|sport|dport) (?!all)(\S+)", text)
        matches = tuple(Match(_SELECTORS.get(key, key), "", value) for key, value in selectors)
        return cls(int(preference), text.strip(), matches, word_after("lookup", text))

    def selects(self, packet: Packet) -> bool:
        return all(match.holds(packet) for match in self.matches) != self.text.startswith("not ")


class Filter(NamedTuple):
    """Of tc, on an interface's way in. One that is not a u32 is suspected of taking everything."""

    dev: str
    preference: int
    keys: tuple[tuple[int, int, int], ...]  # a word of the packet: its value, mask and offset

    def takes(self, packet: Packet) -> bool:
        words = {
            8: _PROTOCOLS[packet.protocol] << 16,
            12: int(IPv4Address(packet.src)),
            16: int(IPv4Address(packet.dst)),
            20: (packet.sport or 0) << 16 | (packet.dport or 0),
        }
        return all(words.get(offset, value) & mask == value for value, mask, offset in self.keys)


def _filters(dump: str) -> Iterator[Filter]:
    for dev, text in re.findall(r"^dev (\S+)\n(.*?)(?=^dev |\Z)", dump, re.M | re.S):
        for entry in (entry for entry in re.split(r"^filter", text, flags=re.M) if "action" in entry):
            found = re.findall(r"match (\w+)/(\w+) at (\d+)", entry)
            keys = tuple((int(value, 16), int(mask, 16), int(offset)) for value, mask, offset in found)
            yield Filter(dev, int(word_after("pref", entry, "0")), keys)


MAIN_RULE = PolicyRule.parse("32766", "from all lookup main")


@dataclass(frozen=True)
class State:
    links: dict[str, Link]
    routes: tuple[Route, ...] = ()
    rules: tuple[PolicyRule, ...] = (MAIN_RULE,)
    neighbours: dict[tuple[str, str], str] = field(default_factory=dict)  # by address and interface
    fdb: tuple[tuple[str, str], ...] = ()  # fixed entries: a MAC address and its port
    sysctls: dict[str, int] = field(default_factory=dict)
    chains: tuple[Chain, ...] = ()
    queues: dict[str, str] = field(default_factory=dict)  # by interface
    filters: tuple[Filter, ...] = ()
    _found: dict[tuple[str, str], list[Route]] = field(default_factory=dict, init=False, compare=False)

    def routes_to(self, address: str, table: str) -> list[Route]:
        """The best first."""
        if (address, table) not in self._found:
            target = IPv4Address(address)
            routes = (route for route in self.routes if route.table == table and target in route.prefix)
            self._found[address, table] = sorted(routes, key=lambda r: (-r.prefix.prefixlen, r.metric))
        return self._found[address, table]


class Repair(NamedTuple):
    machine: str
    command: str
    after: State


def parse(output: str) -> State | None:
    """None if the output is not a whole dump."""
    parts = re.split(r"^== (\w+)\n", output + "\n", flags=re.M)
    dump = dict(zip(parts[1::2], parts[2::2], strict=True))
    if dump.keys() != _SECTIONS.keys():
        return None

    def rows(section: str, pattern: str) -> list[tuple[str, ...]]:
        return [found.groups("") for found in re.finditer(pattern, dump[section], re.M)]

    addresses = rows("addresses", r"^\d+: (\S+) +inet (\S+)")
    ports = dict(re.findall(r"^\d+: ([^\s:@]+)(.*)", dump["ports"], re.M))
    links = {
        name: Link(
            int(mtu),
            tuple(address for dev, address in addresses if dev == name and not address.startswith("127.")),
            frozenset(flags.split(",")),
            word_after("link/ether", rest),
            word_after("master", rest),
            ports.get(name, ""),
        )
        for name, flags, mtu, rest in rows("links", r"^\d+: ([^\s:@]+)\S* <(.*?)> mtu (\d+)(.*)")
    }
    chains = list(parse_iptables(dump["iptables"]))
    shown = {f"ip {chain.table}" for chain in chains}  # nft lists the tables of iptables too
    chains += [chain for chain in parse_nft(dump["nft"]) if chain.table not in shown]
    neighbours = rows("neighbours", r"^(\S+) dev (\S+) lladdr (\S+)")
    queues = rows("queues", r"^qdisc (?!noqueue)(\S+) \S+ dev (\S+) root(.*)")
    return State(
        links,
        tuple(Route.parse(found[0]) for found in _ROUTE.finditer(dump["routes"])),
        tuple(PolicyRule.parse(*row) for row in rows("rules", r"^(\d+):\s(.*)")),
        {(address, dev): mac for address, dev, mac in neighbours},
        tuple((mac, dev) for mac, dev in rows("fdb", r"^(\S+) dev (\S+)")),
        {key: int(value) for key, value in rows("sysctls", r"^(\S+):(\d+)$")},
        tuple(sorted(chains, key=lambda chain: chain.priority)),
        {dev: kind + rest for kind, dev, rest in queues},
        tuple(_filters(dump["filters"])),
    )
