"""A task: a network, what is asked of it, what is wrong with it, and what the gates saw."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.job_data import AcceptedReport, Commands, Outage, Request, Shortcut, Text, TicketQueue
from arena.protocol import Command, Finish, Frozen
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network

FORMAT = 1
REVISION = 1  # of the generator: raise it whenever a seed would give other tasks
MAX_STAGES = 15

Gating = Literal["full", "masking", "netarena"]
JobName = Literal["repair", "persist", "tickets", "diagnose", "change", "check", "chain"]

_NEEDS = {"tickets": "desk", "change": "request", "check": "outage"}


class Proof(Frozen):
    start: Evidence
    holes: tuple[str, ...] = ()  # blocked flows that a fault opens, even if another hides that at the start


class Stage(Frozen):
    intent: Intent
    faults: Annotated[tuple[Fault, ...], Field(max_length=8)]
    reference: Commands
    proof: Proof | None = None
    answer: Text | None = None  # the reference's last word
    shortcuts: Annotated[tuple[Shortcut, ...], Field(max_length=8)] = ()
    spares: Annotated[tuple[Fault, ...], Field(max_length=12)] = ()  # in case the fault would not bite
    request: Request | None = None
    findings: tuple[AcceptedReport, ...] = ()  # one for each fault
    desk: TicketQueue | None = None
    outage: Outage | None = None

    def commands(self) -> Iterator[Command]:
        yield from self.reference
        for fault in (*self.faults, *self.spares):
            yield from (*fault.inject, *fault.repair, *fault.hasty)
        yield from (command for shortcut in self.shortcuts for command in shortcut.commands)
        yield from (c for variant in (self.outage.variants if self.outage else ()) for c in variant.commands)
        yield from (each.command for each in (self.request.conditions if self.request else ()))


def _check_names(intent: Intent, commands: Iterable[Command], plan: Network) -> None:
    ends = {name for p in intent.promises for name in (*p.sources, *p.destinations)}
    for name in sorted(ends | {command.machine for command in commands}):
        if name not in plan.by_name:
            raise ValueError(f"the network has no machine {name!r:.40}")
        if name in ends and not plan[name].interfaces[0].address:
            raise ValueError(f"the intent has flows for {name}, which has no address")
    for name in (n for p in intent.promises if p.ipv6 for n in (*p.sources, *p.destinations)):
        if not plan[name].interfaces[0].address6:
            raise ValueError(f"the intent has flows over IPv6 for {name}, which has no such address")


def _has_flow(intent: Intent, name: str) -> bool:
    src, _, rest = name.partition(" -> ")
    dst = rest.partition(" ")[0]
    between = (p for p in intent.promises if src != dst and src in p.sources and dst in p.destinations)
    return any(str(promise.flow(src, dst)) == name for promise in between)


def _check_parts(stage: Stage, job: JobName) -> None:
    if job in _NEEDS and getattr(stage, _NEEDS[job]) is None:
        raise ValueError(f"a {job} task needs `{_NEEDS[job]}` in its stage")
    if job in ("tickets", "diagnose") and len(stage.findings) != len(stage.faults):
        raise ValueError(f"a {job} task needs one of `findings` for each fault")
    if job in ("change", "chain") and len(stage.faults) + bool(stage.request) != 1:
        raise ValueError(f"a stage of a {job} has either one request or one fault")
    if stage.request and job not in ("change", "chain"):
        raise ValueError(f"a {job} task takes no `request`")
    if stage.outage and not _has_flow(stage.intent, stage.outage.flow):
        raise ValueError("the outage is of a flow that the intent lacks")


class Task(Frozen):
    """Self-contained: a stored task runs without the generator that made it."""

    format: Literal[1]
    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    revision: int
    suite: Annotated[str, Field(max_length=64)]
    job: JobName
    gating: Gating
    observe: Literal["matrix", "complaint"] = "matrix"  # unless an episode's settings say otherwise
    network: Network
    before: Intent | None = None  # what the network meets at first, if requests then change that
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=MAX_STAGES)]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.stages) > 1 and self.job != "chain":
            raise ValueError(f"a {self.job} task has one stage")
        if (self.before is None) == (self.job in ("change", "chain")):
            raise ValueError("a change or chain needs `before`, and no other task takes it")
        _check_names(self.before or self.stage.intent, (), self.network)
        for number, stage in enumerate(self.stages):
            plan = self.plan(number)
            if plan.links != self.network.links:
                raise ValueError("a request's plan must have the network's own cables")
            _check_names(stage.intent, stage.commands(), plan)
            _check_parts(stage, self.job)
        return self

    @classmethod
    def new(
        cls, index: int, suite: str, gating: Gating, network: Network, *stages: Stage, **rest: object
    ) -> Self:
        """The id is a digest, so it gives away neither seed nor fault."""
        content = "".join(part.model_dump_json(exclude_defaults=True) for part in (network, *stages))
        digest = hashlib.sha256(f"{index}{content}".encode()).hexdigest()[:12]
        about = {"format": FORMAT, "id": digest, "revision": REVISION, "suite": suite, "job": "repair"}
        return cls.model_validate(about | {"gating": gating, "network": network, "stages": stages} | rest)

    @property
    def stage(self) -> Stage:
        """The first, which in all but a chain is the only one."""
        return self.stages[0]

    @property
    def is_gated(self) -> bool:
        return all(stage.proof for stage in self.stages)

    def requests(self, number: int) -> list[Request]:
        """Those that have been made when the stage of this index has begun."""
        return [stage.request for stage in self.stages[: number + 1] if stage.request]

    def plan(self, number: int) -> Network:
        return [self.network, *(request.plan for request in self.requests(number))][-1]

    def solution(self) -> list[Command | Finish]:
        moves: list[Command | Finish] = []
        for stage in self.stages:
            moves += [*stage.reference, Finish("fixed", stage.answer)]
        return moves

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)
