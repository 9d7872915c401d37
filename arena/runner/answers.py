"""The files that would give tasks away, and so are kept from a program."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from arena.errors import InputError
from arena.runner.settings import RunSettings, read_config
from arena.store.reader import EPISODES, TASKS
from arena.topologies.filespec import names_a_file, names_python, split

_HEAD_BYTES = 4096
_SIGNS = (
    rb'\A[\[{\s]+"format": ?\d+,\s*"id":',  # a task, however it is indented
    rb'\A\{"correct": ?\w+,\s*"safe":',  # a record
    rb'\A[\[{\s]+".*?"errordetail":',  # a query of NetArena's
    rb"\A<!doctype html>.{0,999}<title>[^<]*netfault-arena",
    rb"^seed [0-9a-f]{32}$",
)
_ANSWER = re.compile(b"|".join(_SIGNS), re.DOTALL | re.MULTILINE)


def places_of(settings: RunSettings, folder: Path) -> tuple[Path, ...]:
    """Of one run: its `folder`, its log, and all that its tasks are made from."""

    def found() -> Iterator[Path]:
        yield from filter(None, [folder, settings.task_file])
        logs = (Path(f"/proc/self/fd/{number}").resolve() for number in (1, 2))
        yield from filter(Path.is_file, logs)
        if settings.topology and names_a_file(settings.topology):
            yield Path(split(settings.topology)[0])
        yield from (Path(split(kind)[0]) for kind in settings.kinds if names_python(kind))

    return tuple(Path(os.path.expanduser(path)).absolute() for path in found())  # noqa: PTH111


def _has_a_seed(path: Path) -> bool:
    with suppress(InputError):
        return "seed" in read_config(path)
    return False


def holds_answers(path: Path) -> bool:
    """Whether it is a run's folder, report or log, a task file, or a run's settings with their seed."""
    with suppress(OSError):
        if path.is_dir():
            return (path / TASKS).exists() and (path / EPISODES).exists()
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            return bool(_ANSWER.search(head)) or (path.suffix == ".toml" and _has_a_seed(path))
    return False
