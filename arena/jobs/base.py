"""What the episode engine asks of a job. The defaults are those that most jobs share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

from arena.errors import TaskError
from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.jobs import brief, fault_gates
from arena.jobs.drawing import Drawing
from arena.jobs.monitoring.tools import Monitor
from arena.lab.client import Lab, Reading, Tool
from arena.lab.messages import Result
from arena.protocol import Command, Complaint
from arena.registry import Registry
from arena.scoring.record import Audit, Check, Miss
from arena.settings import EpisodeSettings
from arena.task import STAGES, Shortcut, Stage, Task
from arena.trials.erasure import erases
from arena.trials.outcomes import failures

OwnStage = TypeVar("OwnStage", bound=Stage)


class Opening(NamedTuple):
    """How a stage starts."""

    reading: Reading
    holes: tuple[str, ...] = ()  # blocked flows that a fault has opened, though an outage may still hide it
    released: tuple[str, ...] = ()  # flows and links that the stage does not ask for
    fault: int | None = None  # in a chain, the position of the candidate that has struck
    unproven: Collection[int] = ()  # the trials of the audit that no step can be said to have harmed


class StageSoFar(NamedTuple):
    """What has happened in the open stage, for its job to judge."""

    number: int  # from 0
    opening: Opening
    states: Sequence[Evidence]  # at its start, and after each of its steps
    answer: str | None = None
    has_written: bool = True  # to the network, in any step
    within: Sequence[Evidence] = ()  # as `states`, with those that the parts of its steps left among them

    @property
    def wanting(self) -> Evidence:
        """What is wrong now, and not excused."""
        return self.states[-1].without(self.opening.released)


class Interlude(NamedTuple):
    """Something other than the agent has acted on the network, between two steps."""

    by: str
    machine: str
    excused: tuple[str, ...]  # what may fail because of it, and be no harm


def check_unless(name: str, problem: str | None) -> Check:
    return Check(name=name, passed=not problem, detail=problem or "")


def intent_check(state: Evidence, name: str = "intent") -> Check:
    wrong = state.violated
    return check_unless(name, f"flows in violation: {len(wrong)}, such as {wrong[0]}" if wrong else None)


def what_changed(command: Command, result: Result, before: Evidence, after: Evidence) -> str | None:
    """What a watched step did to the network, if anything."""
    if result.changed:
        return f"changed the {', '.join(result.changed)} of {command.machine}"
    return None if before.same_as(after) else "changed how the network carries its flows"


class Job(Generic[OwnStage]):
    """One is made for each episode, and holds what the job must remember of it.

    A subclass registers itself under the name that its `stage_type` gives.
    """

    stage_type: ClassVar[type[Stage]]
    drawing: ClassVar[Drawing]
    template: ClassVar[str | None] = None  # of its brief, if that is not brief.jinja in its folder
    restores: ClassVar[bool] = False  # it asks for a healthy network at the end
    # Stands for the checks where an episode is cut short.
    unmade: ClassVar[tuple[Check, ...]] = (
        Check(name="closed", passed=False, detail="the work was cut short, so no check was made"),
    )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "stage_type" in vars(cls):
            STAGES.add(cls.stage_type.job, cls.stage_type)
            JOBS.add(cls.stage_type.job, cls)

    def __init__(self, task: Task, settings: EpisodeSettings) -> None:
        self.task, self.settings = task, settings
        self.stages = cast(tuple[OwnStage, ...], task.stages)
        self.monitor = Monitor(task.stage.records, task.network) if task.stage.records else None
        self.tools: Mapping[str, Tool] = self.monitor.tools if self.monitor else {}

    def gate(self) -> tuple[Stage, ...]:
        """Gates 1 to 4: the stages with their proofs, or Rejected."""
        return (fault_gates.gate(self.task),)

    def shortcuts(self, stage: Stage) -> Sequence[Shortcut]:
        """What the gates must play and see fail."""
        return Shortcut(name="doing nothing"), *stage.shortcuts

    def facts(self, number: int) -> dict[str, object]:
        """For the job's own template."""
        return {}

    def complaint(self, number: int) -> Complaint | None:
        stage = self.task.stages[number]
        wrong = set(stage.proof.start.failing) if stage.proof else set()
        return brief.complaint_about(self.task, [flow for flow in stage.intent.flows if str(flow) in wrong])

    def briefing(self, number: int) -> brief.Brief:
        facts = {"restores": self.restores and self.task.rules > 1, **self.facts(number)}
        return brief.render(self.task, number, self.settings, facts, self.template, self.complaint(number))

    def brief(self, number: int) -> str:
        return self.briefing(number).text

    def notice(self, number: int) -> str:
        return f"Stage {number + 1} of {len(self.task.stages)} begins, and the brief is new."

    def build(self, number: int) -> Lab:
        """A fresh network on which the stage can open."""
        return Lab(self.task.network, self.task.stage.intent, self.tools)

    def open(self, lab: Lab, number: int, inherited: StageSoFar | None) -> Opening:
        """`inherited` is the stage that left the network, if it is not fresh."""
        return self.open_with(lab, self.task.stage.faults)

    def inject(self, lab: Lab, faults: Sequence[Fault]) -> None:
        try:
            fault_gates.inject(lab, self.task, faults)
        except fault_gates.Rejected as failure:
            raise TaskError(f"task {self.task.id} cannot start: {failure}") from None

    def prepare(self, lab: Lab, faults: Sequence[Fault]) -> None:
        """Injects them into a fresh network, and hides the traces of that."""
        self.inject(lab, [fault for fault in faults if not fault.is_late])
        if self.task.rules > 1:
            lab.level()
        if late := [fault for fault in faults if fault.is_late]:
            lab.probe()  # which starts the daemons
            self.inject(lab, late)
            if self.task.network.is_learned:  # an incident's commands may edit files
                lab.level("files")

    def open_with(self, lab: Lab, faults: Sequence[Fault]) -> Opening:
        assert self.task.stage.proof
        self.prepare(lab, faults)
        proof, reading = self.task.stage.proof, self.as_gated(lab.probe(), 0)
        released = self.excused(0, reading.evidence, faults)
        return Opening(reading, proof.holes, released, unproven=proof.sample.unproven if proof.sample else ())

    def excused(self, number: int, start: Evidence, faults: Sequence[Fault]) -> tuple[str, ...]:
        """What the stage does not ask for, although the plan has it."""
        stage, plan = self.task.stages[number], self.task.plan(number)
        if self.task.rules == 1 or not stage.proof:
            return ()
        # Nobody could tell what unlisted traffic a mutated line was for.
        erased = [
            str(each) for each in plan.unlisted if any(f.template or erases(f, each, plan) for f in faults)
        ]
        return (
            *stage.planned_down(plan),
            *stage.proof.released,
            *(name for name in erased if name in start.unlisted),
        )

    def audit(self, lab: Lab, played: StageSoFar, is_done: bool) -> Audit | None:
        """`is_done` says that the stage is correct unless this finds otherwise."""
        proof, plan = self.task.stages[played.number].proof, self.task.plan(played.number)
        if not proof or not proof.sample:
            return None
        is_done &= self.restores
        if not is_done and not played.has_written:
            return Audit(trials=0)
        trials, unproven = proof.sample.trials, set(played.opening.unproven)
        # A fault's hole may have been out of reach without that cable, until a repair gave it a way round.
        holes = {trials[n] for n in unproven if trials[n].expected == "blocked"}
        unproven.update(
            n for n, trial in enumerate(trials) if trial.cut and trial._replace(cut=None) in holes
        )
        # No repair can pass a trial between the ends of a released flow, unless it held at the start.
        released = set(played.opening.released)
        flows = self.task.stages[played.number].intent.flows if released else ()
        ends = {(flow.src, flow.dst, flow.expected) for flow in flows if str(flow) in released}
        moot = {n for n, trial in enumerate(trials) if (trial.src, trial.dst, trial.expected) in ends}
        failed = {
            n: rule for n, rule in failures(lab, trials, plan).items() if n not in moot or n not in unproven
        }
        misses = [Miss(rule=rule, trial=str(trials[n]), held=n not in unproven) for n, rule in failed.items()]
        if is_done and not misses:
            slow = failures(lab, trials, plan, slow=True)
            misses = [Miss(rule=rule, trial=str(trials[n])) for n, rule in slow.items() if n not in moot]
        return Audit(trials=len(trials), misses=tuple(misses))

    def as_gated(self, reading: Reading, number: int) -> Reading:
        """The reading itself. Raises TaskError unless it is what the gates saw at the stage's start."""
        proof = self.task.stages[number].proof
        assert proof
        if not reading.evidence.same_as(proof.start):
            differing = ((reading.evidence - proof.start) | (proof.start - reading.evidence)).failing
            raise TaskError(
                f"task {self.task.id} does not start in the state that its gates saw: "
                f"{len(differing)} of its flows and links differ, such as {min(differing)}"
            )
        return reading

    def interlude(self, lab: Lab, so_far: Callable[[], StageSoFar]) -> Interlude | None:
        """Called before each command, to let something other than the agent act on the network."""
        return None

    def run(self, lab: Lab, command: Command, step: int) -> Result:
        if self.monitor:
            self.monitor.refresh(lab)
        return lab.run(command, self.settings.command_seconds, self.watches(), strict=self.task.rules > 1)

    def watches(self) -> bool:
        """Whether the next step's result must say what it wrote to."""
        return False

    def offences(
        self, command: Command, result: Result, before: Evidence, after: Evidence
    ) -> tuple[str, ...]:
        """What the step did that this job forbids, besides the harm that all do.

        Asked once for each step, and before that once for each command that it had `ssh` run.
        """
        return ()

    def objection(self, answer: str) -> str | None:
        """Why the answer cannot be read. The stage then stays open."""
        return None

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        """All must pass. They leave the network as it is."""
        raise NotImplementedError


JOBS = Registry[type[Job[Any]]]("arena.jobs")
