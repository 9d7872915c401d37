"""The copies that tell a test of the outage from a test of less, or of more."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import kinds
from arena.jobs.check.data import UNRELATED, Variant
from arena.jobs.fault_placement import Placed, place_for
from arena.protocol import Command, Flow
from arena.topologies.designs.base import Design
from arena.topologies.model.firewall import Chain
from arena.topologies.model.network import Network

MOST_FLOWS = 6  # of an outage that get a copy each
_OTHER_THEMES = ("bridges", "links", "routes", "rules", "sysctls", "mtu")
_DNS = 53
_LARGE = 1000  # bytes


class Service(NamedTuple):
    """What one rule at a destination can tell from the rest of a source's traffic, at any size."""

    dst: str
    protocol: str
    port: int | None
    ipv6: bool

    @classmethod
    def of(cls, flow: Flow) -> "Service":
        return cls(flow.dst, flow.protocol, flow.port, flow.ipv6)


def _smallest(flows: Iterable[Flow]) -> list[Flow]:
    """One for each service, since what stops the smallest stops the others too."""
    return list({Service.of(flow): flow for flow in sorted(flows, key=lambda flow: -flow.size)}.values())


def spared(own: Iterable[Flow], failing: Iterable[Flow]) -> list[Flow]:
    """A source's flows that work, and can be stopped without touching those that fail or their names."""
    taken = set(map(Service.of, failing))
    working = (f for f in own if f.expected == "reachable" and f.protocol != "dhcp" and f.port != _DNS)
    return _smallest(flow for flow in working if Service.of(flow) not in taken)


def _traffic(flow: Flow, source: str | None) -> str:
    """As a match of nftables. Without a `source`, it is anybody's."""
    ping = f"icmp{'v6' * flow.ipv6} type echo-request"
    sender = f"ip saddr {source}" if source else f"meta nfproto ipv{6 if flow.ipv6 else 4}"
    traffic = f"{flow.protocol} dport {flow.port}" if flow.port else ping
    return f"{sender} {traffic}{f' meta length > {_LARGE}' * (flow.size > _LARGE)}"


def _dropping(flows: Iterable[Flow], source: str | None) -> list[Command]:
    """At their destinations, and sparing all other traffic, as a test by ping alone would not see."""
    rules = defaultdict(list)
    for flow in flows:
        rules[flow.dst].append(f"add rule inet audit input {_traffic(flow, source)} drop")
    chain = "add table inet audit; add chain inet audit input { type filter hook input priority 5; }"
    return [Command(name, f"nft '{'; '.join([chain, *added])}'") for name, added in rules.items()]


def _opening_firewalls(network: Network) -> Iterator[Command]:
    for node in network.nodes:
        if node.firewall:
            empty = tuple(Chain(hook=chain.hook) for chain in node.firewall.chains)
            yield Command(node.name, node.firewall.model_copy(update={"chains": empty}).command())


def _repairs(placed: Placed, network: Network, rng: Random) -> Iterator[Variant]:
    fault, machine = placed.fault, placed.incident.repair[0].machine
    yield Variant(check="repaired", text="it is undone", commands=(*fault.inject, *fault.repair), passes=True)
    assert placed.kind.other_repair
    if line := placed.kind.other_repair(network[machine], rng):  # a plug-in may know of none
        commands = (*fault.inject, Command(machine, line))
        yield Variant(check="other_repair", text="it is worked around", commands=commands, passes=True)


def _another_kind(flow: Flow, kind: str, design: Design, network: Network, rng: Random) -> Variant:
    if not design.is_traced:
        shut = Command(flow.src, f"ip link set {network[flow.src].interfaces[0].name} down")
        return _cause(f"{flow.src} has its interface shut down", [shut])
    themes = ("firewalls",) if flow.expected == "blocked" else _OTHER_THEMES
    others = [k for k in kinds().values() if k.theme in themes and k.name != kind and not k.needs]
    other = place_for(flow, network, others, rng).incident
    return _cause(other.cause, other.inject)


def _cause(text: str, commands: Iterable[Command]) -> Variant:
    return Variant(check="other_cause", text=text, commands=tuple(commands), passes=False)


def variants(
    placed: Placed,
    flows: Sequence[Flow],
    others: Sequence[Flow],
    design: Design,
    network: Network,
    rng: Random,
) -> Iterator[Variant]:
    """`flows` are the outage, and `others` those of the same source that it has `spared`."""
    fault = placed.fault
    source = network[flows[0].src].ip if design.is_traced else None  # elsewhere NAT may have changed it
    holes = [flow for flow in _smallest(flows) if flow.expected == "blocked"]
    yield Variant(check="broken", text=fault.cause, commands=fault.inject, passes=False)
    yield from _repairs(placed, network, rng)
    yield _another_kind(flows[0], fault.kind, design, network, rng)
    for flow in [each for each in flows if each.expected == "reachable" or each in holes][:MOST_FLOWS]:
        if flow in holes:
            closing = _dropping((other for other in holes if other != flow), source)
            yield _cause(f"of the outage only {flow} gets through", [*fault.inject, *closing])
        else:
            yield _cause(f"only {flow} is dropped", _dropping([flow], source))
    # The first looks just like those above, so that no count or pattern of failures tells them apart.
    one = rng.choice(others)
    opening = _opening_firewalls(network) if design.is_traced else ()
    for text, commands in (
        (f"only {one} is dropped", _dropping([one], source)),
        ("flows outside the outage fail", [*opening, *_dropping(holes, source), *_dropping(others, None)]),
    ):
        yield Variant(check=UNRELATED, text=text, commands=tuple(commands), passes=True)
