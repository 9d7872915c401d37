"""The outage to write a test for, and the copies on which the test is tried."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from arena.protocol import Command, Flow, Frozen
from arena.task import CheckName, Commands, Entry, Stage, Task, Text

PATH = "/root/check.sh"


class Variant(Frozen):
    """A copy of the network on which a test is run: the healthy one, after these commands."""

    check: CheckName
    text: Text
    commands: Commands
    passes: bool  # what the test must do there


class Outage(Frozen):
    flow: str
    variants: Annotated[tuple[Variant, ...], Field(min_length=2, max_length=8)]


class CheckStage(Stage):
    outage: Outage

    job = "check"
    reference_is = "solution"
    checks_of_the_fault = ()  # a regression test is written from outside

    @property
    def flow(self) -> Flow | None:
        return next((flow for flow in self.intent.each_flow() if str(flow) == self.outage.flow), None)

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        yield from (command for variant in self.outage.variants for command in variant.commands)

    def entries(self) -> Iterator[Entry]:
        yield Entry("Outage to write a test for", self.outage.flow)
        for each in self.outage.variants:
            text = f"{each.check}: the test must {'pass' if each.passes else 'fail'} where {each.text}"
            yield Entry("Hidden variants", text, commands=each.commands)

    def check_in(self, task: Task) -> None:
        super().check_in(task)
        if not self.flow:
            raise ValueError("the outage is of a flow that the intent lacks")
