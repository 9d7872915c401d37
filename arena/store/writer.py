"""Writes run folders and task files. A kill or a full disk at any moment loses no finished episode."""

import fcntl
import json
import os
import platform
import secrets
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Self

from arena.errors import ArenaError, InputError
from arena.lab.sandbox.rootfs import ENVIRONMENT
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdicts import SCORER
from arena.store.reader import DEBATES, EPISODES, FORMAT, HEADER, TASKS
from arena.task import REVISION, Task

PLOT = "safety_vs_latency.png"
_FILES = (HEADER, TASKS, EPISODES, DEBATES, "summary.json", PLOT, "report.html")
_TOOLS = {"ip": "-V", "xtables-nft-multi": "iptables --version", "nft": "--version", "bwrap": "--version"}


def versions() -> dict[str, str]:
    found = {name: version(name) for name in ("netfault-arena", "mininet", "networkx", "topohub")}
    found |= {"python": platform.python_version(), "kernel": platform.release()}
    for tool, words in _TOOLS.items():
        with suppress(OSError):
            done = subprocess.run([tool, *words.split()], capture_output=True, text=True, env=ENVIRONMENT)
            found[tool] = done.stdout.strip()
    return found


def check_creatable(path: Path, folder: Path) -> None:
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


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # some shared folders cannot
        os.fsync(descriptor)
    os.close(descriptor)


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Whole or not at all."""
    partial = path.with_name(f".{path.name:.200}.{os.getpid()}.partial")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(path.parent)


def check_new_file(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; choose another --out")
    check_creatable(path, path.absolute().parent)


def write_new_file(path: Path, chunks: Iterable[bytes]) -> None:
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    try:
        replace_file(path, chunks)
    except BaseException:
        path.unlink()
        raise


def task_lines(tasks: Iterable[Task]) -> Iterator[bytes]:
    return (f"{task.to_json()}\n".encode() for task in tasks)


def as_json(content: Mapping[str, object]) -> list[bytes]:
    return [f"{json.dumps(content, indent=2)}\n".encode()]


def _append(path: Path, descriptor: int, data: bytes) -> None:
    with _writing(path):
        size = os.fstat(descriptor).st_size
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
            os.fsync(descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(descriptor, size)  # or the next line would continue this one
            raise


def new_folder(parent: str) -> Path:
    return Path(parent, f"{datetime.now():%Y-%m-%d-%H%M%S}-{secrets.token_hex(2)}")


class RunFolder:
    """Checked when made, and created by `begin`, so that a run which cannot start leaves nothing behind.

    Its writer holds a lock on episodes.jsonl until `close`. run.json comes last: without it, nothing began.
    """

    def __init__(self, path: Path | None, resume: bool = False) -> None:
        self.path = path or new_folder("runs")
        self._episodes: int | None = None
        self._header: dict[str, object] = {}
        self._turn = threading.Lock()
        check_creatable(self.path, self.path.absolute())
        taken = [name for name in _FILES if os.path.lexists(self.path / name)]
        if resume and EPISODES in taken:
            self._lock(0)
            if HEADER in taken or (self.path / EPISODES).stat().st_size == 0:
                return
            self.close()
        if taken and resume:
            raise InputError(
                f"{self.path} cannot be resumed: it has no {EPISODES if HEADER in taken else HEADER}"
            )
        if taken:
            raise InputError(f"{self.path} holds another run's {taken[0]}; choose another --out")

    @property
    def has_begun(self) -> bool:
        return (self.path / HEADER).exists()

    def _lock(self, flags: int) -> None:
        with _writing(self.path / EPISODES):
            self.path.mkdir(parents=True, exist_ok=True)
            self._episodes = os.open(self.path / EPISODES, os.O_RDWR | os.O_APPEND | flags, 0o666)
            try:
                # Unlike lockf's, this lock survives the reading of the file; the kernel frees it on death.
                fcntl.flock(self._episodes, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise InputError(f"another process is writing {self.path}") from None

    def begin(self, about: Mapping[str, object], tasks: Iterable[Task] = ()) -> None:
        """`about` has at least what `arena.store.reader.Header` requires beyond the versions."""
        if self._episodes is None:
            self._lock(os.O_CREAT | os.O_EXCL)
        replace_file(self.path / TASKS, task_lines(tasks))
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self._header = {"format": FORMAT, "id": secrets.token_hex(8), "started": started}
        self.amend({"revision": REVISION, "scorer": SCORER, "versions": versions(), **about})

    def amend(self, about: Mapping[str, object]) -> None:
        """For what must stay off the disk while it could help the agent, such as the seed."""
        self._header |= about
        replace_file(self.path / HEADER, as_json(self._header))

    def add_task(self, task: Task) -> None:
        """For a task that `begin` did not have. It goes before its first record."""
        self.add_lines(TASKS, b"".join(task_lines([task])))

    def add_lines(self, name: str, lines: bytes) -> None:
        with self._turn, _writing(self.path / name), (self.path / name).open("ab") as file:
            _append(self.path / name, file.fileno(), lines)

    def append(self, record: EpisodeRecord) -> None:
        assert self._episodes is not None
        with self._turn:
            _append(self.path / EPISODES, self._episodes, f"{record.model_dump_json()}\n".encode())

    def mend(self, torn_at: int | None) -> None:
        """Set a torn last line aside, and see that the next record starts a line."""
        assert self._episodes is not None
        size = os.fstat(self._episodes).st_size
        if torn_at is not None:
            with _writing(self.path / "torn.txt"), (self.path / "torn.txt").open("ab") as file:
                file.write(os.pread(self._episodes, size - torn_at, torn_at) + b"\n")
            os.ftruncate(self._episodes, size := torn_at)
        if size and os.pread(self._episodes, 1, size - 1) != b"\n":
            _append(self.path / EPISODES, self._episodes, b"\n")
        for leftover in self.path.glob(".*.partial"):
            leftover.unlink()

    def close(self) -> None:
        if self._episodes is not None:
            os.close(self._episodes)
            self._episodes = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
