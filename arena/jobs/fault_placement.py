"""Random networks with static routing."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.faults.model import Fault
from arena.faults.site import Site
from arena.protocol import Flow
from arena.settings import DrawSettings
from arena.task import Stage, Task
from arena.topologies.draw import draw_network
from arena.topologies.model.intent import Intent, Promise
from arena.topologies.model.network import Network
from arena.topologies.model.paths import SubnetFull
from arena.topologies.site.families import FAMILIES


def any_network(settings: DrawSettings, rng: Random) -> tuple[Network, Intent]:
    return draw_network(settings.topology or rng.choice(list(FAMILIES)), settings.size, rng)


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    network, intent = any_network(settings, rng)
    stage = with_faults(network, intent, count, kinds, rng)
    return Task.new(index, "static", "full", network, stage) if stage else None


def with_faults(
    network: Network, intent: Intent, count: int, kinds: Sequence[Kind], rng: Random, piling: float = 0.5
) -> Stage | None:
    """`piling` is the chance that several faults are all on one host's flows."""
    focus = rng.choice(network.of_kind("host")).name if count > 1 and rng.random() < piling else None
    site = Site(network, intent, rng, focus)
    faults: list[Fault] = []
    taken: set[tuple[str, str]] = set()
    # Each kind has its turn before any has a second.
    for kind in (kind for _ in range(3 * count) for kind in rng.sample(kinds, len(kinds))):
        try:
            incident = kind.make(site, rng)
        except SubnetFull:  # a file's addresses may leave none of the sort that it looks for
            continue
        if incident and taken.isdisjoint(layers := {(c.machine, kind.layer) for c in incident.inject}):
            taken |= layers
            faults.append(incident.of_kind(kind.name))
        if len(faults) == count:
            reference = tuple(command for fault in reversed(faults) for command in fault.repair)
            return Stage(intent=intent, faults=tuple(faults), reference=reference)
    return None


def fault_of(flow: Flow, network: Network, kinds: Sequence[Kind], rng: Random) -> Fault | None:
    """One that is placed for this flow alone. The gates show whether it breaks it."""
    promises = [Promise.of(flow)]
    if flow.expected == "reachable":  # most kinds look for their place along a ping's way
        promises.append(Promise(sources=(flow.src,), destinations=(flow.dst,)))
    stage = with_faults(network, Intent(promises=tuple(dict.fromkeys(promises))), 1, kinds, rng)
    return stage.faults[0] if stage else None


def fault_of_some_flow(
    network: Network, intent: Intent, kinds: Sequence[Kind], rng: Random
) -> tuple[Flow, Fault] | None:
    """The kind is drawn first, since most flows are pings."""
    flows = Site(network, intent, rng).sorts
    for kind in rng.sample(kinds, len(kinds)):
        for flow in (flow for sort in rng.sample(flows, len(flows)) for flow in sort[:3]):
            if fault := fault_of(flow, network, [kind], rng):
                return flow, fault
    return None
