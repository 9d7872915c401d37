"""What a stored run was asked to do, and what of that is still to be done."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arena.agents.agent import LoadedAgent
from arena.errors import InputError
from arena.runner.settings import AgentSpec, RunSettings, flag
from arena.scoring.verdicts import SCORER
from arena.store.reader import EPISODES, TASKS, StoredAgent, StoredRun
from arena.suites import size_of
from arena.task import Task
from arena.topologies.filespec import relocated, relocated_kind

# These change no verdict that has been given.
_FREE = {"workers", "cluster", "max_cost", "reply_seconds", "out"}


class Progress(NamedTuple):
    tasks: list[Task]
    settled: set[tuple[str, str, int]]  # agent, task and repeat
    spent: float
    dearest: dict[str, float]  # by agent: the cost of one episode


def _resolved(file: str) -> Path:
    return Path(os.path.expanduser(file)).resolve()  # noqa: PTH111 (Path's raises on an unknown user)


def options_of(settings: RunSettings) -> dict[str, Any]:
    """As run.json keeps them."""
    kept = settings.model_dump(mode="json", exclude={"agents", "out"})
    kept["topology"] = settings.topology and relocated(settings.topology, _resolved)
    kept["kinds"] = [relocated_kind(kind, _resolved) for kind in settings.kinds]
    kept["size"] = size_of(settings)
    return kept | {"task_file": settings.task_file and str(settings.task_file.resolve())}


def stored_agents(specs: Sequence[AgentSpec], agents: Sequence[LoadedAgent]) -> list[StoredAgent]:
    return [
        StoredAgent(
            name=found.name,
            spec=written.spec,
            options=written.options,
            folder=str(written.folder.resolve()) if found.digest else ".",
            digest=found.digest,
            modules=found.modules,
        )
        for written, found in zip(specs, agents, strict=True)
    ]


def changed(run: StoredRun, what: str, was: object, now: object) -> InputError:
    return InputError(f"cannot resume {run.path}: {what} was {json.dumps(was)}, and is now {json.dumps(now)}")


def check_scorer(run: StoredRun) -> None:
    if run.header.scorer != SCORER:
        raise InputError(f"{run.path} was scored by version {run.header.scorer}; run `arena regrade` first")


def continued(run: StoredRun, given: Mapping[str, Any]) -> RunSettings:
    """The stored settings. Those that are given again must be the same."""
    stored = run.header.options
    if stored is None:
        raise InputError(f"{run.path} was not written by `arena run`, so it cannot be resumed")
    check_scorer(run)
    specs = [
        AgentSpec(name=a.name, spec=a.spec, options=a.options, folder=Path(a.folder))
        for a in run.header.agents
    ]
    settings = RunSettings(**{**stored, "agents": specs, **given})
    for name, now in options_of(settings).items():
        if name in given and name not in _FREE and now != stored.get(name):
            raise changed(run, flag(name), stored.get(name), now)
    return settings


def check_agents(run: StoredRun, agents: Sequence[StoredAgent]) -> None:
    before, after = ({agent.name: agent for agent in side} for side in (run.header.agents, agents))
    if before.keys() != after.keys():
        raise changed(run, "--agent", list(before), list(after))
    for name in before:
        was, now = before[name].identity, after[name].identity
        for key in was | now:
            if key == "the file" and was[key] != now[key]:
                raise InputError(f"cannot resume {run.path}: the file of the agent {name} has changed")
            if was.get(key) != now.get(key):
                raise changed(run, f"{key} of {name}", was.get(key), now.get(key))
        # Code alone, since a file of data may be one that the agent writes.
        was, now = before[name].modules or {}, after[name].modules or {}
        for file in (file for file in was if file.endswith(".py") and now.get(file, was[file]) != was[file]):
            raise InputError(f"cannot resume {run.path}: {file}, of the agent {name}, has changed")


def progress(run: StoredRun) -> Progress:
    tasks = list(run.tasks())
    if len(tasks) != run.header.tasks:
        raise InputError(
            f"{run.path / TASKS}, line {len(tasks) + 1}: it should hold {run.header.tasks} tasks"
        )
    known = {task.id for task in tasks}
    settled, spent = set(), 0.0
    dearest: dict[str, float] = {}
    for line, record in run.records():
        if record.task_id not in known:
            raise InputError(
                f"{run.path / EPISODES}, line {line}: {TASKS} has no task {record.task_id!r:.70}"
            )
        if record.is_verified:
            settled.add(record.match)
        # Turn by turn, since one unknown cost makes the episode's total unknown.
        usages = [record.usage] if record.program else [turn.usage for turn in record.turns]
        spent += sum(usage.cost or 0 for usage in usages if usage)
        if record.usage.cost is not None:
            dearest[record.agent] = max(record.usage.cost, dearest.get(record.agent, 0))
    return Progress(tasks, settled, spent, dearest)
