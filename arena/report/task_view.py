"""A task as a reader sees it: the network, what was asked, and what the agent was not told."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, TypedDict

from pydantic import BaseModel, ValidationInfo, field_validator

from arena.escape import visible, visible_line
from arena.faults.location import locate
from arena.faults.model import Fault
from arena.protocol import Command
from arena.scoring.wording import counted
from arena.task import STAGES, Entry, Stage, Task
from arena.topologies.model.network import Adjacency, Alias, Interface, Link, Network, Node, Unlisted, Wire
from arena.topologies.model.values import Address


class _Node(BaseModel):
    name: str
    kind: str
    role: str | None = None
    interfaces: list[Interface]
    aliases: list[Alias] = []
    loopback: Address | None = None
    asn: int | None = None
    is_foreign: bool = False


class _Network(BaseModel):
    family: str
    nodes: list[_Node]
    links: list[Link]
    adjacencies: list[Adjacency] = []
    wires: list[Wire] = []
    unlisted: list[Unlisted] = []


class Outline(BaseModel):
    """What is shown of a task that has been read once. Checking its routes and flows again would be slow."""

    job: str
    canary: str | None = None
    network: _Network
    stages: list[Stage]

    @field_validator("stages", mode="before")
    @classmethod
    def _without_flows(cls, stages: list[dict[str, Any]], info: ValidationInfo) -> list[Stage]:
        own = STAGES[info.data["job"]]
        return [own.model_validate(stage | {"intent": {"promises": ()}, "proof": None}) for stage in stages]


class Machine(TypedDict):
    name: str
    kind: str
    role: str | None
    asn: int | None
    loopback: str | None
    ip: str | None  # at which flows reach it, if it is a host
    addresses: list[str]


class Cable(TypedDict):
    ends: tuple[str, str]
    name: str  # as the evidence has it


class Session(Cable):
    protocol: str


class FaultView(TypedDict):
    kind: str
    place: str
    cause: str
    inert: bool
    machines: list[str]  # that have it, unless it is inert
    cables: list[str]  # likewise
    inject: list[Command]
    repair: list[Command]


class Item(TypedDict):
    text: str
    marked: bool  # as the one that matters
    note: str
    commands: list[Command]


class Section(TypedDict):
    heading: str
    items: list[Item]


class TaskStageView(TypedDict):
    """One stage."""

    kind: str  # of its request, or "incident"
    request: str
    readdressed: list[Machine]  # as the request wants them
    faults: list[FaultView]  # in a chain, those of which one is injected
    sections: list[Section]  # what its job adds
    reference: list[Command]
    answer: str


class TaskView(TypedDict):
    about: str
    machines: list[Machine]
    cables: list[Cable]
    sessions: list[Session]
    is_chain: bool
    solution: str  # what the reference is called
    stages: list[TaskStageView]


def _commands(commands: Iterable[Command]) -> list[Command]:
    return [Command(each.machine, visible(each.command)) for each in commands]


def _machine(node: Node | _Node) -> Machine:
    ports, first = node.interfaces, node.interfaces[0].address
    own = [(port.name, each) for port in ports for each in (port.address, port.address6) if each]
    return {
        "name": node.name,
        "kind": node.kind,
        "role": node.role,
        "asn": node.asn,
        "loopback": node.loopback,
        "ip": first.partition("/")[0] if first and node.kind == "host" else None,
        "addresses": [
            f"{device} {address}"
            for device, address in (*own, *((alias.dev, alias.address) for alias in node.aliases))
            if address != f"{node.loopback}/32"
        ],
    }


def _readdressed(machines: list[Machine], stages: Iterable[Stage]) -> Iterator[list[Machine]]:
    """For each stage, the machines that its request changes."""
    for stage in stages:
        before, machines = machines, list(map(_machine, stage.ask.plan.nodes)) if stage.ask else machines
        yield [machine for machine in machines if machine not in before] if stage.ask else []


def _fault(fault: Fault, network: Network | _Network) -> FaultView:
    location = locate(fault, network.wires, [node.name for node in network.nodes if node.is_foreign])
    return {
        "kind": visible_line(fault.kind),
        "place": visible_line(fault.place),
        "cause": visible_line(fault.cause),
        "inert": fault.inert,
        "machines": [] if fault.inert else location.machines,
        "cables": [] if fault.inert else location.cables,
        "inject": _commands(fault.inject),
        "repair": _commands(fault.repair),
    }


def _item(entry: Entry) -> Item:
    words = visible_line(entry.text), visible(entry.note)
    return {"text": words[0], "marked": entry.marked, "note": words[1], "commands": _commands(entry.commands)}


def _stage(stage: Stage, network: Network | _Network, readdressed: list[Machine]) -> TaskStageView:
    unlisted = (
        Entry("Unlisted traffic", f"{'blocked' if each.expected == 'blocked' else 'works'}: {each}")
        for each in network.unlisted
    )
    sections = groupby(
        (*stage.entries(), *(() if stage.is_one_of_many else unlisted)), lambda entry: entry.heading
    )
    return {
        "kind": visible_line(stage.ask.kind) if stage.ask else "incident",
        "request": visible_line(stage.ask.text) if stage.ask else "",
        "readdressed": readdressed,
        "faults": [_fault(fault, network) for fault in stage.candidates],
        "sections": [{"heading": heading, "items": list(map(_item, items))} for heading, items in sections],
        "reference": _commands(stage.reference),
        "answer": visible(stage.answer or ""),
    }


def task_view(task: Task | Outline) -> TaskView:
    """Names and addresses are not escaped, since a task admits only plain ones."""
    network = task.network
    sizes = counted(len(network.nodes), "node"), counted(len(network.links), "link")
    machines = [_machine(node) for node in network.nodes]
    stages = zip(task.stages, _readdressed(machines, task.stages), strict=True)
    return {
        "about": ", ".join([visible_line(network.family), *sizes]),
        "machines": machines,
        "cables": [{"ends": (link.a.node, link.b.node), "name": str(link)} for link in network.links],
        "sessions": [
            {"ends": (each.a.node, each.b.node), "name": str(each), "protocol": each.protocol}
            for each in network.adjacencies
        ],
        "is_chain": task.stages[0].is_one_of_many,
        "solution": f"Reference {task.stages[0].reference_is}",
        "stages": [_stage(stage, network, readdressed) for stage, readdressed in stages],
    }
