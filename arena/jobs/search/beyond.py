"""Looks for a fault in a cable or at a provider, and for how to work round it."""

import re
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.faults.mutation.mistakes import left_behind
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.faults.outside.model import OUTSIDE, Outside, shutting
from arena.jobs.fault_gates import Rejected
from arena.jobs.search.bench import Bench, Seen, Spoiled
from arena.jobs.search.deck import ONE_SESSION, bearing_on
from arena.jobs.search.faults import hurts, is_a_detour
from arena.topologies.model.network import Link, Network, Wire

_WIRES, _TRIES = 10, 6
# Of one session or port. They leave the cable up, so that it can be tested.
_DRAINS = re.compile(r"left (no )?(neighbor (?!maximum)|isis passive|ip ospf passive)")


class Beyond(NamedTuple):
    """A fault beyond our reach, in a cable or at a provider, and what works round it."""

    kind: str
    outside: Outside
    effect: Evidence  # while it carries traffic
    shut: Seen | None  # with our end of its cable shut. None if the protocols go round it by themselves
    drain: Mutation | None = None  # by which somebody has already moved the traffic off it
    drained: Evidence = Evidence()  # what that alone upsets

    @property
    def at_first(self) -> Evidence:
        """Its effect, as the agent finds it."""
        return self.drained if self.drain else self.effect

    def fault(self) -> Fault:
        found = self.outside
        about = {"kind": self.kind, "template": self.kind, "place": found.names[0]}
        repair = shutting(found.link.a) if self.shut else ()
        if not self.drain:
            return Fault(**about, cause=found.cause, inject=found.inject, repair=repair)
        return Fault(
            **about,
            cause=f"{found.cause}. It has been drained, and must stay so: {self.drain.cause}",
            inject=(*found.past, *found.inject, *self.drain.fault().inject),
            repair=repair,
            hasty=self.drain.undoing,
        )


def with_wires(network: Network, rng: Random) -> Network:
    """In some cables between two routers of ours."""
    routers = {node.name for node in network.of_kind("router") if not node.is_foreign}
    links = [link for link in network.links if routers >= {link.a.node, link.b.node}]
    chosen = enumerate(rng.sample(links, min(len(links), _WIRES)), start=1)
    return network.with_all(wires=tuple(Wire(a=link.a, b=link.b, name=f"wire-{n}") for n, link in chosen))


def _drains(survey: Survey, link: Link, rng: Random) -> list[Mutation]:
    bears = bearing_on(survey, (link.a, link.b), ())
    found = [
        Mutation(survey, chance.mistake, chance.template, chance.make(rng))
        for end in (link.a, link.b)
        for chance in left_behind(survey, end.node)
        if _DRAINS.match(chance.template) and ONE_SESSION.match(chance.line.subject) and bears(chance.line)
    ]
    return rng.sample(found, min(len(found), _TRIES))


def _with_a_drain(bench: Bench, survey: Survey, found: Beyond, rng: Random) -> Beyond | None:
    """One that the intent notices, so that it looks like a fault. The cable is shut before and after."""
    assert found.shut
    link, drained = found.outside.link, None
    bench.run(shutting(link.a, "up"))
    for drain in filter(bench.make, _drains(survey, link, rng)):
        seen = bench.look()
        if seen and is_a_detour(seen.evidence) and not (seen.evidence - found.shut.evidence).failing:
            drained = found._replace(drain=drain, drained=seen.evidence)
            break
        bench.undo(drain)
    bench.run(shutting(link.a))
    return drained


def find(
    bench: Bench, survey: Survey, kinds: Iterable[str], healthy: Seen, is_drained: bool, rng: Random
) -> tuple[Beyond | None, Seen]:
    """It is left in the network, shut if need be. Also returns the state that this leaves.

    With `is_drained`, a cable that loses traffic has been drained before.
    """
    every = ((kind, each) for kind in kinds for each in OUTSIDE[kind](survey.network, rng))
    places = [(kind, each) for kind, each in every if each.link.a in healthy.busy]
    for kind, outside in rng.sample(places, min(len(places), _TRIES)):
        if not bench.run(outside.inject):
            raise Rejected("an injection command failed", outside.cause)
        seen = bench.look()
        if seen and is_a_detour(seen.evidence):
            return Beyond(kind, outside, seen.evidence, None), seen
        if seen and seen.evidence.lost and not seen.evidence.open:
            bench.run(shutting(outside.link.a))
            if (shut := bench.look()) and not hurts(shut.evidence):
                found = Beyond(kind, outside, seen.evidence, shut)
                if not is_drained or not outside.past:
                    return found, shut
                if drained := _with_a_drain(bench, survey, found, rng):
                    return drained, shut
            bench.run(shutting(outside.link.a, "up"))
        bench.run(outside.mending)
        if not (seen := bench.look()) or seen.evidence.failing:
            raise Spoiled(outside.cause)
    return None, healthy
