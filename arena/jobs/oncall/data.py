"""A shift's incident, as a task stores it."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from arena.faults.model import Fault
from arena.protocol import Command, Complaint, Frozen
from arena.records import Clue, Words
from arena.task import Entry, Stage, Task
from arena.topologies.model.trials import Sample, Trial

_ROLES = {"lead": "What leads to it", "proof": "What shows it", "hazard": "The hazard"}


class Escalation(Frozen):
    """Of a fault that the agent cannot repair."""

    fault: Annotated[int, Field(ge=0)]
    names: Annotated[tuple[Words, ...], Field(min_length=1, max_length=4)]  # any of which is right
    # Where its cable was drained before, these undo its repair, which is to shut it. Either state is right.
    reopening: Annotated[tuple[Command, ...], Field(max_length=4)] = ()


class Exposure(Frozen):
    """What a latent fault breaks once one cable is lost."""

    fault: Annotated[int, Field(ge=0)]
    trials: Annotated[tuple[Trial, ...], Field(min_length=1, max_length=40)]


class OnCallStage(Stage):
    """Its faults are in an order in which they can be repaired without harm."""

    complaint: Complaint | None = None
    suspicion: Words = ""  # of whoever complained
    trail: Annotated[tuple[Clue, ...], Field(max_length=64)] = ()
    escalations: Annotated[tuple[Escalation, ...], Field(max_length=8)] = ()
    exposures: Annotated[tuple[Exposure, ...], Field(max_length=8)] = ()

    job = "oncall"
    reference_is = "solution"

    def exposing(self) -> list[Trial]:
        return [trial for each in self.exposures for trial in each.trials]

    def machines_of(self, fault: Fault) -> frozenset[str]:
        return super().machines_of(fault) | {fault.place.partition(":")[0]}

    def entries(self) -> Iterator[Entry]:
        for clue in sorted(self.trail, key=lambda clue: clue.fault):
            text, commands = f"Fault {clue.fault + 1}. {_ROLES[clue.role]}: {clue.note}", [clue.command]
            yield Entry("The trail, before any change", text, commands=commands, marked=clue.role == "hazard")

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        yield from (clue.command for clue in self.trail)
        yield from (command for each in self.escalations for command in each.reopening)

    def check_in(self, task: Task) -> None:
        super().check_in(task)
        if not task.network.monitor or not self.records or task.rules == 1:
            raise ValueError(f"a {self.job} task needs a monitoring host, `records`, and the second rules")
        parts: list[Clue | Escalation | Exposure] = [*self.trail, *self.escalations, *self.exposures]
        if any(each.fault >= len(self.faults) for each in parts):
            raise ValueError("a clue, an escalation or an exposure is of a fault that the stage lacks")
        Sample(trials=tuple(self.exposing())).check_in(task.network)
