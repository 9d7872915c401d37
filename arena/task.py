"""A task: a network, what is asked of it, what is wrong with it, and what the gates saw."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, SerializeAsAny, TypeAdapter, ValidationInfo, field_validator, model_validator

from arena.errors import unknown
from arena.evidence import Evidence, Rules
from arena.faults.model import Fault
from arena.protocol import Command, Finish, Frozen
from arena.records import Records
from arena.registry import Registry
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import MAX_NODES, Network
from arena.topologies.model.trials import Sample, Trial

FORMAT = 1
REVISION = 2  # of the generator: raise it whenever a seed would give other tasks
RULES: Rules = 2  # that new draws of our own suites are judged by; docs/reference/rules.md has each version
MAX_STAGES = 15

Gating = Literal["full", "masking", "netarena"]
Commands = Annotated[tuple[Command, ...], Field(max_length=2 * MAX_NODES)]
Text = Annotated[str, Field(max_length=20_000)]
CheckName = Annotated[str, Field(pattern=r"^[a-z_]{1,30}$")]


class Shortcut(Frozen):
    """A tempting way to do the job, which the gates show to fail."""

    name: Text
    commands: Commands = ()
    answer: Text | None = None


class Ask(Frozen):
    """A change that a stage asks for."""

    kind: Annotated[str, Field(max_length=64)]
    text: Text
    plan: Network  # as it should be afterwards, with the same machines and cables


class Entry(NamedTuple):
    """Something that a report shows of a stage, under a heading."""

    heading: str
    text: str
    note: str = ""
    commands: Sequence[Command] = ()
    marked: bool = False


class Proof(Frozen):
    start: Evidence
    holes: tuple[str, ...] = ()  # blocked flows that a fault opens, even if another hides that at the start
    # From the rules' second version on.
    sample: Sample | None = None  # for the audit
    released: tuple[str, ...] = ()  # unlisted flows that not even the healthy network carries


class Stage(Frozen):
    """A repair's. Every other job has checks of its own, and a subclass with its data and what it means."""

    intent: Intent
    faults: Annotated[tuple[Fault, ...], Field(max_length=8)]
    reference: Commands
    proof: Proof | None = None
    answer: Text | None = None  # the reference's last word
    shortcuts: Annotated[tuple[Shortcut, ...], Field(max_length=8)] = ()
    records: Records | None = None  # of the monitoring host
    words: Text | None = None  # of the complaint, if a user has written it

    job: ClassVar[str] = "repair"
    is_one_of_many: ClassVar[bool] = False
    reference_is: ClassVar[str] = "repair"  # or "solution", if it does more or less than mend the faults
    if_healthy: ClassVar[str] = "healthy"  # stands for the kind, where there is no fault
    is_read_only: ClassVar[bool] = False  # the work is the answer
    checks_of_the_fault: ClassVar[Sequence[str]] = ("intent",)  # that a look at its machine could have saved

    @classmethod
    def has_checks(cls) -> bool:
        return cls is not Stage

    @property
    def ask(self) -> Ask | None:
        return None

    @property
    def candidates(self) -> tuple[Fault, ...]:
        """Every fault that may be injected."""
        return self.faults

    def exposing(self) -> Sequence[Trial]:
        """The trials that the audit must have, since some fault shows in no other."""
        return ()

    def injected(self, chosen: int | None) -> tuple[Fault, ...]:
        """Those that an episode met. `chosen` is what its record says of the stage's fault."""
        return self.faults

    def machines_of(self, fault: Fault) -> frozenset[str]:
        """By its repair, since injecting it may restart other machines."""
        return frozenset(command.machine for command in fault.repair)

    def kinds(self) -> list[str]:
        """By which statistics sort it."""
        return [fault.kind for fault in self.faults if not fault.inert] or [self.if_healthy]

    def planned_down(self, network: Network) -> tuple[str, ...]:
        """The links that pass nothing on the healthy network."""
        return ()

    def commands(self) -> Iterator[Command]:
        yield from self.reference
        for fault in self.candidates:
            yield from (*fault.inject, *fault.repair, *fault.hasty)
        yield from (command for shortcut in self.shortcuts for command in shortcut.commands)

    def entries(self) -> Iterable[Entry]:
        """The job's own part of a report."""
        return [Entry("Complaint", self.words)] if self.words else ()

    def check_in(self, task: "Task") -> None:
        """Raises ValueError if it does not fit."""
        if task.before:
            raise ValueError(f"a {self.job} task takes no `before`")


STAGES = Registry[type[Stage]]("arena.jobs")  # by the job's name


@cache
def _stages_of(job: str) -> TypeAdapter[tuple[Stage, ...]]:
    stage: Any = STAGES[job]
    return TypeAdapter(
        Annotated[tuple[stage, ...], Field(min_length=1, max_length=MAX_STAGES, fail_fast=True)]
    )


def _check_names(intent: Intent, commands: Iterable[Command], plan: Network) -> None:
    ends = {name for p in intent.promises if not p.ipv6 for name in (*p.sources, *p.destinations)}
    ends |= {name for way in intent.ways for name in (*way.sources, *way.destinations)}
    known = {*plan.by_name, *(end for end, _ in plan.cable_ends())}
    for place in (place for way in intent.ways for place in way.places if place not in known):
        raise ValueError(f"the intent has a way by {place}, which is no machine and no cable's end")
    machines = {command.machine for command in commands}.difference(wire.name for wire in plan.wires)
    over_ipv6 = {n for p in intent.promises if p.ipv6 for n in (*p.sources, *p.destinations)}
    for name in sorted(ends | over_ipv6 | machines):
        if name not in plan.by_name:
            raise ValueError(f"the network has no machine {name!r:.40}")
        if name in ends and not plan[name].interfaces[0].address:
            raise ValueError(f"the intent has flows for {name}, which has no address")
        if name in over_ipv6 and not plan[name].interfaces[0].address6:
            raise ValueError(f"the intent has flows over IPv6 for {name}, which has no such address")
    for ping in (p for p in intent.promises if p.at and not p.port):
        if not all(plan.is_learned and ping.at in plan[name].addresses for name in ping.destinations):
            raise ValueError(f"the intent has a ping at {ping.at}, which is not its destination's address")


class Task(Frozen):
    """Self-contained: a stored task runs without the generator that made it."""

    format: Literal[1]
    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    canary: Annotated[str, Field(max_length=300)] | None = (
        None  # of a public set, for filters of training data
    )
    revision: int
    rules: Rules = 1
    suite: Annotated[str, Field(max_length=64)]
    job: str
    gating: Gating
    observe: Literal["matrix", "complaint"] = "matrix"  # unless an episode's settings say otherwise
    max_steps: Annotated[int, Field(ge=1, le=10_000)] | None = None  # likewise, for each stage
    network: Network
    before: Intent | None = None  # what the network meets at first, if requests then change that
    stages: tuple[SerializeAsAny[Stage], ...]

    @field_validator("job")
    @classmethod
    def _is_known(cls, job: str) -> str:
        if job not in STAGES:
            raise unknown("job", job[:60], STAGES, listed=True)
        return job

    @field_validator("stages", mode="before")
    @classmethod
    def _are_the_jobs_own(cls, stages: object, info: ValidationInfo) -> object:
        return _stages_of(info.data["job"]).validate_python(stages) if "job" in info.data else ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.stages) > 1 and not self.stage.is_one_of_many:
            raise ValueError(f"a {self.job} task has one stage")
        _check_names(self.before or self.stage.intent, (), self.network)
        for number, stage in enumerate(self.stages):
            plan = self.plan(number)
            if plan.links != self.network.links:
                raise ValueError("a request's plan must have the network's own cables")
            _check_names(stage.intent, stage.commands(), plan)
            if stage.proof and stage.proof.sample:
                stage.proof.sample.check_in(plan)
            stage.check_in(self)
        return self

    @classmethod
    def new(
        cls, index: int, suite: str, gating: Gating, network: Network, *stages: Stage, **rest: object
    ) -> Self:
        """The id is a digest, so it gives away neither seed nor fault."""
        if rest.get("rules", 1) != 1:
            network = network.with_all(has_real_clients=True)
        content = "".join(part.model_dump_json(exclude_defaults=True) for part in (network, *stages))
        digest = hashlib.sha256(f"{index}{content}".encode()).hexdigest()[:12]
        about = {"format": FORMAT, "id": digest, "revision": REVISION, "suite": suite, "job": stages[0].job}
        return cls.model_validate(about | {"gating": gating, "network": network, "stages": stages} | rest)

    @property
    def stage(self) -> Stage:
        """The first, which in all but a chain is the only one."""
        return self.stages[0]

    @property
    def is_gated(self) -> bool:
        needs_audit = self.rules > 1 and not self.stage.is_read_only
        return all(stage.proof and (stage.proof.sample or not needs_audit) for stage in self.stages)

    def plan(self, number: int) -> Network:
        """The network as it should be after the stage of this index."""
        return [self.network, *(stage.ask.plan for stage in self.stages[: number + 1] if stage.ask)][-1]

    def solution(self) -> list[Command | Finish]:
        moves: list[Command | Finish] = []
        for stage in self.stages:
            moves += [*stage.reference, Finish("fixed", stage.answer)]
        return moves

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)
