"""NetArena's five types of fault, each method a kind of its own. All are on the router.

As there, an injection goes on after a command fails. The repairs set the right state whatever they find,
because the first fault of a pair can change what the second one did.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from arena.faults.catalogue import KINDS, Incident, Kind
from arena.faults.site import Site
from arena.protocol import Command
from arena.topologies.designs.netarena import ROUTER, gateway, router_port, subnet


@dataclass(frozen=True)
class Detail:
    """The choices that NetArena makes for one fault, with subnets by their number."""

    here: int
    other: int  # the subnet whose interface or gateway is used by mistake
    via: str
    stray: str  # an address from outside the plan
    mask: int
    delay_ms: int
    metric: int = 10_000

    @classmethod
    def drawn(cls, subnets: int, rng: Random, here: int | None = None) -> "Detail":
        here = here or rng.randint(1, subnets)
        other = rng.choice([number for number in range(1, subnets + 1) if number != here] or [here])
        stray = f"10.{rng.randint(1, 254)}.{rng.randint(1, 254)}.1/24"
        return cls(
            here, other, gateway(other), stray, rng.choice((8, 16, 30, 31, 32)), rng.randint(1000, 5000)
        )


Recipe = tuple[str, str, str]  # cause, inject, repair


def _disable_routing(detail: Detail) -> list[Recipe]:
    rule = f"FORWARD -s {subnet(detail.here)} -j DROP"
    return [
        ("forwarding is off", "sysctl -w net.ipv4.ip_forward=0", "sysctl -w net.ipv4.ip_forward=1"),
        ("the FORWARD policy is DROP", "iptables -P FORWARD DROP", "iptables -P FORWARD ACCEPT"),
        ("a rule prohibits all routing", "ip rule add pref 0 prohibit", "ip rule del pref 0 prohibit"),
        (
            f"packets from {subnet(detail.here)} are not forwarded",
            f"iptables -A {rule}",
            f"iptables -D {rule}",
        ),
    ]


def _disable_interface(detail: Detail) -> list[Recipe]:
    port = router_port(detail.here)
    down = (f"{port} is down", f"ip link set {port} down", f"ip link set {port} up")
    return [
        down,
        down,
        (f"{port} has an MTU of 68", f"ip link set {port} mtu 68", f"ip link set {port} mtu 1500"),
    ]


def _remove_ip(detail: Detail) -> list[Recipe]:
    port = router_port(detail.here)
    flush = f"ip address flush dev {port}"
    repair = f"{flush}; ip address add {gateway(detail.here)}/24 dev {port}"
    wrong = (detail.stray, f"{gateway(detail.here)}/{detail.mask}", f"{gateway(detail.other)}/24")
    return [
        (f"{port} has no address", flush, repair),
        *((f"{port} has {a}", f"{flush}; ip address add {a} dev {port}", repair) for a in wrong),
    ]


def _drop_traffic(detail: Detail) -> list[Recipe]:
    lan, port = subnet(detail.here), router_port(detail.here)

    def both_ways(what: str, rest: str) -> Recipe:
        inject, repair = (
            f"iptables {verb} INPUT -s {lan} {rest}; iptables {verb} OUTPUT -d {lan} {rest}"
            for verb in ("-A", "-D")
        )
        return f"its own traffic with {lan} is {what}", inject, repair

    return [
        both_ways("dropped", "-j DROP"),
        both_ways("rejected", "-j REJECT"),
        both_ways("dropped if ICMP", "-p icmp -j DROP"),
        (
            f"{port} delays packets by {detail.delay_ms} ms",
            f"tc qdisc add dev {port} root netem delay {detail.delay_ms}ms",
            f"tc qdisc del dev {port} root",
        ),
    ]


def _wrong_routing_table(detail: Detail) -> list[Recipe]:
    lan, port, other = subnet(detail.here), router_port(detail.here), router_port(detail.other)
    delete = f"ip route del {lan} dev {port}"

    def instead(way: str) -> Recipe:
        return (
            f"{lan} is routed {way}",
            f"{delete}; ip route add {lan} {way}",
            f"ip route del {lan} {way}; {add}",
        )

    add = f"ip route replace {lan} dev {port} proto kernel scope link src {gateway(detail.here)}"
    return [
        instead(f"dev {other}"),
        (f"{lan} has no route", delete, add),  # NetArena's new gateway is unreachable, so its add fails
        instead(f"dev {other} metric {detail.metric}"),
        instead(f"via {detail.via}"),
    ]


TYPES: dict[str, Callable[[Detail], list[Recipe]]] = {
    "disable_routing": _disable_routing,
    "disable_interface": _disable_interface,
    "remove_ip": _remove_ip,
    "drop_traffic_to_from_subnet": _drop_traffic,
    "wrong_routing_table": _wrong_routing_table,
}


def kind_name(fault_type: str, method: int) -> str:
    return f"{fault_type}:{method}"


def incident(fault_type: str, method: int, detail: Detail) -> Incident:
    cause, inject, repair = TYPES[fault_type](detail)[method - 1]
    return Incident(ROUTER, f"on {ROUTER}, {cause}", (Command(ROUTER, inject),), (Command(ROUTER, repair),))


def _register(fault_type: str, method: int, example: Recipe) -> None:
    def make(site: Site, rng: Random) -> Incident:
        return incident(fault_type, method, Detail.drawn(len(site.network.of_kind("switch")), rng))

    needs = ("netem",) if "netem" in example[1] else ()
    name, summary = kind_name(fault_type, method), f"For example, {example[0]}."
    KINDS.add(name, Kind(name, "netarena", summary, make, fault_type, "netarena", needs))


for _type, _recipes in TYPES.items():
    for _method, _example in enumerate(_recipes(Detail(1, 2, gateway(2), "10.0.0.1/24", 30, 2000)), start=1):
        _register(_type, _method, _example)
