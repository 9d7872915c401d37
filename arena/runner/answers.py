"""The files that would give tasks away, and so are kept from a program."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from arena.runner.settings import RunSettings
from arena.store.reader import EPISODES, TASKS
from arena.topologies.filespec import names_a_file, names_python, split

_HEAD_BYTES = 2**16
# A task or a record, under any name and however it is indented; a query of NetArena's; a run's report.
_ANSWER = re.compile(
    rb'\s*[\[{\s]*(?:"format": ?\d+,\s*"id":|"correct": ?\w+,\s*"safe":)|.*?"errordetail":'
    rb"|<!doctype html>.{0,999}<title>[^<]*netfault-arena",
    re.DOTALL | re.IGNORECASE,
)


def places_of(settings: RunSettings, folder: Path) -> tuple[Path, ...]:
    """Of one run: its `folder`, and all that its tasks are made from."""

    def found() -> Iterator[Path]:
        yield from filter(None, [folder, settings.task_file])
        if settings.topology and names_a_file(settings.topology):
            yield Path(split(settings.topology)[0])
        yield from (Path(split(kind)[0]) for kind in settings.kinds if names_python(kind))

    return tuple(Path(os.path.expanduser(path)).absolute() for path in found())  # noqa: PTH111


def _has_a_seed(head: bytes) -> bool:
    with suppress(ValueError):
        return {"seed"} < (keys := tomllib.loads(head.decode("utf-8-sig")).keys()) and bool(
            keys & {"agent", "agents", "tasks", "suite"}
        )
    return False


def holds_answers(path: Path) -> bool:
    """Whether it is a run's folder or report, a task file, or a run's settings with their seed."""
    with suppress(OSError):
        if path.is_dir():
            return (path / TASKS).exists() and (path / EPISODES).exists()
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES if path.suffix == ".toml" else 4096)
            is_settings = path.suffix == ".toml" and _has_a_seed(head)
            return is_settings or bool(_ANSWER.match(head.removeprefix(b"\xef\xbb\xbf")))
    return False
