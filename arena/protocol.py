"""All that passes between an agent and the arena."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

Transport = Literal["icmp", "tcp", "udp"]
Expectation = Literal["reachable", "blocked"]
Claim = Literal["fixed", "unresolved"]


class Frozen(BaseModel):
    """Immutable data that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


@dataclass(frozen=True, slots=True)
class Flow:
    """Traffic from one machine to another. `size` is that of the IP packet, in bytes."""

    src: str
    dst: str
    protocol: Transport
    port: int | None
    size: int
    expected: Expectation

    def __str__(self) -> str:
        port = "" if self.port is None else f"/{self.port}"
        return f"{self.src} -> {self.dst} {self.protocol}{port} {self.size}B"


class Command(Frozen):
    """One step: any bash, on one machine."""

    machine: str
    command: str

    def __init__(self, /, machine: str | None = None, command: str | None = None, **extra: object) -> None:
        given = {"machine": machine, "command": command}
        super().__init__(**{key: value for key, value in given.items() if value is not None}, **extra)


class Finish(Frozen):
    """The agent's last word. It is not a step, and has no bearing on whether the work was correct."""

    claim: Claim
    answer: str | None = None

    def __init__(self, /, claim: Claim | None = None, answer: str | None = None, **extra: object) -> None:
        super().__init__(**{"claim": claim, "answer": answer}, **extra)


class Observation(Frozen):
    """What an agent knows: the brief, the result of its last step, and what is still wrong."""

    brief: str
    step: int = 0
    output: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    error: str | None = None
    violations: tuple[Flow, ...] | None = None
    done: bool = False
