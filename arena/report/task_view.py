"""A task as a reader sees it: the network, what was asked, and what the agent was not told."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, TypedDict

from pydantic import BaseModel, ValidationInfo, field_validator

from arena.escape import visible, visible_line
from arena.faults.model import Fault
from arena.protocol import Command
from arena.scoring.wording import counted
from arena.task import STAGES, Entry, Stage, Task
from arena.topologies.model.network import Interface, Link, Unlisted


class _Node(BaseModel):
    name: str
    kind: str
    role: str | None = None
    interfaces: list[Interface]


class _Network(BaseModel):
    family: str
    nodes: list[_Node]
    links: list[Link]
    unlisted: list[Unlisted] = []


class Outline(BaseModel):
    """What is shown of a task that has been read once. Checking its routes and flows again would be slow."""

    job: str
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
    addresses: list[str]


class Cable(TypedDict):
    ends: tuple[str, str]
    name: str  # as the evidence has it


class FaultView(TypedDict):
    kind: str
    place: str
    cause: str
    inert: bool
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
    faults: list[FaultView]  # in a chain, those of which one is injected
    sections: list[Section]  # what its job adds
    reference: list[Command]
    answer: str


class TaskView(TypedDict):
    about: str
    machines: list[Machine]
    cables: list[Cable]
    is_chain: bool
    solution: str  # what the reference is called
    stages: list[TaskStageView]


def _commands(commands: Iterable[Command]) -> list[Command]:
    return [Command(each.machine, visible(each.command)) for each in commands]


def _fault(fault: Fault) -> FaultView:
    return {
        "kind": visible_line(fault.kind),
        "place": visible_line(fault.place),
        "cause": visible_line(fault.cause),
        "inert": fault.inert,
        "inject": _commands(fault.inject),
        "repair": _commands(fault.repair),
    }


def _item(entry: Entry) -> Item:
    words = visible_line(entry.text), visible(entry.note)
    return {"text": words[0], "marked": entry.marked, "note": words[1], "commands": _commands(entry.commands)}


def _stage(stage: Stage, traffic: Iterable[Unlisted]) -> TaskStageView:
    unlisted = (
        Entry("Unlisted traffic", f"{'blocked' if each.expected == 'blocked' else 'works'}: {each}")
        for each in traffic
    )
    sections = groupby(
        (*stage.entries(), *(() if stage.is_one_of_many else unlisted)), lambda entry: entry.heading
    )
    return {
        "kind": visible_line(stage.ask.kind) if stage.ask else "incident",
        "request": visible_line(stage.ask.text) if stage.ask else "",
        "faults": [_fault(fault) for fault in stage.candidates],
        "sections": [{"heading": heading, "items": list(map(_item, items))} for heading, items in sections],
        "reference": _commands(stage.reference),
        "answer": visible(stage.answer or ""),
    }


def task_view(task: Task | Outline) -> TaskView:
    """Names and addresses are not escaped, since a task admits only plain ones."""
    network = task.network
    sizes = counted(len(network.nodes), "node"), counted(len(network.links), "link")
    when = ["as it was at first"] * any(stage.ask for stage in task.stages)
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
        "is_chain": task.stages[0].is_one_of_many,
        "solution": f"Reference {task.stages[0].reference_is}",
        "stages": [_stage(stage, network.unlisted) for stage in task.stages],
    }
