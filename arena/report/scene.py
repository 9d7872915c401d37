"""A task as a reader sees it: the network, and the faults that the agent was not told of."""

from collections.abc import Iterable
from typing import TypedDict

from pydantic import BaseModel

from arena.collection import Played
from arena.faults.model import Fault
from arena.protocol import Command
from arena.scoring.wording import counted
from arena.topologies.network import Interface, Link
from arena.topologies.values import Name
from arena.visible import visible, visible_line


class _Node(BaseModel):
    name: Name
    kind: Name
    role: Name | None = None
    interfaces: list[Interface]


class _Network(BaseModel):
    family: str
    nodes: list[_Node]
    links: list[Link]


class _Stage(BaseModel):
    faults: list[Fault]
    reference: list[Command]


class _Outline(BaseModel):
    """The part of a task that is shown. Checking its routes and flows again would take most of the time."""

    network: _Network
    stages: tuple[_Stage]


class Machine(TypedDict):
    name: str
    kind: str
    role: str | None
    addresses: list[str]


class Cable(TypedDict):
    ends: tuple[str, str]
    name: str  # as the evidence has it


class Line(TypedDict):
    machine: str
    command: str


class Hidden(TypedDict):
    kind: str
    place: str
    cause: str
    inert: bool
    inject: list[Line]


class Scene(TypedDict):
    about: str
    machines: list[Machine]
    cables: list[Cable]
    faults: list[Hidden]
    reference: list[Line]


def _lines(commands: Iterable[Command]) -> list[Line]:
    return [{"machine": each.machine, "command": visible(each.command)} for each in commands]


def scene(played: Played) -> Scene:
    """Names and addresses are not escaped, since a task admits only plain ones."""
    task = played.run.task_as(_Outline, played.record.task_id)
    network, (stage,) = task.network, task.stages
    sizes = counted(len(network.nodes), "node"), counted(len(network.links), "link")
    return {
        "about": ", ".join([visible_line(network.family), *sizes]),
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
        "faults": [
            {
                "kind": visible_line(fault.kind),
                "place": visible_line(fault.place),
                "cause": visible_line(fault.cause),
                "inert": fault.inert,
                "inject": _lines(fault.inject),
            }
            for fault in stage.faults
        ],
        "reference": _lines(stage.reference),
    }
