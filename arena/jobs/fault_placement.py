"""Finds places for faults in a healthy network."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import KINDS, Incident, Kind
from arena.faults.model import Fault
from arena.faults.site import Site
from arena.jobs.drawing import Draft, NoRoom
from arena.jobs.fault_gates import Rejected, rejecting_what_cannot_be_set_up, run_all
from arena.lab.client import Lab
from arena.protocol import Command, Flow
from arena.topologies.model.intent import Intent, Promise
from arena.topologies.model.network import Network
from arena.topologies.model.paths import SubnetFull


class Placed(NamedTuple):
    kind: Kind
    incident: Incident
    must_be_found: bool = False

    @property
    def fault(self) -> Fault:
        return self.incident.of_kind(self.kind.name).model_copy(update={"must_be_found": self.must_be_found})


def place(kind: Kind, site: Site, rng: Random) -> Placed | None:
    try:
        return Placed(kind, incident) if (incident := kind.make(site, rng)) else None
    except SubnetFull:  # a file's addresses may leave none of the sort that it looks for
        return None


def place_several(
    network: Network,
    intent: Intent,
    count: int,
    kinds: Sequence[Kind],
    rng: Random,
    piling: float = 0.5,
    first: Sequence[Kind] = (),
) -> list[Placed]:
    """`piling` is the chance that several faults are all on one host's flows. One is among any `first`."""
    focus = rng.choice(network.of_kind("host")).name if count > 1 and rng.random() < piling else None
    site = Site(network, intent, rng, focus)
    found: list[Placed] = []
    taken: set[tuple[str, str]] = set()
    # Each kind has its turn before any has a second.
    for kind in (kind for _ in range(3 * count) for kind in rng.sample(kinds, len(kinds))):
        placed = place(kind, site, rng) if found or not first or kind in first else None
        if placed and taken.isdisjoint(layers := {(c.machine, kind.layer) for c in placed.incident.inject}):
            taken |= layers
            found.append(placed._replace(must_be_found=bool(first) and not found))
        if len(found) == count:
            return rng.sample(found, count) if first else found
    raise NoRoom


def place_with_one_to_find(
    draft: Draft, network: Network, intent: Intent, kinds: Sequence[Kind], rng: Random
) -> list[Placed]:
    """With static routes, and unless the user has named the kinds, no script can undo one of them unseen."""
    is_wanted = draft.rules > 1 and draft.design.is_traced and not draft.settings.kinds
    hidden = [kind for kind in kinds if kind.must_be_found and is_wanted]
    return place_several(network, intent, draft.faults, kinds, rng, first=hidden)


def repairs(faults: Sequence[Fault]) -> tuple[Command, ...]:
    return tuple(command for fault in reversed(faults) for command in fault.repair)


def place_for(flow: Flow, network: Network, kinds: Sequence[Kind], rng: Random) -> Placed:
    """For this flow alone. The gates show whether it breaks it."""
    promises = [Promise.of(flow)]
    if flow.expected == "reachable":  # most kinds look for their place along a ping's way
        promises.append(Promise(sources=(flow.src,), destinations=(flow.dst,)))
    return place_several(network, Intent(promises=tuple(dict.fromkeys(promises))), 1, kinds, rng)[0]


def what_it_breaks(network: Network, intent: Intent, fault: Fault) -> Sequence[Flow]:
    with rejecting_what_cannot_be_set_up(), Lab(network, intent) as lab:
        run_all(lab, fault.inject, "an injection command failed")
        return lab.probe().violations


def place_for_some_flow(draft: Draft, network: Network, intent: Intent, rng: Random) -> tuple[Flow, Placed]:
    """A fault and a flow that it breaks. Where it cannot be aimed at one, a live network shows which."""
    kinds = draft.kinds
    if not draft.design.is_traced or any(kind.name not in KINDS for kind in kinds):
        (placed,) = place_several(network, intent, 1, kinds, rng)
        if not (broken := what_it_breaks(network, intent, placed.fault)):
            raise Rejected("a fault breaks nothing by itself", placed.kind.name)
        traffic = rng.choice(sorted({flow.traffic for flow in broken}))  # first, since most flows are pings
        return rng.choice([flow for flow in broken if flow.traffic == traffic]), placed
    flows = Site(network, intent, rng).sorts
    for kind in rng.sample(kinds, len(kinds)):
        for flow in (flow for sort in rng.sample(flows, len(flows)) for flow in sort[:3]):
            with suppress(NoRoom):
                return flow, place_for(flow, network, [kind], rng)
    raise NoRoom
