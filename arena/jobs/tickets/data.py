"""The tickets that a task stores. An agent sees only what `ticket` shows of them."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from arena.jobs.diagnose.data import ReportedStage
from arena.protocol import Frozen
from arena.task import Entry, Text
from arena.topologies.model.editing import carried_by
from arena.topologies.model.network import Network

Status = Literal["open", "in-progress", "review", "resolved", "false-alarm"]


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


class TicketsStage(ReportedStage):
    desk: TicketQueue

    job = "tickets"
    if_healthy = "false_alarm"
    checks_of_the_fault = ("intent", "device", "cause")

    def planned_down(self, network: Network) -> tuple[str, ...]:
        shut = (link for link in network.links if str(link) == self.desk.maintenance)
        return tuple(name for link in shut for name in carried_by(network, link))

    def entries(self) -> Iterator[Entry]:
        for ticket in self.desk.tickets:
            is_own = ticket.id == self.desk.own
            whose = f", the agent's{'' if self.faults else ', a false alarm'}" * is_own
            about = (
                f"queue {ticket.queue}, {ticket.status}, owner {ticket.owner or '-'}, from {ticket.reporter}"
            )
            note = "\n".join([about, ticket.body, *ticket.comments])
            yield Entry("Tickets", f"Ticket {ticket.id}{whose}: {ticket.title}", note, marked=is_own)
        if self.desk.maintenance:
            yield Entry("Must stay down", self.desk.maintenance)
        yield from self._accepted(with_interfaces=False)  # a ticket records the device alone
