"""The times, inode numbers and order of a node's files."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.sandbox.rootfs import NODE_FOLDERS

_INODE_STEP = 16
_HELD_OPEN = ("ipv4/icmp_echo_ignore_all", "ipv4/route/flush")  # by the lab, so the kernel cannot forget them


class Entry(NamedTuple):
    mode: int
    content: bytes | Path | None  # a file's, a link's, or none for a folder


Contents = dict[Path, Entry]  # by their paths below the home, each folder before what is in it


def _below(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield path
        if path.is_dir() and not path.is_symlink():
            yield from _below(path)


def _entries(home: Path, folders: Iterable[str]) -> Contents:
    found: Contents = {}
    for path in (path for name in folders for path in _below(home / name)):
        if path.is_symlink():
            found[path.relative_to(home)] = Entry(0, path.readlink())
        elif path.is_dir() or path.is_file():
            found[path.relative_to(home)] = Entry(
                path.stat().st_mode, path.read_bytes() if path.is_file() else None
            )
    return found


def _write(path: Path, entry: Entry) -> None:
    if isinstance(entry.content, Path):
        path.symlink_to(entry.content)
        return
    if entry.content is None:
        path.mkdir()
    else:
        path.write_bytes(entry.content)
    path.chmod(entry.mode)


def _empty(folder: Path) -> None:
    """It stays, since a jail may have it mounted."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def read(home: Path) -> Contents:
    return _entries(home, NODE_FOLDERS)


def restore(home: Path, contents: Contents) -> None:
    for name in NODE_FOLDERS:
        _empty(home / name)
    for path, entry in contents.items():
        _write(home / path, entry)


def _spend_an_inode(home: Path) -> int:
    descriptor = os.open(home, linux.O_TMPFILE | os.O_WRONLY)
    try:
        return os.fstat(descriptor).st_ino
    finally:
        os.close(descriptor)


def _open_files() -> set[tuple[int, int]]:
    """Of all the lab's processes, by device and inode."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    found.add(((about := link.stat()).st_dev, about.st_ino))
    return found


def _write_anew(home: Path, planned: Collection[str], in_use: Collection[tuple[int, int]]) -> None:
    """All of /etc, but what a daemon has open and the folders that a removed file has left empty."""
    contents, aside = _entries(home, ["etc"]), {}
    needed = {Path(path.lstrip("/")) for path in planned}
    needed |= {path for path, entry in contents.items() if entry.content is not None}
    needed |= {folder for path in needed for folder in path.parents}
    for number, path in enumerate(contents):
        if (
            contents[path].content is not None
            and ((about := (home / path).lstat()).st_dev, about.st_ino) in in_use
        ):
            aside[path] = (home / path).rename(home / f"aside-{number}")
    _empty(home / "etc")
    for path, entry in contents.items():
        if path in aside:
            aside[path].rename(home / path)
        elif path in needed:
            _write(home / path, entry)


def level(homes: Mapping[Path, Collection[str]]) -> None:
    """Each comes with the paths of its planned files. Only where no agent has been."""
    if not homes:
        return
    spent, in_use = {home: _spend_an_inode(home) for home in homes}, _open_files()
    common = -(-max(spent.values()) // _INODE_STEP) * _INODE_STEP
    for home, planned in homes.items():
        for _ in range(min(common - spent[home], 1000)):  # before Linux 5.9 all homes share one counter
            _spend_an_inode(home)
        _write_anew(home, planned, in_use)
        for folder in (home / name for name in (*NODE_FOLDERS, "control")):
            for path in (*_below(folder), folder):
                with suppress(FileNotFoundError):  # a daemon's own, which it has just removed
                    os.utime(path, follow_symlinks=False)


def forget_sysctls(namespaces: Iterable[Namespace]) -> None:
    """A file in /proc gets its time and its inode when it is first looked at, and then keeps them."""
    for namespace in namespaces:
        with namespace.entered():
            for path in _HELD_OPEN:
                os.utime(f"/proc/sys/net/{path}")
    linux.remount_proc()
