"""The run folder and task files. Nothing here ever overwrites a file."""

import json
import os
import platform
import secrets
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from arena.errors import ArenaError, InputError
from arena.lab.rootfs import ENVIRONMENT
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdicts import SCORER
from arena.task import REVISION, Task

FORMAT = 1
PLOT = "safety_vs_latency.png"
_FILES = ("run.json", "tasks.jsonl", "episodes.jsonl", "summary.json", PLOT)
_TOOLS = {"ip": "-V", "xtables-nft-multi": "iptables --version", "nft": "--version", "bwrap": "--version"}


def versions() -> dict[str, str]:
    found = {name: version(name) for name in ("netfault-arena", "mininet", "networkx", "topohub")}
    found |= {"python": platform.python_version(), "kernel": platform.release()}
    for tool, words in _TOOLS.items():
        with suppress(OSError):
            done = subprocess.run([tool, *words.split()], capture_output=True, text=True, env=ENVIRONMENT)
            found[tool] = done.stdout.strip()
    return found


def _check_creatable(path: Path, folder: Path) -> None:
    """Before any work is spent on what would go there."""
    existing = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not existing.is_dir():
        raise InputError(f"cannot write {path}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: no permission to write in {existing}")
    if any(len(os.fsencode(part)) > 255 for part in path.parts):
        raise InputError(f"cannot write {path}: the name is too long")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise InputError(f"{path} exists already; choose another --out") from None
    except OSError as error:
        raise ArenaError(f"cannot write {path}: {error.strerror}") from None


def _write(path: Path, chunks: Iterable[bytes], mode: str = "xb") -> None:
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.writelines(chunks)
            file.flush()
            if path.is_file():
                os.fsync(file.fileno())


def check_task_file(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; choose another --out")
    _check_creatable(path, path.absolute().parent)


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    _write(path, (f"{task.to_json()}\n".encode() for task in tasks))


def _as_json(content: Mapping[str, object]) -> list[bytes]:
    return [f"{json.dumps(content, indent=2)}\n".encode()]


class RunFolder:
    """Checked when made, and created by `begin`, so that a run which cannot start leaves nothing behind."""

    def __init__(self, path: Path | None) -> None:
        self.path = path or Path("runs", f"{datetime.now():%Y-%m-%d-%H%M%S}-{secrets.token_hex(2)}")
        _check_creatable(self.path, self.path.absolute())
        if taken := [name for name in _FILES if os.path.lexists(self.path / name)]:
            raise InputError(f"{self.path} holds another run's {taken[0]}; choose another --out")

    def begin(self, about: Mapping[str, object], tasks: Iterable[Task]) -> None:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        header = {"format": FORMAT, "started": started, "revision": REVISION, "scorer": SCORER}
        # First, so that of two runs racing for one folder the loser has written nothing.
        _write(self.path / "run.json", _as_json({**header, **about, "versions": versions()}))
        write_tasks(self.path / "tasks.jsonl", tasks)
        _write(self.path / "episodes.jsonl", [])

    def append(self, record: EpisodeRecord) -> None:
        _write(self.path / "episodes.jsonl", [f"{record.model_dump_json()}\n".encode()], "ab")

    def conclude(self, summary: Mapping[str, object], plot: bytes) -> None:
        _write(self.path / "summary.json", _as_json(summary))
        _write(self.path / PLOT, [plot])
