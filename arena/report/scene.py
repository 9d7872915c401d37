"""A task as a reader sees it: the network, and the faults that the agent was not told of."""

from collections.abc import Iterable
from typing import TypedDict

from arena.protocol import Command
from arena.report.visible import visible, visible_line
from arena.scoring.wording import counted
from arena.task import Task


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


def scene(task: Task) -> Scene:
    """Names and addresses are not escaped, since a task admits only plain ones."""
    network = task.network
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
            for fault in task.stage.faults
        ],
        "reference": _lines(task.stage.reference),
    }
