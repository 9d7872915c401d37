"""A request, as a task stores it."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from arena.protocol import Command, Frozen
from arena.task import Ask, CheckName, Stage, Task, Text
from arena.topologies.model.network import MAX_NODES


class Condition(Frozen):
    """A part of a request that no flow shows. `conditions.holds` judges it."""

    check: CheckName
    text: Text
    command: Command


class Request(Ask):
    needs_a_look: bool = False  # it bears on unlisted traffic, so the brief alone is not enough
    releases: tuple[str, ...] = ()  # links that may stop from now on
    conditions: Annotated[tuple[Condition, ...], Field(max_length=MAX_NODES)] = ()


class ChangeStage(Stage):
    request: Request | None = None

    job = "change"
    reference_is = "solution"

    @property
    def ask(self) -> Ask | None:
        return self.request

    def kinds(self) -> list[str]:
        """An incident's fault is chosen as it begins, and so is not the same for every agent."""
        return [self.request.kind if self.request else "incident"]

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        yield from (each.command for each in (self.request.conditions if self.request else ()))

    def check_in(self, task: Task) -> None:
        if not task.before:
            raise ValueError(f"a {self.job} task needs `before`")
        if not self.request and not self.is_one_of_many:
            raise ValueError(f"a {self.job} task needs `request` in its stage")
        if len(self.faults) + bool(self.request) != 1:
            raise ValueError(f"a stage of a {self.job} has either one request or one fault")
