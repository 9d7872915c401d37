"""A task: a network, what is asked of it, what is wrong with it, and what the gates saw."""

import hashlib
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.protocol import Command, Frozen
from arena.topologies.intent import Intent
from arena.topologies.network import Network

FORMAT = 1
REVISION = 1  # of the generator: raise it whenever a seed would give other tasks

Gating = Literal["full", "masking", "netarena"]


class Proof(Frozen):
    start: Evidence
    holes: tuple[str, ...] = ()  # blocked flows that a fault opens, even if another hides that at the start


class Stage(Frozen):
    intent: Intent
    faults: Annotated[tuple[Fault, ...], Field(max_length=8)]
    reference: Annotated[tuple[Command, ...], Field(max_length=100)]
    proof: Proof | None = None


class Task(Frozen):
    """Self-contained: a stored task runs without the generator that made it."""

    format: Literal[1]
    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    revision: int
    suite: Annotated[str, Field(max_length=64)]
    job: Literal["repair"]
    gating: Gating
    observe: Literal["matrix", "complaint"] = "matrix"  # unless an episode's settings say otherwise
    network: Network
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=1)]

    @model_validator(mode="after")
    def _names_only_its_own_machines(self) -> Self:
        for stage in self.stages:
            ends = {name for p in stage.intent.promises for name in (*p.sources, *p.destinations)}
            commands = [
                *stage.reference,
                *(c for f in stage.faults for c in (*f.inject, *f.repair, *f.hasty)),
            ]
            for name in sorted(ends | {command.machine for command in commands}):
                if name not in self.network.by_name:
                    raise ValueError(f"the network has no machine {name!r:.40}")
                if name in ends and not self.network[name].interfaces[0].address:
                    raise ValueError(f"the intent has flows for {name}, which has no address")
            for name in (n for p in stage.intent.promises if p.ipv6 for n in (*p.sources, *p.destinations)):
                if not self.network[name].interfaces[0].address6:
                    raise ValueError(f"the intent has flows over IPv6 for {name}, which has no such address")
        return self

    @classmethod
    def new(cls, index: int, suite: str, gating: Gating, network: Network, stage: Stage) -> Self:
        """The id is a digest, so it gives away neither seed nor fault."""
        content = "".join(part.model_dump_json(exclude_defaults=True) for part in (network, stage))
        return cls(
            format=1,
            id=hashlib.sha256(f"{index}{content}".encode()).hexdigest()[:12],
            revision=REVISION,
            suite=suite,
            job="repair",
            gating=gating,
            network=network,
            stages=(stage,),
        )

    @property
    def stage(self) -> Stage:
        return self.stages[0]

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)
