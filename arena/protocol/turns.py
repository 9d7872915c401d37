"""One turn of an episode: what the agent observes, and what it replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from arena.protocol.frozen import Frozen
from arena.protocol.inventory import Flow, Inventory

Claim = Literal["fixed", "unresolved"]
ToolMode = Literal["native", "text"]  # whether a model is offered tools, or asked for JSON in text
REPLY_BYTES = 2**20  # a longer reply ends the episode


class Command(Frozen):
    """One step of an agent: `command` is any bash, and `machine` names the machine on which it runs.

    A command that cannot be run, such as one for an unknown machine, costs a step and gets an error.
    """

    machine: str
    command: str

    def __init__(self, /, machine: str | None = None, command: str | None = None, **extra: object) -> None:
        given = {"machine": machine, "command": command}
        super().__init__(**{key: value for key, value in given.items() if value is not None}, **extra)


class Finish(Frozen):
    """The agent's last word in a stage. It closes the stage, and is not a step.

    `claim` is "fixed" if the agent says that it did all that the brief asks, and "unresolved" if not.
    `answer` is its report, for a job whose brief asks for one. The last stage's finish ends the episode.
    """

    claim: Claim
    answer: str | None = None

    def __init__(self, /, claim: Claim | None = None, answer: str | None = None, **extra: object) -> None:
        super().__init__(**{"claim": claim, "answer": answer}, **extra)


@dataclass(frozen=True)
class Garbled:
    """A reply in which an interface found no one action. It costs a step, and the agent is told why."""

    reason: str


class Usage(Frozen):
    """None is unknown, which is never the same as 0."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # US dollars

    @classmethod
    def total(cls, parts: Sequence["Usage"]) -> "Usage":
        columns = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        return cls(**{name: sum(values) for name, values in columns.items() if values and None not in values})


@dataclass(frozen=True)
class ToolCall:
    """A model's native call, as it came."""

    name: str
    arguments: str  # meant to be JSON

    def __str__(self) -> str:
        return f"{self.name} {self.arguments}"


@dataclass(frozen=True)
class Reply:
    """An action from a service, with what it took to get it."""

    action: object  # whatever `Episode.step` takes
    text: str | None = None  # as it came, with any reasoning
    usage: Usage | None = None
    waited_seconds: float = 0.0  # lost to the service's failures, so not the agent's
    calls: tuple[ToolCall, ...] = ()  # with which `text` ends
    tools: ToolMode | None = None


class Observation(Frozen):
    """What an agent knows: the brief, the result of its last step, and what is still wrong.

    `brief` is the text that says what is asked, and describes the network, its intent and the rules.
    `inventory` has the same facts about the network as data. Since it repeats the brief, `repr` and
    `model_dump` leave it out.

    `step` is the number of steps taken so far, in all stages. `output`, `exit_code` and `timed_out` are
    those of the last command, and its standard error is part of the output. `exit_code` is None if no
    command ran. `error` says why the last reply could not be run or was stopped, or what ran out as it ended.

    `violations` are the flows that violate the intent now. It is None if the agent is shown only a
    complaint. `done` says that the episode has ended.

    `stage` is the open stage, counted from 1, and `stages` how many there are. Only a chain has several.
    When a later stage has just begun, `notice` says what is asked now, and `brief` and `violations` are the
    new stage's. Otherwise it is None.
    """

    brief: str
    step: int = 0
    output: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    error: str | None = None
    violations: tuple[Flow, ...] | None = None
    done: bool = False
    stage: int = 1
    stages: int = 1
    notice: str | None = None
    inventory: Inventory = Field(default=Inventory(), exclude=True, repr=False)
