"""Whether a worker would give the verdicts that this machine would."""

import platform
from collections.abc import Iterable
from importlib.metadata import version
from typing import Self

from pydantic import BaseModel

from arena import doctor
from arena.errors import ArenaError
from arena.faults.catalogue import kinds
from arena.lab import features
from arena.store import writer
from arena.store.digests import code_digest
from arena.task import Task

_SAME = ("netfault-arena", "mininet", "networkx", "topohub", "distributed")


class Profile(BaseModel):
    """It travels as JSON, and every later version must be able to read these fields."""

    versions: dict[str, str]
    broken: str | None = None  # why no lab can run
    missing: frozenset[str] = frozenset()  # features
    absent: frozenset[str] = frozenset()  # tools for agents

    @classmethod
    def of_this_machine(cls) -> Self:
        versions = writer.versions() | {"distributed": version("distributed"), "code": code_digest()}
        absent = frozenset(tool for tool in doctor.DIAGNOSTICS if not features.is_installed(tool))
        try:
            features.require_basics()
        except ArenaError as error:
            return cls(versions=versions, broken=str(error), absent=absent)
        return cls(versions=versions, missing=features.missing(), absent=absent)


def breakdown() -> str | None:
    """Why no episode can run here at this moment."""
    return next(
        (f"{each.name}: {each.detail}" for each in doctor.examine() if each.status == "missing"), None
    )


def needs_of(tasks: Iterable[Task]) -> set[str]:
    known, needs = kinds(), set[str]()
    for task in tasks:
        needs.update(unit for node in task.network.nodes for unit in node.units)
        for fault in (fault for stage in task.stages for fault in stage.candidates):
            needs.update(known[fault.kind].needs if fault.kind in known else ())
    return needs


def _differing(ours: Profile, theirs: Profile, names: Iterable[str]) -> list[str]:
    pairs = ((name, theirs.versions.get(name), ours.versions.get(name)) for name in names)
    return [
        f"{name} {there or 'none'} (here {here or 'none'})" for name, there, here in pairs if there != here
    ]


def objection(ours: Profile, theirs: Profile, needs: set[str]) -> str | None:
    """`needs` are the tasks' features. An agent may use any tool or kernel feature that it has here."""
    same = list(_SAME)
    if theirs.versions.get("python", "").split(".")[:2] != list(platform.python_version_tuple()[:2]):
        same.append("python")
    if differing := _differing(ours, theirs, same):
        return f"it has {', '.join(differing)}"
    if differing := _differing(ours, theirs, ["code"]):
        return f"its arena has other {differing[0]}; install the same commit on both"
    if theirs.broken:
        return theirs.broken
    kernel = {name for name, feature in features.FEATURES.items() if not feature.remedy and not ours.broken}
    lacking = (theirs.missing & (needs | (kernel - ours.missing))) | (theirs.absent - ours.absent)
    return f"it lacks {', '.join(sorted(lacking))}; run `arena doctor` there" if lacking else None


def differences(ours: Profile, theirs: Profile) -> list[str]:
    """Those of a fit worker, such as its kernel."""
    tools = [f"{tool} (here none)" for tool in sorted(ours.absent - theirs.absent)]
    return [] if ours.broken else _differing(ours, theirs, ours.versions) + tools
