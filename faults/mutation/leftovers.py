"""What an incident has left in a router's kernel. It is in no file, and FRR does not show it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Network
from random import Random
from typing import NamedTuple

from arena.faults.mutation.lines import Edit, Language, Line
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.topologies.model.network import End, Network, Node

_UNNUMBERED = "169.254.0.1"  # FRR's next hop on a cable that has no addresses


class Passage(NamedTuple):
    """Packets that a router has forwarded."""

    machine: str
    arrives: str  # by this interface
    leaves: str
    src: str
    dst: str


def _fields(passage: Passage, network: Network, far: Mapping[End, End]) -> dict[str, str]:
    def neighbour(port: str) -> str:
        end = far.get(End(node=passage.machine, interface=port))
        peer = network[end.node].interface(end.interface) if end else None
        return peer.ip if peer and peer.address else _UNNUMBERED

    return passage._asdict() | {
        "block": str(IPv4Network((passage.dst, 28), strict=False)),
        "sender": neighbour(passage.arrives),
        "gone": str(IPv4Address(neighbour(passage.leaves)) + 4),
    }


@dataclass(frozen=True)
class Leftover(Language):
    """From `about` to `showing`, each is a template for the `_fields` of a passage."""

    summary: str
    about: str  # what the history calls it
    setting: str
    clearing: str
    showing: str
    needs: tuple[str, ...] = ()
    is_stale: bool = False

    def at(self, fields: Mapping[str, str]) -> Line:
        texts = (self.about, self.setting, self.clearing, self.showing)
        about, setting, clearing, showing = (text.format_map(fields) for text in texts)
        own = replace(self, about=about, setting=setting, clearing=clearing, showing=showing)
        return Line(fields["machine"], own, "", (), own.setting)

    def subject(self, line: Line) -> str:
        return self.about

    def listing(self, line: Line) -> str:
        return self.showing

    def applying(self, edits: Sequence[Edit], lines: Sequence[Line]) -> str:
        return self.setting if edits[0].now else self.clearing

    def resetting(self, edits: Sequence[Edit], node: Node) -> str:
        return self.clearing


def _in_a_class(summary: str, queue: str, *needs: str) -> Leftover:
    commands = (
        "qdisc add dev {leaves} root handle 1: htb",
        "class add dev {leaves} parent 1: classid 1:10 htb rate 100mbit",
        "qdisc add dev {leaves} parent 1:10 handle 10: " + queue,
        "filter add dev {leaves} parent 1: protocol ip u32 match ip dst {dst}/32 flowid 1:10",
    )
    return Leftover(
        summary,
        "interface {leaves}",
        " && ".join(f"tc {command}" for command in commands),
        "tc qdisc del dev {leaves} root",
        "tc qdisc show dev {leaves}; tc filter show dev {leaves}",
        ("htb", *needs),
    )


def _added(summary: str, thing: str, what: str, showing: str) -> Leftover:
    return Leftover(summary, f"ip {thing}", f"ip {thing} add {what}", f"ip {thing} del {what}", showing)


def _ipsec(summary: str, selector: str, action: str) -> Leftover:
    policy = f"ip xfrm policy %s {selector} dir fwd"
    setting = f"{policy % 'add'} {action}"
    return Leftover(summary, "IPsec policy", setting, policy % "del", "ip xfrm policy", ("ipsec",))


def _stale(summary: str, route: str) -> Leftover:
    """FRR takes it for its own, and so does not list it. With FRR's metric, the audit would lose it."""
    made = _added(summary, "route", f"{route} proto bgp metric 200", "ip route show root {block}")
    return replace(made, is_stale=True)


_FORWARDING = "net.ipv4.conf.{arrives}.forwarding"
LEFTOVERS = {
    "stale_null_route": _stale(
        "A host's null route was withdrawn after an attack, and the kernel still has it.",
        "blackhole {dst}/32",
    ),
    "stale_detour": _stale(
        "The kernel has kept a withdrawn route, which sends some hosts' traffic back where it came from.",
        "{block} via {sender} dev {arrives} onlink",
    ),
    "stale_next_hop": _stale(
        "The kernel has kept a withdrawn route to some hosts, through a neighbour that is gone.",
        "{block} via {gone} dev {leaves} onlink",
    ),
    "leftover_quarantine": _added(
        "A policy rule still keeps a host in quarantine.",
        "rule",
        "from {src} iif {arrives} prohibit",
        "ip rule",
    ),
    "leftover_stand_in": _added(
        "A router still takes in the traffic of a host for which it once stood in.",
        "route",
        "local {dst}/32 dev lo",
        "ip route show table local {dst}/32",
    ),
    "leftover_broadcast": _added(
        "A router still takes a host's address for the broadcast address of a subnet that it once had.",
        "route",
        "broadcast {dst}/32 dev {leaves}",
        "ip route show table local {dst}/32",
    ),
    "leftover_tap": Leftover(
        "A tap for a capture takes a host's traffic away, and does not copy it.",
        "interface {arrives}",
        "tc qdisc add dev {arrives} ingress && tc filter add dev {arrives} ingress protocol ip u32 "
        "match ip src {src}/32 action mirred egress redirect dev lo",
        "tc qdisc del dev {arrives} ingress",
        "tc filter show dev {arrives} ingress",
        ("mirred",),
    ),
    "leftover_throttle": _in_a_class(
        "The traffic to a host is still in a class that can hold no packet.", "pfifo limit 0"
    ),
    "leftover_shaper": _in_a_class(
        "The traffic to a host is still shaped, with a burst too small for a full-size packet.",
        "tbf rate 100mbit burst 1000 limit 100000",
        "tbf",
    ),
    "leftover_ipsec_block": _ipsec(
        "An IPsec policy still discards a host's traffic.", "src {src}/32", "action block"
    ),
    "leftover_ipsec_tunnel": _ipsec(
        "A tunnel is gone, and its policy still demands ESP of the traffic to a host.",
        "dst {dst}/32",
        "tmpl proto esp mode tunnel",
    ),
    "leftover_forwarding_off": Leftover(
        "One port still forwards nothing after a test of failover.",
        "interface {arrives}",
        f"sysctl -qw {_FORWARDING}=0",
        f"sysctl -qw {_FORWARDING}=1",
        f"sysctl {_FORWARDING}",
    ),
    "leftover_port_filter": Leftover(
        "A filter on one port, outside the router's firewall, still drops a host's traffic.",
        "interface {arrives}",
        "nft 'table netdev {arrives} {{ chain in {{ type filter hook ingress device {arrives} priority 0; "
        "ip saddr {src} drop; }}; }}'",
        "nft delete table netdev {arrives}",
        "nft list ruleset netdev",
        ("ingress-filter",),
    ),
}


def any_passage(network: Network, rng: Random) -> Passage:
    """Whether or not a packet would take it."""
    router = rng.choice([node for node in network.of_kind("router") if not node.is_foreign])
    addresses = [port.ip for host in network.of_kind("host") for port in host.ports if port.address]
    ports = (port.name for port in rng.choices(router.ports, k=2))
    return Passage(router.name, *ports, *rng.sample(addresses, 2))


def leftovers(
    survey: Survey, kind: str, hit: Iterable[Passage], spared: Iterable[Passage] = ()
) -> list[Mutation]:
    """Each stops some of the packets in `hit`, and none of those in `spared`."""
    far = dict(survey.network.cable_ends())

    def at(passage: Passage) -> Line:
        return LEFTOVERS[kind].at(_fields(passage, survey.network, far))

    lines = sorted(set(map(at, hit)) - set(map(at, spared)), key=lambda line: (line.machine, line.text))
    return [Mutation(survey, kind, kind, [Edit(None, line)]) for line in lines]
