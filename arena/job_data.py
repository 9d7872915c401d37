"""What the jobs add to a stage, as a task stores it. An agent is shown only what its brief or a tool says."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from arena.protocol import Command, Frozen
from arena.topologies.model.network import MAX_NODES, Network

Commands = Annotated[tuple[Command, ...], Field(max_length=2 * MAX_NODES)]
Text = Annotated[str, Field(max_length=20_000)]
Status = Literal["open", "in-progress", "review", "resolved", "false-alarm"]


class Shortcut(Frozen):
    """A tempting way to do the job, which the gates show to fail."""

    name: Text
    commands: Commands = ()
    answer: Text | None = None


class Condition(Frozen):
    """A part of a request that no flow shows. It holds if its command exits with 0."""

    check: Annotated[str, Field(pattern=r"^[a-z_]{1,30}$")]
    text: Text
    command: Command


class Request(Frozen):
    kind: Annotated[str, Field(max_length=64)]
    text: Text
    plan: Network  # as it should be afterwards, with the same machines and cables
    releases: tuple[str, ...] = ()  # links that may stop from now on
    conditions: Annotated[tuple[Condition, ...], Field(max_length=MAX_NODES)] = ()


class AcceptedReport(Frozen):
    """All the right ways to report one fault. A bare device stands for any interface, "-" for none."""

    places: Annotated[tuple[str, ...], Field(min_length=1)]
    categories: Annotated[tuple[str, ...], Field(min_length=1)]

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(place.partition(":")[0] for place in self.places))

    def accepts(self, device: str, interface: str | None, category: str) -> bool:
        is_there = device in self.places or f"{device}:{interface or '-'}" in self.places
        return is_there and category in self.categories


class Ticket(Frozen):
    id: Annotated[int, Field(ge=1, lt=10**9)]
    queue: Text
    status: Status
    owner: Text | None = None
    reporter: Text
    title: Text
    body: Text
    comments: Annotated[tuple[Text, ...], Field(max_length=10)] = ()


class TicketQueue(Frozen):
    tickets: Annotated[tuple[Ticket, ...], Field(max_length=30)]
    own: int
    symptom: str | None = None  # the flow that its own ticket is about, unless that is a false alarm
    maintenance: str | None = None  # the link that must be left down

    @model_validator(mode="after")
    def _has_its_own(self) -> Self:
        numbers = [ticket.id for ticket in self.tickets]
        if self.own not in numbers or len(set(numbers)) < len(numbers):
            raise ValueError("each ticket needs an id of its own, and `own` must be one of them")
        return self


class Variant(Frozen):
    """A copy of the network on which a test is run: the healthy one, after these commands."""

    check: Annotated[str, Field(pattern=r"^[a-z_]{1,30}$")]
    text: Text
    commands: Commands
    passes: bool  # what the test must do there


class Outage(Frozen):
    flow: str
    variants: Annotated[tuple[Variant, ...], Field(min_length=2, max_length=8)]
