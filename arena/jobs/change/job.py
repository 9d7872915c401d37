"""Carry out a request on a healthy network. A chain makes many, so all here is by stage."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from arena.errors import TaskError
from arena.evidence import Evidence
from arena.jobs import fault_gates
from arena.jobs.base import Job, Opening, StageSoFar, check_unless, intent_check
from arena.jobs.change.conditions import holds
from arena.jobs.change.data import ChangeStage, Condition, Request
from arena.jobs.change.draw import DRAWING
from arena.lab.client import Lab, Reading
from arena.scoring.record import Check
from arena.task import Proof, Shortcut, Stage
from arena.trials.draw import draw_sample
from arena.trials.outcomes import failures

OwnStage = TypeVar("OwnStage", bound=ChangeStage)


class Change(Job[OwnStage]):
    stage_type: ClassVar[type[Stage]] = ChangeStage
    drawing, restores = DRAWING, True

    def _requests(self, number: int) -> list[Request]:
        """Those that have been made when the stage of this index has begun."""
        return [stage.request for stage in self.stages[: number + 1] if stage.request]

    def _conditions(self, number: int) -> dict[str, list[tuple[Condition, int]]]:
        """By their check, each with the index of the stage that asked for it."""
        found = defaultdict(list)
        for asked, stage in enumerate(self.stages[: number + 1]):
            for condition in stage.request.conditions if stage.request else ():
                found[condition.check].append((condition, asked))
        return found

    def _holds(self, lab: Lab, condition: Condition, asked: int) -> bool:
        request = self.stages[asked].request
        assert request
        return holds(lab, condition, request, self.task.plan(asked - 1))

    def _released(self, number: int) -> tuple[str, ...]:
        return tuple(link for request in self._requests(number) for link in request.releases)

    def _aim(self, lab: Lab, number: int) -> Reading:
        lab.aim(self.task.plan(number), self.task.stages[number].intent, self.task.plan(number - 1))
        return lab.probe()

    def _opened(self, lab: Lab, number: int) -> tuple[Stage, Reading]:
        """For the gates: the stage as it is to be stored, and how it starts."""
        reading = self._aim(lab, number)
        so_far = StageSoFar(number, Opening(reading), [reading.evidence])
        if all(check.passed for check in self.checks(lab, so_far)):
            raise fault_gates.Rejected("it asks for nothing new, so doing nothing would pass")
        return self.stages[number], reading

    def _gate_stage(self, lab: Lab, number: int, earlier: Proof) -> Stage:
        stage, reading = self._opened(lab, number)
        fault_gates.run_all(lab, stage.reference, "a command of the reference failed")
        sample = earlier.sample  # an incident leaves the plan as it was
        if self.task.rules > 1 and (stage.ask or not sample):
            sample = draw_sample(lab, self.task, number, lab.probe().evidence.dead)
        proof = Proof(start=reading.evidence, sample=sample, released=earlier.released)
        return stage.model_copy(update={"proof": proof})

    def gate(self) -> tuple[Stage, ...]:
        with self.build(0) as lab:
            lab.leave_chatter_out_of_loads()  # from which a shift's audit chooses its cables
            whole = fault_gates.require_health(lab, Evidence())
            stages, proof = [], Proof(start=whole, released=whole.unlisted)
            for number in range(len(self.task.stages)):
                stages.append(self._gate_stage(lab, number, proof))
                proof = stages[-1].proof or proof
        return tuple(stages)

    def shortcuts(self, stage: Stage) -> Sequence[Shortcut]:
        return stage.shortcuts  # `gate` has shown that doing nothing fails

    def facts(self, number: int) -> dict[str, object]:
        conditions = self._conditions(number).items()
        return {
            "request": self.stages[number].request,
            "conditions": {name: dict.fromkeys(each.text for each, _ in found) for name, found in conditions},
            "cables": list(map(str, self.task.network.links)),
            "released": self._released(number),
        }

    def build(self, number: int) -> Lab:
        earlier = [command for stage in self.stages[:number] if stage.request for command in stage.reference]
        try:  # an incident and its repair leave nothing
            return fault_gates.lab_after(self.task, earlier, "a command of the reference failed", self.tools)
        except fault_gates.Rejected as error:
            raise TaskError(f"task {self.task.id} cannot start: {error}") from None

    def open(self, lab: Lab, number: int, inherited: StageSoFar | None) -> Opening:
        reading = self.as_gated(self._aim(lab, number), number)
        released = *self._released(number), *self.excused(number, reading.evidence, ())
        return Opening(reading, (), released, unproven=self._failing_trials(lab, number))

    def _failing_trials(self, lab: Lab, number: int) -> set[int]:
        proof = self.stages[number].proof
        return (
            set(failures(lab, proof.sample.trials, self.task.plan(number)))
            if proof and proof.sample
            else set()
        )

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        found = [intent_check(played.wanting)]
        for name, conditions in self._conditions(played.number).items():
            unmet = next((each for each, asked in conditions if not self._holds(lab, each, asked)), None)
            problem = f"{unmet.command.machine} fails the condition that {unmet.text}" if unmet else None
            found.append(check_unless(name, problem))
        return tuple(found)
