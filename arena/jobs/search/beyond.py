"""Looks for a fault in a cable or at a provider, and for how to work round it."""

from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.faults.outside.model import OUTSIDE, Outside, shutting
from arena.jobs.fault_gates import Rejected
from arena.jobs.search.bench import Bench, Seen, Spoiled
from arena.jobs.search.faults import hurts
from arena.topologies.model.network import Network, Wire

_WIRES, _TRIES = 5, 3


class Beyond(NamedTuple):
    """Our reach."""

    kind: str
    outside: Outside
    effect: Evidence
    drained: Seen | None  # with our end of its cable shut. None if the protocols go round it by themselves

    def fault(self) -> Fault:
        found = self.outside
        repair = shutting(found.link.a) if self.drained else ()
        about = {"kind": self.kind, "template": self.kind, "place": found.names[0], "cause": found.cause}
        return Fault(**about, inject=found.inject, repair=repair)


def with_wires(network: Network, rng: Random) -> Network:
    """In some cables between two routers of ours."""
    routers = {node.name for node in network.of_kind("router") if not node.is_foreign}
    links = [link for link in network.links if routers >= {link.a.node, link.b.node}]
    chosen = enumerate(rng.sample(links, min(len(links), _WIRES)), start=1)
    return network.with_all(wires=tuple(Wire(a=link.a, b=link.b, name=f"wire-{n}") for n, link in chosen))


def find(
    bench: Bench, network: Network, kinds: Iterable[str], healthy: Seen, rng: Random
) -> tuple[Beyond | None, Seen]:
    """It is left in the network, drained if need be. Also returns the state that this leaves."""
    places = [
        (kind, each) for kind in kinds for each in OUTSIDE[kind](network, rng) if each.link.a in healthy.busy
    ]
    for kind, outside in rng.sample(places, min(len(places), _TRIES)):
        if not bench.run(outside.inject):
            raise Rejected("an injection command failed", outside.cause)
        seen = bench.look()
        if seen and seen.evidence.failing and not hurts(seen.evidence):
            return Beyond(kind, outside, seen.evidence, None), seen
        if seen and seen.evidence.lost and not seen.evidence.open:
            bench.run(shutting(outside.link.a))
            if (drained := bench.look()) and not hurts(drained.evidence):
                return Beyond(kind, outside, seen.evidence, drained), drained
            bench.run(shutting(outside.link.a, "up"))
        bench.run(outside.mending)
        if not (seen := bench.look()) or seen.evidence.failing:
            raise Spoiled(outside.cause)
    return None, healthy
