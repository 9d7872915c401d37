"""The outage to write a test for, and the copies on which the test is tried."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from arena.protocol import Command, Flow, Frozen
from arena.task import CheckName, Commands, Entry, Stage, Task, Text

PATH = "/root/check.sh"
UNRELATED = "unrelated"  # the check of a copy on which only flows outside the outage are broken


class Variant(Frozen):
    """A copy of the network on which a test is run: the healthy one, after these commands."""

    check: CheckName
    text: Text
    commands: Commands
    passes: bool  # what the test must do there


class Outage(Frozen):
    """The brief names `flow`, unless there are `flows`: it then names only the source that they share."""

    flow: str
    flows: tuple[str, ...] = ()
    variants: Annotated[tuple[Variant, ...], Field(min_length=2, max_length=16)]

    @property
    def covered(self) -> tuple[str, ...]:
        """What a test must try."""
        return self.flows or (self.flow,)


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
        yield Entry("Outage to write a test for", "; ".join(self.outage.covered))
        for each in self.outage.variants:
            text = f"{each.check}: the test must {'pass' if each.passes else 'fail'} where {each.text}"
            yield Entry("Hidden variants", text, commands=each.commands)

    def check_in(self, task: Task) -> None:
        super().check_in(task)
        if not (flow := self.flow):
            raise ValueError("the outage is of a flow that the intent lacks")
        if not {str(each) for each in self.intent.flows if each.src == flow.src}.issuperset(
            self.outage.flows
        ):
            raise ValueError(f"the outage's `flows` must be flows of the intent from {flow.src}")
