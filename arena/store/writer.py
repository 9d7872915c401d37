"""Writes files so that a kill or a full disk at any moment loses nothing that was written before."""

import json
import os
import platform
import secrets
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from arena.errors import ArenaError, InputError
from arena.lab.sandbox.rootfs import ENVIRONMENT
from arena.store.commit import commit
from arena.task import Task

PLOT = "safety_vs_latency.png"
_TOOLS = {"ip": "-V", "xtables-nft-multi": "iptables --version", "nft": "--version", "bwrap": "--version"}


def versions() -> dict[str, str]:
    found = {name: version(name) for name in ("netfault-arena", "mininet", "networkx", "topohub")}
    found |= {"python": platform.python_version(), "kernel": platform.release()}
    if known := commit():
        found["commit"] = known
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
def writing(path: Path) -> Iterator[None]:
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
    with writing(path):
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
    with writing(path):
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


def append_whole(path: Path, descriptor: int, data: bytes) -> None:
    with writing(path):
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
