"""Requests and incidents, one after another on one network."""

from collections.abc import Sequence

from arena.faults.model import Fault
from arena.jobs.base import Opening, StageSoFar, check_unless
from arena.jobs.brief import complaint_about
from arena.jobs.chain.data import ChainStage
from arena.jobs.chain.draw import DRAWING
from arena.jobs.change.job import Change
from arena.jobs.fault_gates import Rejected
from arena.lab.client import Lab, Reading
from arena.protocol import Complaint, Flow
from arena.scoring.record import Check
from arena.scoring.verdicts import still_hidden
from arena.task import Stage

_INCIDENT = "An incident: something has just broken. Make the network meet its intent again."


def _bite(lab: Lab, candidates: Sequence[Fault], before: Reading) -> tuple[int | None, Reading]:
    """Injects the first that breaks a flow which held.

    Each is one command, which either fails and changes nothing, or has a repair that undoes just that.
    """
    for number, fault in enumerate(candidates):
        if all(map(lab.succeeds, fault.inject)):
            after = lab.probe()
            if not after.overwhelmed and not (after.evidence - before.evidence).meets_intent:
                return number, after
            for command in fault.repair:
                lab.succeeds(command)
    return None, lab.probe()


class Chain(Change[ChainStage]):
    stage_type, drawing = ChainStage, DRAWING
    _broken: Sequence[Flow] = ()

    def complaint(self, number: int) -> Complaint | None:
        """Of the fault that has really struck."""
        flows = [flow for flow in self._broken if not flow.way] or self._broken
        return complaint_about(self.task, flows) if self.monitor else super().complaint(number)

    def _opened(self, lab: Lab, number: int) -> tuple[Stage, Reading]:
        if (stage := self.stages[number]).request:
            return super()._opened(lab, number)
        candidates = list(stage.candidates)
        chosen, reading = _bite(lab, candidates, self._aim(lab, number))
        if chosen is None:
            raise Rejected("it breaks nothing, so doing nothing would pass")
        fault = candidates.pop(chosen)
        changes = {"faults": (fault,), "spares": tuple(candidates), "reference": fault.repair}
        return stage.model_copy(update=changes), reading

    def _ask(self, number: int) -> str:
        request = self.stages[number].request
        return f"A request: {request.text}" if request else _INCIDENT

    def facts(self, number: int) -> dict[str, object]:
        place = {"stage": number + 1, "stages": len(self.stages)}
        return (
            super().facts(number) | place | {"ask": self._ask(number), "earlier": self._requests(number - 1)}
        )

    def notice(self, number: int) -> str:
        return f"{super().notice(number)} {self._ask(number)}"

    def open(self, lab: Lab, number: int, inherited: StageSoFar | None) -> Opening:
        if self.task.rules > 1 and not inherited:
            lab.level()
        stage, before = self.stages[number], self._aim(lab, number)
        assert stage.proof
        unproven = self._failing_trials(lab, number)
        fault, reading = (None, before) if stage.request else _bite(lab, stage.candidates, before)
        if self.monitor and stage.records and number:
            self.monitor.add(stage.records)
        self._broken = [flow for flow in reading.violations if flow not in before.violations]
        if fault is not None and self.task.rules > 1:
            unproven |= self._failing_trials(lab, number)
            lab.level("caches")
        # Nobody can put back unlisted traffic that an earlier stage has left no trace of.
        excused = *self.excused(number, reading.evidence, stage.injected(fault)), *before.evidence.unlisted
        opening = Opening(
            reading, (), tuple(dict.fromkeys((*self._released(number), *excused))), fault, unproven
        )
        if not inherited:
            self.as_gated(reading, number)
            return opening
        # What was open before this stage, or would be but for an outage, is not this stage's harm.
        hidden = set(inherited.opening.holes)
        for state in inherited.within or inherited.states:
            hidden = still_hidden(hidden, state, inherited.opening.released)
        holes = hidden.union(inherited.states[-1].open, before.evidence.open, stage.proof.start.open)
        if inherited.states[-1].lost and (sample := stage.proof.sample):
            unproven |= {n for n, trial in enumerate(sample.trials) if trial.expected == "blocked"}
            holes |= {str(each) for each in self.task.plan(number).unlisted if each.expected == "blocked"}
        return opening._replace(holes=tuple(sorted(holes)), unproven=unproven)

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        if self.stages[played.number].request:
            return super().checks(lab, played)
        missed = "no stored fault could bite" * (played.opening.fault is None)
        return *super().checks(lab, played), check_unless("incident", missed)
