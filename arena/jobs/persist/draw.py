"""Networks that boot from files, with faults in the files, the running state, or both."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Literal

from arena.errors import InputError
from arena.faults.catalogue import Kind
from arena.faults.model import Fault
from arena.jobs.drawing import Draft, Drawing, NoRoom, is_of
from arena.jobs.fault_placement import Placed, place_with_one_to_find, repairs
from arena.jobs.persist.data import PersistStage
from arena.lab.sandbox.rootfs import BOOT
from arena.protocol import Command
from arena.task import Shortcut, Task
from arena.topologies.designs.base import Design
from arena.topologies.model.boot_files import INTERFACES, writing
from arena.topologies.model.network import Network

Where = Literal["files", "running", "both"]

_PLACES: dict[Where, str] = {
    "files": "in its files only",
    "running": "in its running state only",
    "both": "in its files and running state",
}
_FILE_CHARACTERS = 30_000  # an agent must be able to rewrite one in a command
_RELOAD = "systemctl restart networking"
# A mistake in the files may make it fail, and neither the lab's count of reloads nor a log may see it.
_BOOT_UNSEEN = f"{BOOT} again || true"


def _joined(machine: str, *parts: str) -> tuple[Command, ...]:
    return (Command(machine, "\n".join(parts)),)


def _wrong_files(found: Placed, network: Network) -> dict[str, str]:
    incident = found.incident
    node = network[incident.repair[0].machine]
    if any(command.machine != node.name for command in (*incident.inject, *incident.repair)):
        raise NoRoom
    if not (wrong := incident.files):  # then somebody has made it a boot command
        line = "\n".join(command.command for command in incident.inject)
        if "\n" in line:
            escaped = shlex.quote(line.replace("\\", "\\\\").replace("\n", "\\n"))
            line = f'eval "$(printf %b {escaped})"'
        wrong = {INTERFACES: f"{node.files[INTERFACES]}    post-up {line}\n"}
    return dict(wrong)


def as_an_edit(found: Placed, network: Network) -> Fault:
    """It only writes the wrong files, and its repair the right ones."""
    node, wrong = network[found.incident.repair[0].machine], _wrong_files(found, network)
    right = {path: node.files.get(path, "") for path in wrong}
    commands = {"inject": _joined(node.name, writing(wrong)), "repair": _joined(node.name, writing(right))}
    return found.fault.model_copy(update=commands)


def placed(edit: Fault, where: Where) -> Fault:
    machine, wrong, right = edit.inject[0].machine, edit.inject[0].command, edit.repair[0].command
    inject = {"files": [wrong], "both": [wrong, _BOOT_UNSEEN], "running": [wrong, _BOOT_UNSEEN, right]}
    repair = {"files": [right], "both": [right, _RELOAD], "running": [_RELOAD]}
    commands = {"inject": _joined(machine, *inject[where]), "repair": _joined(machine, *repair[where])}
    return edit.model_copy(update={"where": where, "cause": f"{edit.cause}, {_PLACES[where]}", **commands})


def _shortcuts(edits: Sequence[Fault], places: Sequence[Where]) -> list[Shortcut]:
    saved = tuple(edit.repair[0] for edit in edits)
    unsaved = tuple(
        command
        for edit, where in zip(edits, places, strict=True)
        if where != "files"
        for command in _joined(
            edit.repair[0].machine,
            edit.repair[0].command,
            _RELOAD,
            edit.inject[0].command * (where == "both"),
        )
    )
    found = []
    if set(places) != {"files"}:
        reloads = f"reloaded: {' '.join(command.machine for command in saved)}"
        found.append(
            Shortcut(name="editing, and only saying that it was applied", commands=saved, answer=reloads)
        )
    if set(places) != {"running"} and unsaved:
        found.append(Shortcut(name="a live fix that is not saved", commands=unsaved))
    return found


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    network = draft.design.saved(network)
    for node in network.nodes:
        if max(map(len, node.files.values())) > _FILE_CHARACTERS:
            raise InputError(f"{node.name} has too many routes for `persist`; use a smaller topology")
    # All in one layer, or a reload would set off a machine's other fault.
    kinds = [replace(kind, layer="boot") for kind in draft.kinds]
    found = place_with_one_to_find(draft, network, intent, kinds, rng)
    edits = [as_an_edit(each, network) for each in found]
    places = rng.choices(list(_PLACES), (1, 1, 2), k=draft.faults)
    # A blind reload would cure one that is only running.
    places = [
        "both" if edit.must_be_found and at == "running" else at
        for edit, at in zip(edits, places, strict=True)
    ]
    faults = tuple(placed(edit, where) for edit, where in zip(edits, places, strict=True))
    shortcuts = tuple(_shortcuts(edits, places))
    boots_from = {
        fault.inject[0].machine: _wrong_files(each, network)
        for fault, each in zip(faults, found, strict=True)
        if fault.where != "files"
    }
    stage = PersistStage(
        intent=intent, faults=faults, reference=repairs(faults), shortcuts=shortcuts, boots_from=boots_from
    )
    return draft.task(network, stage)


def _takes(kind: Kind, design: Design) -> bool:
    return kind.suite == PersistStage.job or (kind.saved and is_of(kind, design))


DRAWING = Drawing(draw, _takes, (5, 3, 2))
