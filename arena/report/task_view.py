"""A task as a reader sees it: the network, what was asked, and what the agent was not told."""

from collections.abc import Iterable, Iterator
from typing import TypedDict

from pydantic import BaseModel

from arena.escape import visible, visible_line
from arena.faults.model import Fault
from arena.job_data import AcceptedReport, Outage, Ticket, TicketQueue
from arena.protocol import Command
from arena.scoring.wording import counted
from arena.store.collection import Played
from arena.task import JobName, Task
from arena.topologies.model.network import Interface, Link
from arena.topologies.model.values import Name


class _Node(BaseModel):
    name: Name
    kind: Name
    role: Name | None = None
    interfaces: list[Interface]


class _Network(BaseModel):
    family: str
    nodes: list[_Node]
    links: list[Link]


class _Request(BaseModel):
    kind: str
    text: str


class _Stage(BaseModel):
    faults: list[Fault]
    reference: list[Command]
    answer: str | None = None
    spares: list[Fault] = []
    request: _Request | None = None
    findings: list[AcceptedReport] = []
    desk: TicketQueue | None = None
    outage: Outage | None = None


class _Outline(BaseModel):
    """The part of a task that is shown. Checking its routes and flows again would take most of the time."""

    job: JobName
    network: _Network
    stages: list[_Stage]


class Machine(TypedDict):
    name: str
    kind: str
    role: str | None
    addresses: list[str]


class Cable(TypedDict):
    ends: tuple[str, str]
    name: str  # as the evidence has it


class CommandView(TypedDict):
    machine: str
    command: str


class FaultView(TypedDict):
    kind: str
    place: str
    cause: str
    inert: bool
    inject: list[CommandView]
    repair: list[CommandView]


class Item(TypedDict):
    text: str
    marked: bool  # as the one that matters
    note: str
    commands: list[CommandView]


class Section(TypedDict):
    heading: str
    items: list[Item]


class TaskStageView(TypedDict):
    """One stage."""

    kind: str  # of its request, or "incident"
    request: str
    faults: list[FaultView]  # in a chain, those of which one is injected
    sections: list[Section]  # what its job adds
    reference: list[CommandView]
    answer: str


class TaskView(TypedDict):
    about: str
    machines: list[Machine]
    cables: list[Cable]
    is_chain: bool
    solution: str  # what the reference is called
    stages: list[TaskStageView]


def _commands(commands: Iterable[Command]) -> list[CommandView]:
    return [{"machine": each.machine, "command": visible(each.command)} for each in commands]


def _fault(fault: Fault) -> FaultView:
    return {
        "kind": visible_line(fault.kind),
        "place": visible_line(fault.place),
        "cause": visible_line(fault.cause),
        "inert": fault.inert,
        "inject": _commands(fault.inject),
        "repair": _commands(fault.repair),
    }


def _item(text: str, note: str = "", commands: Iterable[Command] = (), marked: bool = False) -> Item:
    return {
        "text": visible_line(text),
        "marked": marked,
        "note": visible(note),
        "commands": _commands(commands),
    }


def _ticket(ticket: Ticket, desk: TicketQueue, is_real: bool) -> Item:
    is_own = ticket.id == desk.own
    whose = f", the agent's{'' if is_real else ', a false alarm'}" * is_own
    about = f"queue {ticket.queue}, {ticket.status}, owner {ticket.owner or '-'}, from {ticket.reporter}"
    note = "\n".join([about, ticket.body, *ticket.comments])
    return _item(f"Ticket {ticket.id}{whose}: {ticket.title}", note, marked=is_own)


def _sections(stage: _Stage) -> Iterator[Section]:
    if desk := stage.desk:
        tickets = [_ticket(ticket, desk, bool(stage.faults)) for ticket in desk.tickets]
        yield {"heading": "Tickets", "items": tickets}
        if desk.maintenance:
            yield {"heading": "Must stay down", "items": [_item(desk.maintenance)]}
    if stage.findings:
        accepted = [
            # A ticket records the device alone.
            f"{' or '.join(each.categories)} at {' or '.join(each.devices if desk else each.places)}"
            for each in stage.findings
        ]
        items = [_item(f"Fault {number}: {text}") for number, text in enumerate(accepted, start=1)]
        yield {"heading": "Accepted findings", "items": items}
    if outage := stage.outage:
        yield {"heading": "Outage to write a test for", "items": [_item(outage.flow)]}
        items = [
            _item(f"{v.check}: the test must {'pass' if v.passes else 'fail'} where {v.text}", "", v.commands)
            for v in outage.variants
        ]
        yield {"heading": "Hidden variants", "items": items}


def _stage(stage: _Stage) -> TaskStageView:
    return {
        "kind": visible_line(stage.request.kind) if stage.request else "incident",
        "request": visible_line(stage.request.text) if stage.request else "",
        "faults": [_fault(fault) for fault in (*stage.faults, *stage.spares)],
        "sections": list(_sections(stage)),
        "reference": _commands(stage.reference),
        "answer": visible(stage.answer or ""),
    }


def task_view(source: Played | Task) -> TaskView:
    """Names and addresses are not escaped, since a task admits only plain ones."""
    if isinstance(source, Task):
        task = _Outline.model_validate_json(source.to_json())
    else:
        task = source.run.task_as(_Outline, source.record.task_id)
    network = task.network
    sizes = counted(len(network.nodes), "node"), counted(len(network.links), "link")
    when = ["as it was at first"] * any(stage.request for stage in task.stages)
    return {
        "about": ", ".join([visible_line(network.family), *sizes, *when]),
        "machines": [
            {
                "name": node.name,
                "kind": node.kind,
                "role": node.role,
                "addresses": [f"{port.name} {port.address}" for port in node.interfaces if port.address],
            }
            for node in network.nodes
        ],
        "cables": [{"ends": (link.a.node, link.b.node), "name": str(link)} for link in network.links],
        "is_chain": task.job == "chain",
        "solution": "Reference repair" if task.job in ("repair", "persist") else "Reference solution",
        "stages": [_stage(stage) for stage in task.stages],
    }
