"""Requests and incidents, one after another on one network. A change is a chain of one request."""

from collections import defaultdict
from collections.abc import Sequence

from arena.errors import TaskError
from arena.faults.model import Fault
from arena.job_data import Condition, Shortcut
from arena.jobs import fault_gates
from arena.jobs.base import Job, Opening, StageSoFar, intent_check
from arena.lab.client import Lab, Reading
from arena.scoring.record import Check
from arena.scoring.verdicts import still_hidden
from arena.task import Proof, Stage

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


class Chain(Job):
    def _conditions(self, number: int) -> dict[str, list[Condition]]:
        found = defaultdict(list)
        for request in self.task.requests(number):
            for condition in request.conditions:
                found[condition.check].append(condition)
        return found

    def _released(self, number: int) -> tuple[str, ...]:
        return tuple(link for request in self.task.requests(number) for link in request.releases)

    def _aim(self, lab: Lab, number: int) -> Reading:
        lab.aim(self.task.plan(number), self.task.stages[number].intent, self.task.plan(number - 1))
        return lab.probe()

    def _gate_stage(self, lab: Lab, number: int) -> Stage:
        stage, reading = self.task.stages[number], self._aim(lab, number)
        if not stage.request:
            candidates = [*stage.faults, *stage.spares]
            chosen, reading = _bite(lab, candidates, reading)
            if chosen is None:
                raise fault_gates.Rejected("it breaks nothing, so doing nothing would pass")
            fault = candidates.pop(chosen)
            stage = stage.model_copy(
                update={"faults": (fault,), "spares": tuple(candidates), "reference": fault.repair}
            )
        elif all(
            check.passed
            for check in self.checks(lab, StageSoFar(number, Opening(reading), [reading.evidence]))
        ):
            raise fault_gates.Rejected("it asks for nothing new, so doing nothing would pass")
        fault_gates.run_all(lab, stage.reference, "a command of the reference failed")
        return stage.model_copy(update={"proof": Proof(start=reading.evidence)})

    def gate(self) -> tuple[Stage, ...]:
        with self.build(0) as lab:
            if failing := lab.probe().evidence.failing:
                raise fault_gates.Rejected("the healthy network does not meet its intent", failing[0])
            return tuple(self._gate_stage(lab, number) for number in range(len(self.task.stages)))

    def shortcuts(self, stage: Stage) -> Sequence[Shortcut]:
        return stage.shortcuts  # `gate` has shown that doing nothing fails

    def _ask(self, number: int) -> str:
        request = self.task.stages[number].request
        return f"A request: {request.text}" if request else _INCIDENT

    def facts(self, number: int) -> dict[str, object]:
        conditions = self._conditions(number).items()
        return {
            "stage": number + 1,
            "stages": len(self.task.stages),
            "ask": self._ask(number),
            "request": self.task.stages[number].request,
            "earlier": self.task.requests(number - 1),
            "conditions": {check: dict.fromkeys(each.text for each in found) for check, found in conditions},
            "released": self._released(number),
        }

    def notice(self, number: int) -> str:
        return f"{super().notice(number)} {self._ask(number)}"

    def build(self, number: int) -> Lab:
        lab = Lab(self.task.network, self.task.before or self.task.stage.intent)
        try:
            for stage in self.task.stages[:number]:  # an incident and its repair leave nothing
                fault_gates.run_all(
                    lab, stage.reference if stage.request else (), "a command of the reference failed"
                )
        except BaseException as error:
            lab.close()
            if isinstance(error, fault_gates.Rejected):
                raise TaskError(f"task {self.task.id} cannot start: {error}") from None
            raise
        return lab

    def open(self, lab: Lab, number: int, inherited: StageSoFar | None) -> Opening:
        stage, before = self.task.stages[number], self._aim(lab, number)
        assert stage.proof
        fault, reading = (
            (None, before) if stage.request else _bite(lab, (*stage.faults, *stage.spares), before)
        )
        if not inherited:
            return Opening(self.as_gated(reading, number), (), self._released(number), fault)
        # What was open before this stage, or would be but for an outage, is not this stage's harm.
        hidden = set(inherited.opening.holes)
        for state in inherited.states:
            hidden = still_hidden(hidden, state)
        holes = hidden.union(inherited.states[-1].open, before.evidence.open, stage.proof.start.open)
        return Opening(reading, tuple(sorted(holes)), self._released(number), fault)

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        found = [intent_check(played.states[-1])]
        for name, conditions in self._conditions(played.number).items():
            unmet = [each for each in conditions if not lab.succeeds(each.command)]
            detail = f"{unmet[0].command.machine} fails the condition that {unmet[0].text}" if unmet else ""
            found.append(Check(name=name, passed=not unmet, detail=detail))
        if not self.task.stages[played.number].request:
            bit = played.opening.fault is not None
            found.append(
                Check(name="incident", passed=bit, detail="" if bit else "no stored fault could bite")
            )
        return tuple(found)
