"""What a session keeps in run.json, so that a later one can go on with its run."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from arena.errors import InputError
from arena.protocol import Frozen
from arena.runner import resume
from arena.runner.settings import RunSettings, flag
from arena.runner.task_source import Gated, StoredTasks, TaskSource
from arena.scoring.record import EpisodeRecord
from arena.settings import DrawSettings
from arena.store.reader import StoredRun
from arena.store.writer import replace_file
from arena.task import REVISION, Task

OPEN = "open.json"
_SECRET = {"seed", "task_file", *DrawSettings.model_fields}


def _given(settings: RunSettings) -> dict[str, Any]:
    return {
        key: value for key, value in resume.options_of(settings).items() if key in settings.model_fields_set
    }


def _seal(settings: RunSettings) -> str:
    secret = {key: value for key, value in _given(settings).items() if key in _SECRET}
    return hashlib.sha256(json.dumps(secret, sort_keys=True).encode()).hexdigest()[:16]


def kept(settings: RunSettings, is_open: bool) -> dict[str, object]:
    """While the session `is_open`, the options that hint at its tasks are there only as a digest."""
    options = {key: value for key, value in _given(settings).items() if not (is_open and key in _SECRET)}
    return {"session": {"options": options, "digest": _seal(settings)}}


def continued(run: StoredRun, given: Mapping[str, Any], interface: str) -> RunSettings:
    """The stored settings. Those that are given again must be the same."""
    stored = run.header.table("session")
    is_ours = [agent.spec for agent in run.header.agents] == [interface]
    if not is_ours or not isinstance(stored.get("options"), dict):
        raise InputError(
            f"{run.path} was not written by this version's `arena serve {interface}`, so it cannot be resumed"
        )
    resume.check_scorer(run)
    if run.header.revision != REVISION:
        raise InputError(f"cannot resume {run.path}: its tasks are of revision {run.header.revision}")
    settings = RunSettings(**{**stored["options"], **given})
    before = resume.options_of(RunSettings(**stored["options"]))
    for name, now in resume.options_of(settings).items():
        if name in given and now != before[name] and (name not in _SECRET or name in stored["options"]):
            raise resume.changed(run, flag(name), before[name], now)
    if _seal(settings) != stored.get("digest"):
        raise InputError(
            f"cannot resume {run.path}: give --seed, --task-file and the options of the draw just as at first"
        )
    return settings


class OpenTask(Frozen):
    """On disk while a task is open, so that killing the server earns no clean slate."""

    attempts: int  # that were begun
    # Only once it has failed, so that it has no answer left to give away.
    task: Task | None = None
    record: EpisodeRecord | None = None

    def write(self, folder: Path) -> None:
        replace_file(folder / OPEN, [self.model_dump_json().encode()])


def left_open(run: StoredRun) -> OpenTask | None:
    if not (run.path / OPEN).exists():
        return None
    return next((found for _, _, found in run.lines(OPEN, OpenTask)), None)


class Progress(NamedTuple):
    results: list[EpisodeRecord]  # of those that are settled
    unsettled: list[Task]
    next_index: int  # in the source, of the first that was never reached


def progress(run: StoredRun, source: TaskSource) -> Progress:
    """It brings `source` to where it was."""
    tasks = list(run.tasks())
    last = {record.task_id: record for _, record in run.records()}
    settled = {name: record for name, record in last.items() if record.is_verified}
    index = len(tasks)
    source.replaced.update(run.header.table("replaced"))
    if isinstance(source, StoredTasks) and tasks:
        places, reached = [each.task.id for each in source.named], {task.id for task in tasks}
        if not reached <= set(places):
            raise InputError(f"cannot resume {run.path}: its task file has changed")
        index = max(map(places.index, reached)) + 1
        reasons = run.header.table("left_out")
        for at in (at for at in range(index) if places[at] not in reached):
            source.note(at, Gated(None, reasons.get(source.named[at].name, "it failed its gates")))
    return Progress(list(settled.values()), [task for task in tasks if task.id not in settled], index)
