"""Faults for a user's lab: mistakes in its own configuration, and the catalogue's kinds that fit it.

Nobody knows beforehand what will bite there, so each is tried on the live lab.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from random import Random

from arena.errors import InputError
from arena.faults.catalogue import KINDS, Kind
from arena.faults.model import Fault
from arena.faults.mutation.kinds import AUTOMATED
from arena.faults.mutation.leftovers import LEFTOVERS, Passage, leftovers
from arena.faults.mutation.survey import Survey
from arena.faults.site import Site
from arena.jobs.drawing import Draft, Drawing
from arena.jobs.fault_gates import Rejected
from arena.jobs.fault_placement import place, repairs
from arena.jobs.search.bench import Bench, healthy
from arena.jobs.search.census import census
from arena.jobs.search.deck import Deck
from arena.task import Stage, Task
from arena.topologies.designs.base import Design
from arena.topologies.labs.reading import LabFile, Learned
from arena.topologies.model.intent import Intent, Promise
from arena.topologies.model.paths import LearnedPaths

_MUTATED = 0.6  # the share of the faults that are looked for among the mutations first
_TRIES = 12  # of one sort, for one fault
_ROUNDS = 3  # of both sorts, before a lab is said to have no place for any
_NETWORKS = ("static", "hard", "routing", "services")
_OF_A_PORT = re.compile(r"ip (link|address|route del) ")


def takes(kind: Kind, design: Design) -> bool:
    """A cable's or a provider's fault asks for an answer, and automation for a monitoring host."""
    is_searched = kind.theme in ("mutation", "leftovers") and kind.name != AUTOMATED
    return kind.name not in KINDS or kind.suite in _NETWORKS or is_searched


def _with_pings(intent: Intent) -> Intent:
    """Most kinds look for their place along a ping's way, and a lab with equal paths has none."""
    flows = [flow for flow in intent.flows if not flow.ipv6]
    pings = (replace(flow, protocol="icmp", port=None) for flow in flows if flow.expected == "reachable")
    every = dict.fromkeys(replace(flow, at=None) for flow in (*flows, *pings))
    return Intent.model_construct(promises=tuple(map(Promise.of, every)), ways=())


class _Search(ExitStack):
    def __init__(self, lab: Learned, draft: Draft, rng: Random) -> None:
        super().__init__()
        self._lab, self._network, self._rng = lab, lab.network, rng
        self._kinds = [kind for kind in draft.kinds if kind.theme != "mutation"]
        self._survey, names = Survey(lab.network, lab.intent), {kind.name for kind in draft.kinds}
        self._deck = Deck(self._survey, lambda chance: chance.mistake in names, rng)
        self._site = Site(
            lab.network, _with_pings(lab.intent), rng, paths=LearnedPaths(lab.network, lab.routes)
        )
        self._bench: Bench | None = None
        self.found: list[Fault] = []

    @property
    def bench(self) -> Bench:
        self._bench = self._bench or self.enter_context(healthy(self._network, self._lab.intent))[0]
        return self._bench

    def _is_free(self, machine: str) -> bool:
        """Two faults on one machine could undo each other's commands."""
        return all(command.machine != machine for fault in self.found for command in fault.inject)

    def _mutations(self) -> Iterator[Fault]:
        while mutation := self._deck.next(lambda line: self._is_free(line.machine), bool, ()):
            yield mutation.fault()

    @cached_property
    def _passages(self) -> list[Passage]:
        with census(self.bench.lab, self._network) as seen:
            self.bench.lab.probe(fully=True)
        return sorted(seen)

    def _of_kind(self, kind: Kind) -> Fault | None:
        if kind.name in LEFTOVERS:
            is_stale = LEFTOVERS[kind.name].is_stale
            ways = [each for each in self._passages if self._network[each.machine].units or not is_stale]
            return leftovers(self._survey, kind.name, [self._rng.choice(ways)])[0].fault() if ways else None
        try:
            placed = place(kind, self._site, self._rng)
        except (LookupError, AssertionError, StopIteration, ValueError) as error:
            if isinstance(error, InputError):  # a plug-in's crash
                raise
            return None  # it counts on something that our own networks have, such as a host behind a router
        # A repair must not put a copy in the place of a protocol's route.
        learned = (
            (c, route)
            for c in (placed.fault.repair if placed else ())
            for route in self._lab.routes[c.machine]
        )
        if not placed or any(
            f"replace {route}" in c.command or f"add {route}" in c.command for c, route in learned
        ):
            return None
        return placed.fault

    def _from_catalogue(self) -> Iterator[Fault]:
        rounds = max(1, 2 * _TRIES // max(len(self._kinds), 1))
        for kind in (each for _ in range(rounds) for each in self._rng.sample(self._kinds, len(self._kinds))):
            if (fault := self._of_kind(kind)) and all(self._is_free(each.machine) for each in fault.inject):
                yield fault

    def _bites(self, fault: Fault) -> bool:
        """And its repair mends all. The lab is healthy again afterwards, if need be as a new one."""
        bench, machines = self.bench, sorted({command.machine for command in fault.inject})
        before = [bench.lab.daemon_settings(name) for name in machines]
        seen = bench.look() if bench.run(fault.inject) else None
        is_mended = bool(seen) and bench.run(fault.repair)
        if is_mended and seen and seen.evidence.failing:
            is_mended = bool((after := bench.look()) and not after.evidence.failing)
        if is_mended and before == [bench.lab.daemon_settings(name) for name in machines]:
            for name, path, text in ((n, *file) for n in machines for file in self._network[n].files.items()):
                if path.startswith("/etc/"):  # a repair of FRR is not saved
                    bench.lab.write(name, path, text.encode())
        else:
            self.close()
            self._bench = None
        return bool(is_mended and seen and not seen.evidence.meets_intent)

    def _timed(self, fault: Fault) -> Fault:
        """FRR undoes some changes of a port when it starts, and takes others otherwise than when it runs."""
        is_late = any(self._network[c.machine].units and _OF_A_PORT.match(c.command) for c in fault.inject)
        return fault.model_copy(update={"is_late": fault.is_late or is_late})

    def add_one(self) -> bool:
        sorts = [self._mutations(), self._from_catalogue()][:: 1 if self._rng.random() < _MUTATED else -1]
        tries = chain.from_iterable(islice(sort, _TRIES) for sort in sorts * (1 if self.found else _ROUNDS))
        fresh = (
            self._timed(each) for each in tries if all(map(self._is_free, (c.machine for c in each.inject)))
        )
        self.found += (found := list(islice(filter(self._bites, fresh), 1)))
        return bool(found)


def draw(draft: Draft, rng: Random) -> Task:
    file = draft.settings.topology
    assert isinstance(file, LabFile)
    assert file.learned
    # In a small lab, several faults seldom leave every order of repair safe.
    wanted = draft.faults if draft.settings.faults else max(1, draft.faults - draft.rejected // 2)
    with _Search(file.learned, draft, rng) as search:
        while len(search.found) < wanted and search.add_one():
            pass
    if not (faults := tuple(search.found)):
        named = "of the kinds that were named " * bool(draft.settings.kinds)
        raise InputError(f"{file.where} has no place where a fault {named}breaks a flow of its intent")
    if draft.settings.faults and len(faults) < wanted:
        raise Rejected("the lab had no room for so many faults")
    stage = Stage(intent=file.learned.intent, faults=faults, reference=repairs(faults))
    return draft.task(file.learned.network, stage)


def draw_with_complaint(draft: Draft, rng: Random) -> Task:
    return draw(draft, rng).model_copy(update={"observe": "complaint"})


DRAWING = Drawing(draw, takes, (5, 3, 2), most_rejections=12)
ON_CALL = Drawing(draw_with_complaint, takes, (0, 1, 1), most_rejections=12)
