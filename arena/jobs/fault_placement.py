"""Finds places for faults in a healthy network."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, Kind
from arena.faults.model import Fault
from arena.faults.site import Site
from arena.jobs.drawing import NoRoom
from arena.protocol import Command, Flow
from arena.topologies.model.intent import Intent, Promise
from arena.topologies.model.network import Network
from arena.topologies.model.paths import SubnetFull


class Placed(NamedTuple):
    kind: Kind
    incident: Incident

    @property
    def fault(self) -> Fault:
        return self.incident.of_kind(self.kind.name)


def place(kind: Kind, site: Site, rng: Random) -> Placed | None:
    try:
        return Placed(kind, incident) if (incident := kind.make(site, rng)) else None
    except SubnetFull:  # a file's addresses may leave none of the sort that it looks for
        return None


def place_several(
    network: Network, intent: Intent, count: int, kinds: Sequence[Kind], rng: Random, piling: float = 0.5
) -> list[Placed]:
    """`piling` is the chance that several faults are all on one host's flows."""
    focus = rng.choice(network.of_kind("host")).name if count > 1 and rng.random() < piling else None
    site = Site(network, intent, rng, focus)
    found: list[Placed] = []
    taken: set[tuple[str, str]] = set()
    # Each kind has its turn before any has a second.
    for kind in (kind for _ in range(3 * count) for kind in rng.sample(kinds, len(kinds))):
        placed = place(kind, site, rng)
        if placed and taken.isdisjoint(layers := {(c.machine, kind.layer) for c in placed.incident.inject}):
            taken |= layers
            found.append(placed)
        if len(found) == count:
            return found
    raise NoRoom


def repairs(faults: Sequence[Fault]) -> tuple[Command, ...]:
    return tuple(command for fault in reversed(faults) for command in fault.repair)


def place_for(flow: Flow, network: Network, kinds: Sequence[Kind], rng: Random) -> Placed:
    """For this flow alone. The gates show whether it breaks it."""
    promises = [Promise.of(flow)]
    if flow.expected == "reachable":  # most kinds look for their place along a ping's way
        promises.append(Promise(sources=(flow.src,), destinations=(flow.dst,)))
    return place_several(network, Intent(promises=tuple(dict.fromkeys(promises))), 1, kinds, rng)[0]


def place_for_some_flow(
    network: Network, intent: Intent, kinds: Sequence[Kind], rng: Random
) -> tuple[Flow, Placed]:
    """The kind is drawn first, since most flows are pings."""
    flows = Site(network, intent, rng).sorts
    for kind in rng.sample(kinds, len(kinds)):
        for flow in (flow for sort in rng.sample(flows, len(flows)) for flow in sort[:3]):
            with suppress(NoRoom):
                return flow, place_for(flow, network, [kind], rng)
    raise NoRoom
