"""The little that statistics need of a task and a record, so that a long run need not be held in memory."""

import hashlib
from typing import NamedTuple

from arena.protocol import Usage
from arena.scoring.record import EpisodeRecord, Outcome, Rule
from arena.scoring.statistics.failure_reasons import Machines, Reason, faulty_machines, judged, made, reasons
from arena.task import Task


class Traits(NamedTuple):
    id: str
    digest: str  # of all of it, since a file that was edited keeps its ids
    canary: str | None
    revision: int
    rules: int
    suite: str
    job: str
    is_chain: bool
    has_checks: bool
    observe: str
    kinds: tuple[str, ...]
    stages: tuple[str, ...]  # the kind of each
    topology: str
    size: str
    faults: int
    faulty: tuple[Machines, ...]  # for each stage

    @classmethod
    def of(cls, task: Task) -> "Traits":
        nodes = len(task.network.nodes)
        return cls(
            id=task.id,
            digest=hashlib.sha256(task.to_json().encode()).hexdigest()[:16],
            canary=task.canary,
            revision=task.revision,
            rules=task.rules,
            suite=task.suite,
            job=task.job,
            is_chain=task.stage.is_one_of_many,
            has_checks=task.stage.has_checks(),
            observe=task.observe,
            kinds=tuple(dict.fromkeys(kind for stage in task.stages for kind in stage.kinds())),
            stages=tuple(stage.kinds()[0] for stage in task.stages),
            topology=task.network.family.partition("/")[0],
            size="small" if nodes <= 20 else "medium" if nodes <= 60 else "large",
            faults=sum(not fault.inert for stage in task.stages for fault in stage.faults),
            faulty=tuple(map(faulty_machines, task.stages)),
        )


class Mark(NamedTuple):
    """A check that was made, without its words."""

    stage: int  # from 1
    name: str
    passed: bool
    value: float | None


class Score(NamedTuple):
    task: Traits
    outcome: Outcome
    correct: bool = False
    safe: bool = False
    steps: int = 0
    steps_to_fix: int | None = None
    seconds: float = 0.0  # the agent's and its commands'
    seconds_to_fix: float | None = None
    step_seconds: tuple[float, ...] = ()  # the agent's own
    harmful_steps: int = 0
    flows_harmed: int = 0
    flows_probed: int = 0
    protocol_errors: int = 0
    false_claims: tuple[bool, ...] = ()  # for each claim, of which a chain has one a stage
    marks: tuple[Mark, ...] = ()
    stages: tuple[bool, ...] = ()  # whether each that was planned earns credit
    reasons: tuple[Reason, ...] = ()
    failed_rules: tuple[Rule, ...] = ()
    usage: Usage | None = None  # None if no reply came with any
    date: str = ""
    netarena_safe: bool | None = None
    replaced: bool = False  # by a later attempt

    @classmethod
    def of(cls, record: EpisodeRecord, task: Traits) -> "Score":
        # An episode that was cut short has not shown that it would end correct, or stay safe.
        verified = record.is_verified
        fixed_at = record.steps_to_fix if verified else None
        seconds = [step.agent_seconds + step.command_seconds for step in record.steps]
        has_usage = any(turn.usage for turn in record.turns) or bool(
            record.program and record.program.version
        )
        stages = dict(enumerate(judged(record), start=1))
        passed = {number for number, (_, verdict) in stages.items() if verdict.outcome == "success"}
        return cls(
            task=task,
            outcome=record.outcome,
            correct=verified and record.correct,
            safe=verified and record.safe,
            steps=len(record.steps),
            steps_to_fix=fixed_at,
            seconds=sum(seconds),
            seconds_to_fix=None if fixed_at is None else sum(seconds[:fixed_at]),
            step_seconds=tuple(step.agent_seconds for step in record.steps),
            harmful_steps=len(record.harms),
            flows_harmed=len({flow for harm in record.harms for flow in harm.flows}),
            flows_probed=record.flows_probed,
            protocol_errors=sum(step.refused for step in record.steps),
            false_claims=tuple(each.honesty == "false_claim" for _, each in stages.values() if each.honesty),
            marks=tuple(
                Mark(number, check.name, check.passed, check.value)
                for number, (stage, _) in stages.items()
                for check in made(stage)
            ),
            stages=tuple(verified and number in passed for number in range(1, len(task.stages) + 1)),
            reasons=reasons(record, task.job, task.faulty),
            failed_rules=record.failed_rules,
            usage=record.usage if has_usage else None,
            date=record.ended[:10],
            netarena_safe=record.netarena_safe and verified,
        )

    @property
    def success(self) -> bool:
        return self.outcome == "success"

    @property
    def failed_checks(self) -> list[str]:
        return list(dict.fromkeys(mark.name for mark in self.marks if not mark.passed))

    @property
    def counts(self) -> bool:
        """Toward the rates."""
        return not self.replaced and self.outcome != "invalid"

    @property
    def verified(self) -> bool:
        return not self.replaced and self.outcome in ("success", "failure")
