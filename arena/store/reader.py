"""Reads a run folder, a line at a time. What is damaged or too new is named by file and line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from arena.errors import InputError, explain
from arena.jsonfile import read_text
from arena.scoring.record import EpisodeRecord
from arena.scoring.record_checks import flaws, out_of_range
from arena.settings import MAX_TASKS, EpisodeSettings
from arena.task import Task

Model = TypeVar("Model", bound=BaseModel)

FORMAT = 1
HEADER, TASKS, EPISODES = "run.json", "tasks.jsonl", "episodes.jsonl"
DEBATES = "debates.jsonl"
_HEADER_BYTES = 64 * 2**20
_LINE_BYTES = 256 * 2**20
_INCIDENTAL = ("key_env", "retries", "template")  # the last is a path
_BOM = b"\xef\xbb\xbf"


class StoredAgent(BaseModel):
    name: str
    spec: str
    options: dict[str, JsonValue] = {}
    folder: str = "."
    digest: str | None = None  # of its main file
    # The digest of each file beside that one which it may import or run. None if that was not recorded.
    modules: dict[str, str] | None = None

    @property
    def identity(self) -> dict[str, str]:
        """All that it was given as, but for `modules`. What its file holds matters, not where it lies."""
        is_file = self.spec.startswith(("script:", "python:"))
        incidental = () if is_file else _INCIDENTAL
        options = {key: str(value) for key, value in self.options.items() if key not in incidental}
        return {
            "the spec": self.spec.partition(".py:")[2] if is_file else self.spec,
            **options,
            "the file": self.digest or "",
        }


class Shard(BaseModel):
    number: int = Field(ge=1)
    of: int = Field(le=MAX_TASKS)
    tasks: int = Field(ge=0, le=MAX_TASKS)  # of the whole
    whole: str  # the same for all its shards

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if self.number > self.of:
            raise ValueError(f"there is no shard {self.number} of {self.of}")
        return self


class Header(BaseModel):
    """What readers need of run.json. The rest is for people."""

    model_config = ConfigDict(extra="allow")

    format: Literal[1]
    id: str
    started: str
    revision: int
    scorer: int
    seed: str | None
    tasks: int  # as planned
    agents: list[StoredAgent] = Field(fail_fast=True)
    settings: EpisodeSettings
    repeats: int = 1
    shard: Shard | None = None
    options: dict[str, JsonValue] | None = None  # of `arena run`, which alone can be resumed

    @model_validator(mode="after")
    def _can_be_counted(self) -> Self:
        counts = {"tasks": self.tasks, "repeats": self.repeats, "settings.max_steps": self.settings.max_steps}
        for flaw in out_of_range(counts):
            raise ValueError(flaw)
        return self

    def table(self, key: str) -> dict[str, Any]:
        """One of the other keys, such as `versions`. It is empty if it is absent, or is no table."""
        found = (self.model_extra or {}).get(key)
        return found if isinstance(found, dict) else {}


def _parse(model: type[Model], text: str | bytes, where: str) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        reason = explain(error)
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        if (found := json.loads(text)["format"]) > FORMAT:
            reason = f"it has format {found!s:.20}; upgrade the arena to read it"
    raise InputError(f"{where}: {reason}")


class StoredRun:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / HEADER).is_file():
            why = (
                f"it has no {HEADER}"
                if path.is_dir()
                else "it is a file"
                if path.exists()
                else "no such folder"
            )
            raise InputError(f"{path} is not a run folder: {why}")
        self.header = _parse(Header, read_text(path / HEADER, _HEADER_BYTES), str(path / HEADER))
        self.torn_at: int | None = None  # where a last record that was never completed starts
        self._places: dict[str, int] = {}  # of each task's line
        self.task = lru_cache(maxsize=64)(partial(self.task_as, Task))

    def lines(self, name: str, model: type[Model]) -> Iterator[tuple[int, int, Model]]:
        """Each with its number and its offset."""
        path, offset = self.path / name, 0
        try:
            with path.open("rb") as file:
                for number, line in enumerate(iter(partial(file.readline, _LINE_BYTES), b""), start=1):
                    if len(line) == _LINE_BYTES:
                        raise InputError(f"{path}, line {number}: longer than {_LINE_BYTES // 2**20} MiB")
                    if not line.endswith(b"\n") and not _is_json(line):
                        self.torn_at = offset if name == EPISODES else self.torn_at
                    elif content := line.removeprefix(_BOM).strip():
                        yield number, offset, _parse(model, content, f"{path}, line {number}")
                    offset += len(line)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    def tasks(self) -> Iterator[Task]:
        for number, offset, task in self.lines(TASKS, Task):
            if not task.is_gated:
                raise InputError(f"{self.path / TASKS}, line {number}: the task has no proof")
            if self._places.setdefault(task.id, offset) != offset:
                raise InputError(f"{self.path / TASKS}, line {number}: an earlier task has its id too")
            yield task

    def task_as(self, model: type[Model], task_id: str) -> Model:
        """One that `tasks` has yielded. Ten thousand would not fit in memory together."""
        with (self.path / TASKS).open("rb") as file:
            file.seek(self._places[task_id])
            return _parse(model, file.readline().removeprefix(_BOM), str(self.path / TASKS))

    def records(self) -> Iterator[tuple[int, EpisodeRecord]]:
        """Every attempt, with its line number, which is what names an episode to a user."""
        for number, _, record in self.lines(EPISODES, EpisodeRecord):
            for flaw in flaws(record):
                raise InputError(f"{self.path / EPISODES}, line {number}: {flaw}")
            yield number, record


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
