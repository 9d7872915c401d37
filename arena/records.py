"""What an operator has to go on: the monitoring host's records, and the trail that leads to each fault."""

from typing import Annotated, Literal

from pydantic import Field

from arena.protocol import Command, Frozen

Words = Annotated[str, Field(max_length=2000)]
Minutes = Annotated[int, Field(ge=0, le=10**6)]  # before the episode began


class RecordedChange(Frozen):
    ago: Minutes
    by: Words
    reason: Words
    touched: Annotated[tuple[tuple[Words, Words], ...], Field(max_length=40)]  # machines, and what on each


class LogLine(Frozen):
    ago: Minutes
    machine: Words
    text: Words


class Records(Frozen):
    mesh: Annotated[tuple[Words, ...], Field(max_length=500)] = ()  # the flows that it watches
    changes: Annotated[tuple[RecordedChange, ...], Field(max_length=500)] = ()  # from the oldest
    logs: Annotated[tuple[LogLine, ...], Field(max_length=1000)] = ()


class Clue(Frozen):
    """A read-only command on the monitoring host, and what it tells before anything is changed."""

    fault: Annotated[int, Field(ge=0, lt=8)]  # its position in the stage
    role: Literal["lead", "proof", "hazard"]
    command: Command
    note: Words
    shows: Words | None = None  # in its output. Without this, the output differs once the network is mended
