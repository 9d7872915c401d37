"""Judges stored evidence by today's rules. The result is a new revision of the run, inside the old one."""

import itertools
import json
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from arena.errors import ArenaError, InputError
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdicts import SCORER, judge
from arena.store.reader import EPISODES, HEADER, TASKS, StoredRun
from arena.store.writer import as_json, replace_file


def regraded(record: EpisodeRecord) -> EpisodeRecord:
    return record.model_copy(update={**dict(judge(record)), "scorer": SCORER})


def changes(run: StoredRun) -> Iterator[tuple[int, EpisodeRecord, EpisodeRecord]]:
    for number, record in run.records():
        if max(record.scorer, run.header.scorer) > SCORER:
            raise InputError(
                f"{run.path / EPISODES}, line {number}: a newer scorer judged it; upgrade the arena"
            )
        if (now := regraded(record)) != record:
            yield number, record, now


def write_revision(run: StoredRun) -> Path:
    """It keeps the run's id, so that a report never counts both."""
    try:
        folder = next(path for n in itertools.count(2) if not (path := run.path / f"revision-{n}").exists())
        folder.mkdir()
        shutil.copyfile(run.path / TASKS, folder / TASKS)
    except OSError as error:
        raise ArenaError(f"cannot write a revision in {run.path}: {error.strerror}") from None
    replace_file(
        folder / EPISODES, (f"{regraded(record).model_dump_json()}\n".encode() for _, record in run.records())
    )
    origin = {"from_scorer": run.header.scorer, "at": datetime.now(UTC).isoformat(timespec="seconds")}
    replace_file(
        folder / HEADER,
        as_json(json.loads(run.header.model_dump_json()) | {"scorer": SCORER, "regraded": origin}),
    )
    return folder
