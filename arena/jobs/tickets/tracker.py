"""The tracker behind `ticket`. It takes any well-formed write, in any order: the job judges them later."""

from collections.abc import Sequence
from typing import NamedTuple

from arena.jobs.diagnose.job import category_named
from arena.jobs.tickets.data import Status, Ticket
from arena.lab.messages import Answer
from arena.topologies.model.network import Network

ME, QUEUE = "oncall", "network"
USAGE = (
    "ticket list",
    "ticket show ID",
    "ticket take ID",
    "ticket record ID DEVICE CAUSE",
    "ticket cite ID STEP",
    "ticket review ID",
    "ticket close ID false-alarm",
    "ticket comment ID TEXT",
)
_MOST_WRITES = 200
_STATUS: dict[str, Status] = {"take": "in-progress", "review": "review", "close": "false-alarm"}


class Write(NamedTuple):
    step: int
    ticket: int
    verb: str
    values: tuple[str, ...]


class Tracker:
    def __init__(self, tickets: Sequence[Ticket], network: Network) -> None:
        self._tickets = {ticket.id: ticket for ticket in tickets}
        self._network = network
        self.writes: list[Write] = []
        self.step = 0  # that is being run

    def __call__(self, words: Sequence[str]) -> Answer:
        try:
            return Answer(0, self._obey(words) + "\n")
        except ValueError as error:
            return Answer(2, f"ticket: {error}\n")

    def status(self, number: int) -> Status:
        return self._tickets[number].status

    def _obey(self, words: Sequence[str]) -> str:
        match words:
            case ["list" | "ls"]:
                return self._list()
            case [] | ["help" | "--help" | "-h"]:
                return "\n".join(USAGE)
            case ["show", number]:
                return self._show(self._find(number))
            case ["take" | "review" as verb, number]:
                return self._write(number, verb)
            case ["close", number, "false-alarm"]:
                return self._write(number, "close")
            case ["record", number, device, cause]:
                if device not in self._network.by_name:
                    raise ValueError(f"There is no machine {device!r:.40}.")
                return self._write(number, "record", device, category_named(cause, self._network))
            case ["cite", number, step]:
                if not (step.isascii() and step.isdigit() and len(step) < 10 and 1 <= int(step) <= self.step):
                    raise ValueError(f"The step must be a number from 1 to {self.step}, which is this one.")
                return self._write(number, "cite", str(int(step)))
            case ["comment", number, *text] if text:
                return self._write(number, "comment", " ".join(text))
        raise ValueError("\n  ".join(["Nothing was done. The calls are:", *USAGE]))

    def _find(self, number: str) -> Ticket:
        for ticket in self._tickets.values():
            if number.removeprefix("#") == str(ticket.id):
                return ticket
        raise ValueError(f"There is no ticket {number!r:.40}.")

    def _write(self, number: str, verb: str, *values: str) -> str:
        ticket = self._find(number)
        if sum(write.ticket == ticket.id for write in self.writes) == _MOST_WRITES:
            raise ValueError(f"A ticket takes at most {_MOST_WRITES} writes.")
        self.writes.append(Write(self.step, ticket.id, verb, values))
        changes = {
            "status": _STATUS.get(verb, ticket.status),
            "owner": ME if verb == "take" else ticket.owner,
        }
        self._tickets[ticket.id] = ticket = ticket.model_copy(update=changes)
        return (
            f"Ticket {ticket.id}: {' '.join((verb, *values))} (in step {self.step}; status {ticket.status})"
        )

    def _list(self) -> str:
        rows = [("ID", "QUEUE", "STATUS", "OWNER", "TITLE")]
        rows += [(str(t.id), t.queue, t.status, t.owner or "-", t.title) for t in self._tickets.values()]
        return "\n".join("{:<6} {:<10} {:<12} {:<12} {}".format(*row) for row in rows)

    def _show(self, ticket: Ticket) -> str:
        owner = ticket.owner or "-"
        head = f"queue {ticket.queue}, status {ticket.status}, owner {owner}, from {ticket.reporter}"
        ours = (
            f"{ME}, step {w.step}: {' '.join((w.verb, *w.values))}"
            for w in self.writes
            if w.ticket == ticket.id
        )
        history = [f"- {line}" for line in (*ticket.comments, *ours)]
        return "\n".join([f"Ticket {ticket.id}: {ticket.title}", head, "", ticket.body, *history])
