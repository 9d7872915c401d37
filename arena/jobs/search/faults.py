"""Looks for faults that bite, one on top of the other.

Repairing them from the last to the first passes through states that have been seen, and does no harm.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

import networkx as nx

from arena.evidence import Evidence
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.jobs.search.bench import Bench, Seen, Spoiled
from arena.jobs.search.deck import (
    ENDS_A_SESSION,
    Deck,
    Suits,
    Where,
    all_of,
    bearing_on,
    steers,
)
from arena.protocol import Flow
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import End
from arena.topologies.model.trials import Trial

# An outage loses or opens flows. A detour moves them, and so may shelter a fault on the way that they have
# left. A latent fault shows once a cable is lost.
Role = Literal["outage", "detour", "sheltered", "latent"]


class _Effort(NamedTuple):
    tries: int  # in one go
    rounds: int  # of the whole search, after which it tries no more
    likely: re.Pattern[str] | None = None  # of the templates


_FILTERS = r"^(dropped|misplaced|reordered|wrong).* (rule (accept|jump|[sd]nat)|set element)"
_EFFORTS: dict[Role, _Effort] = {
    "outage": _Effort(10, 90),
    "detour": _Effort(
        4, 75, re.compile("|".join(("^left ", "local-pref", "vrrp priority", *ENDS_A_SESSION)))
    ),
    "sheltered": _Effort(12, 65, re.compile(_FILTERS)),
    "latent": _Effort(14, 35),
}
WIDEST = 0.3  # of all flows. More would point at the one machine that they share
_ALWAYS_NARROW = 12  # flows


class Found(NamedTuple):
    mutation: Mutation
    role: Role
    effect: Evidence  # on top of the earlier ones. A sheltered one's is what it would be without its detour
    exposed: Sequence[Trial] = ()  # by a latent one, all without one cable


def hurts(change: Evidence) -> bool:
    return bool(change.lost or change.open or change.unlisted)


def is_a_detour(effect: Evidence) -> bool:
    return bool(effect.failing) and not hurts(effect)


class Search:
    def __init__(self, bench: Bench, survey: Survey, intent: Intent, deck: Deck, state: Seen) -> None:
        """`state` is how the network on the bench stands."""
        self.bench, self.survey, self.intent, self.deck = bench, survey, intent, deck
        self.state, self._usual = state, state.busy
        self.found: list[Found] = []
        self.at_stake: list[Sequence[str]] = []  # the flows of each fault that is out of sight for now
        self.unmatched = bench.unmatched(survey)
        self.far = dict(survey.network.cable_ends())
        self.flows = {str(flow): flow for flow in (*intent.flows, *intent.way_flows)}
        self._spare: list[Found] = []  # that turned up in the search for something else
        self._hops: dict[str, dict[str, int]] = dict(
            nx.all_pairs_shortest_path_length(survey.network.graph())
        )

    def distance(self, mutation: Mutation, flow: Flow) -> int:
        """In cables, from the nearer end of the flow to the nearest machine that has the mistake."""
        return min(self._hops[name].get(end, 0) for name in mutation.machines for end in (flow.src, flow.dst))

    def symptoms(self, effect: Evidence) -> list[Flow]:
        return [self.flows[name] for name in effect.lost + effect.open or effect.astray]

    def made(self, role: Role, where: Where, suits: Suits = bool) -> Iterator[Mutation]:
        """The caller drops each, or keeps it."""
        effort = _EFFORTS[role]
        for _ in range(effort.tries):
            mutation = self.deck.next(where, suits, self.bench.made, effort.likely)
            if not mutation or self.bench.rounds >= effort.rounds:
                return
            if self.bench.make(mutation):
                yield mutation

    def _spares(self, role: Role, suits: Suits) -> Iterator[Mutation]:
        for found in [each for each in self._spare if each.role == role and suits(each.mutation)]:
            self._spare = [each for each in self._spare if each is not found]
            if all(map(found.mutation.goes_with, self.bench.made)) and self.bench.make(found.mutation):
                yield found.mutation

    def look(self) -> tuple[Seen, Evidence]:
        """With the effect of what has been made since `state`. That is none if it hides an earlier fault."""
        if not (seen := self.bench.look()):
            return self.state._replace(evidence=Evidence(dead=("all",))), Evidence()
        hidden = self.state.evidence - seen.evidence
        return seen, Evidence() if hurts(hidden) or hidden.dead else seen.evidence - self.state.evidence

    def _is_as(self, before: Seen) -> bool:
        seen = self.bench.look()
        return bool(seen and seen.evidence.same_as(before.evidence))

    def drop(self, mutation: Mutation, seen: Seen, before: Seen | None = None) -> bool:
        """False if its own commands do not undo it."""
        is_undone, before = self.bench.undo(mutation), before or self.state
        if not (dead := (seen.evidence - before.evidence).dead) or self._is_as(before):
            return is_undone
        self.bench.revive(dead)
        if not self._is_as(before):
            raise Spoiled(mutation.cause)
        return False

    def put_aside(self, mutation: Mutation, seen: Seen, effect: Evidence) -> None:
        is_of_use = self.is_an_outage(effect) or (is_a_detour(effect) and not effect.dead)
        if self.drop(mutation, seen) and is_of_use:
            self._spare.append(Found(mutation, "outage" if hurts(effect) else "detour", effect))

    def keep(self, seen: Seen, *found: Found) -> bool:
        self.state = seen
        self.found += found
        return True

    def is_an_outage(self, effect: Evidence) -> bool:
        """A narrow one, which leaves each hidden fault something to break."""
        lost = self.state.evidence.lost
        room = max(WIDEST * len(self.flows) - len(lost), _ALWAYS_NARROW)
        hides_none = not any({*effect.lost, *lost}.issuperset(flows) for flows in self.at_stake)
        return 0 < len(effect.lost + effect.open) <= room and hides_none

    def region(self, ends: frozenset[End], rest: frozenset[End]) -> Where:
        """The lines that bear on the traffic of `ends`, where that of `rest` takes other ways."""
        return bearing_on(self.survey, ends, {end.node for end in ends} - {end.node for end in rest})

    def in_service(self) -> Where:
        """The lines of the machines that carry traffic, but for idle rules, and those about an idle cable."""
        busy, idle = self.state.busy, self.far.keys() - self.state.busy
        used, unused = bearing_on(self.survey, busy, ()), bearing_on(self.survey, idle, ())
        machines = {end.node for end in busy}
        return lambda line: (
            line.machine in machines and line not in self.unmatched and (used(line) or not unused(line))
        )

    def outage(self, where: Where = bool, suits: Suits = bool) -> bool:
        """First where an earlier fault has sent the traffic, since each of the two is then harmless alone."""
        standby = self.made(
            "outage", all_of(where, self.region(self.state.busy - self._usual, self._usual)), suits
        )
        anywhere = self.made("outage", all_of(where, self.in_service()), suits)
        for mutation in chain(
            islice(standby, _EFFORTS["outage"].tries // 2), self._spares("outage", suits), anywhere
        ):
            seen, effect = self.look()
            if self.is_an_outage(effect):
                return self.keep(seen, Found(mutation, "outage", effect))
            self.put_aside(mutation, seen, effect)
        return False

    def detour(self, suits: Suits = bool) -> bool:
        anew = self.made("detour", all_of(steers, self.in_service()), suits)
        for mutation in chain(self._spares("detour", suits), anew):
            seen, effect = self.look()
            if is_a_detour(effect):
                return self.keep(seen, Found(mutation, "detour", effect))
            self.put_aside(mutation, seen, effect)
        return False
