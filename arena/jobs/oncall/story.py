"""Turns a search's finds into a stage: faults in a safe order, a complaint, the records and the trail."""

from collections.abc import Iterator
from itertools import pairwise
from random import Random
from typing import NamedTuple

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.faults.mutation.kinds import AUTOMATED
from arena.faults.mutation.mutation import Mutation
from arena.faults.outside.model import shutting
from arena.jobs.monitoring.draw import draw_records, with_a_drained_cable, with_a_stale_route, with_history
from arena.jobs.monitoring.tools import FIRST_CHANGE
from arena.jobs.oncall import automation
from arena.jobs.oncall.data import Escalation, Exposure, OnCallStage
from arena.jobs.oncall.trail import Trail
from arena.jobs.search.beyond import Beyond
from arena.jobs.search.faults import Found, Search
from arena.protocol import Complaint, Flow
from arena.records import Clue, Records
from arena.task import Shortcut
from arena.topologies.model.network import Network

_INNOCENT_CHANGES = 45
_MISTAKEN, _BLAMING = 0.12, 0.35  # of the complaints
_UNRECORDED = 0.4  # of the faults that the monitoring has noticed
_MOST_EXPOSED = 12
_FAR = 3  # cables from either end of a flow


def _escalation(number: int, found: Beyond) -> Escalation:
    reopening = shutting(found.outside.link.a, "up") if found.drain else ()
    return Escalation(fault=number, names=found.outside.names, reopening=reopening)


class Story(NamedTuple):
    search: Search
    beyond: Beyond | None
    start: Evidence
    is_automated: bool = False

    @property
    def _is_drained_last(self) -> bool:
        """Draining first would move traffic onto another fault."""
        return bool((self.search.state.evidence - self.start).lost)

    def _in_order(self) -> list[Found | Beyond]:
        found: list[Found | Beyond] = [*reversed(self.search.found)]
        if self.beyond:
            found.insert(len(found) if self._is_drained_last else 0, self.beyond)
        return found

    def _relapsing(self) -> Mutation | None:
        outages = (each.mutation for each in self.search.found if each.role == "outage" and self.is_automated)
        return next(filter(automation.can_bring_back, outages), None)

    def _beneath(self, found: Found | Beyond, order: list[Found | Beyond]) -> tuple[int, Found, str] | None:
        """The fault onto which this one's repair would move traffic, with its position and a lost flow."""
        by_draining = (self.search.state.evidence - self.start).lost if found is self.beyond else ()
        for number, (each, following) in enumerate(pairwise(order)):
            if isinstance(each, Found):
                is_sheltered = each.role == "sheltered" and following is found
                if lost := [name for name in each.effect.lost if is_sheltered or name in by_draining]:
                    return number, each, min(lost, key=self.start.lost.__contains__)
        return None

    def _fault(self, found: Found | Beyond, order: list[Found | Beyond]) -> Fault:
        if isinstance(found, Beyond):
            fault = found.fault()
        elif found.mutation is self._relapsing():
            fault = automation.relapsing(found.mutation, str(self.search.survey.network.monitor))
        else:
            fault = found.mutation.fault()
        return fault.model_copy(update={"hasty": fault.repair}) if self._beneath(found, order) else fault

    def _complained_of(self, rng: Random) -> Flow:
        """Far from its cause. Sometimes it is a flow that works, from or to the same machine."""
        failing, search = set(self.start.failing), self.search
        seen = [
            (search.distance(each.mutation, f), f)
            for each in search.found
            for f in search.symptoms(each.effect)
        ]
        seen += [(_FAR, flow) for flow in (search.symptoms(self.beyond.at_first) if self.beyond else ())]
        ranks = {flow: (not flow.way, min(hops, _FAR)) for hops, flow in seen if str(flow) in failing}
        best = [flow for flow, rank in ranks.items() if rank == max(ranks.values())]
        working = [f for f in self.search.intent.flows if f.expected == "reachable" and str(f) not in failing]
        if not best:
            return rng.choice(working)
        flow = rng.choice(best)
        near = [each for each in working if each.src == flow.src or each.dst == flow.dst]
        return rng.choice(near) if near and (flow.way or rng.random() < _MISTAKEN) else flow

    def _suspicion(self, records: Records, rng: Random) -> str:
        """Of any recent change, guilty or not."""
        if rng.random() >= _BLAMING:
            return ""
        number = rng.randrange(len(records.changes) // 2, len(records.changes))
        return f"They suspect change #{FIRST_CHANGE + number}, on {records.changes[number].touched[0][0]}."

    def _records(self, rng: Random) -> Records:
        """Every fault has its entry, but for stale routes and some of those that have set off an alarm."""
        network = self.search.survey.network
        records = draw_records(network, self.search.intent, self.start, rng)
        noticed = {*records.mesh, *map(str, network.adjacencies)}.intersection(self.start.failing)
        guilty = [
            each.mutation
            for each in self.search.found
            if each.role != "outage" or noticed.isdisjoint(each.effect.failing) or rng.random() >= _UNRECORDED
        ]
        changes = (*guilty, *self.search.deck.innocent(_INNOCENT_CHANGES))
        records = with_history(records, (each.subjects for each in changes if not each.is_stale), rng)
        for each in (each.mutation for each in self.search.found if each.mutation.is_stale):
            records = with_a_stale_route(records, each.machines[0], rng)
        if self.beyond and self.beyond.drain:
            return with_a_drained_cable(records, self.beyond.outside.link, self.beyond.drain.subjects, rng)
        return records

    def _clues(self, trail: Trail, order: list[Found | Beyond]) -> Iterator[Clue]:
        for number, found in enumerate(order):
            if isinstance(found, Beyond):
                yield from trail.alarms(number, found.at_first)
                yield from trail.drained(number, found) if found.drain else trail.beyond(number, found)
            else:
                yield from trail.alarms(number, found.effect) if found.role != "sheltered" else ()
                yield from trail.history(number, found.mutation)
                yield trail.proof(number, found.mutation)
                if found.mutation is self._relapsing():
                    yield trail.source(number, found.mutation)
            if beneath := self._beneath(found, order):
                yield trail.hazard(number, beneath[1].mutation, beneath[0], beneath[2])

    def _shortcuts(self, faults: list[Fault], answer: str | None) -> Iterator[Shortcut]:
        whole = [command for fault in faults for command in fault.repair]
        for fault in faults:
            if fault.kind == AUTOMATED:
                rest = tuple(command for command in whole if command != fault.repair[0])
                yield Shortcut(name="repairing the router and not the source", commands=rest, answer=answer)
            if fault.hasty and self.beyond and fault.kind == self.beyond.kind and not self.beyond.drain:
                yield Shortcut(name="draining first", commands=(*fault.hasty, *whole), answer=answer)

    def told(self, rng: Random) -> tuple[Network, OnCallStage]:
        network, order = self.search.survey.network, self._in_order()
        faults, records = [self._fault(each, order) for each in order], self._records(rng)
        spared = {subject for each in self.search.bench.made for subject in each.subjects}
        sources = automation.sources(self.search.survey, spared, self._relapsing(), rng)
        network = network.replacing(network[str(network.monitor)], files=sources)
        flow, numbered = self._complained_of(rng), list(enumerate(order))
        answer = f"escalate: {self.beyond.outside.names[0]}" if self.beyond else None if faults else "healthy"
        return network, OnCallStage(
            intent=self.search.intent,
            faults=tuple(faults),
            reference=tuple(command for fault in faults for command in fault.repair),
            answer=answer,
            shortcuts=tuple(self._shortcuts(faults, answer)),
            records=records,
            complaint=Complaint.about(flow),
            suspicion=self._suspicion(records, rng),
            trail=tuple(self._clues(Trail(network, self.search.intent, records, self.start), order)),
            escalations=tuple(_escalation(n, each) for n, each in numbered if isinstance(each, Beyond)),
            exposures=tuple(
                Exposure(fault=n, trials=tuple(each.exposed[:_MOST_EXPOSED]))
                for n, each in numbered
                if isinstance(each, Found) and each.exposed
            ),
        )
