"""A lab's folder. No path and no link may leave it, and all that is read from it counts toward one limit."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from arena import jsonfile
from arena.errors import InputError
from arena.escape import visible_line
from arena.topologies.files.parsed import some
from arena.topologies.model.network import MAX_FILE_CHARACTERS, MAX_FILES
from arena.topologies.model.values import is_a_path, is_the_systems

MAX_BYTES, MAX_ENTRIES = 8 * 2**20, 5000
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.git.*|.*(~|\.swp)")
_CONFIGURES = ("/etc/frr/", "/etc/iptables/", "/etc/nftables", "/etc/network/")


def _can_be_a_name(path: Path) -> bool:
    try:
        name = os.fsencode(path)
    except UnicodeEncodeError:
        return False
    return b"\0" not in name and len(name) <= 2000 and max(map(len, name.split(b"/"))) <= 255


def _too_long(path: Path) -> InputError:
    return InputError(f"{path} must be text of at most {MAX_FILE_CHARACTERS} characters")


class Folder:
    def __init__(self, root: Path, bound: Path) -> None:
        """Paths start at `root`. `bound` is the same, or a folder above it that the user has named."""
        self.root, self._real = root, Path(os.path.realpath(bound))
        self.digest = hashlib.sha256()
        self._bytes = self._entries = 0
        self._left_out: dict[str, list[str]] = {}

    def find(self, relative: str | Path, where: str = "") -> Path:
        """It need not exist."""
        path = self.root / relative
        if not _can_be_a_name(path):
            raise InputError(f"{where or self.root}: {str(relative)!r:.80} cannot be the name of a file")
        if not Path(os.path.realpath(path)).is_relative_to(self._real):
            raise InputError(
                f"{where or self.root}: {relative!s:.200} leads out of the lab's folder; "
                "copy it in, or name a folder that holds both"
            )
        return path

    def _data(self, path: Path) -> bytes:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file")
        if self._bytes + (path.stat().st_size if path.exists() else 0) > MAX_BYTES:
            raise InputError(f"{path}: with it, the lab's files have over {MAX_BYTES // 2**20} MiB")
        data = jsonfile.read_bytes(path, MAX_BYTES)
        self._bytes += len(data)
        self.digest.update(hashlib.sha256(data).digest())
        return data

    def text(self, relative: str | Path, where: str = "") -> str:
        path = self.find(relative, where)
        return jsonfile.decoded(self._data(path), path)

    def short_text(self, relative: str | Path, where: str = "") -> str:
        """No longer than a machine's file can be."""
        path = self.find(relative, where)
        if path.is_file() and path.stat().st_size > 4 * MAX_FILE_CHARACTERS:
            raise _too_long(path)
        if len(text := self.text(relative, where)) > MAX_FILE_CHARACTERS or "\0" in text:
            raise _too_long(path)
        return text

    def has(self, relative: str) -> bool:
        return os.path.lexists(self.find(relative))

    def text_if_any(self, relative: str) -> str:
        return self.text(relative) if self.has(relative) else ""

    def _below(self, relative: Path, target: str, where: str) -> Iterator[tuple[Path, str]]:
        """Each file, with its place on the machine."""
        path = self.find(relative, where)
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise InputError(f"{self.root} has over {MAX_ENTRIES} files and folders for its machines")
        if not path.is_dir():
            yield relative, target
        elif target.count("/") > 12:
            raise InputError(f"{path} is nested too deep, or a link leads round in a circle")
        else:
            for name in sorted(os.listdir(path)):  # noqa: PTH208 (there may be millions)
                if not _LITTER.fullmatch(name):
                    yield from self._below(relative / name, f"{target}/{name}", where)

    def _leave_out(self, relative: Path, why: str) -> None:
        self._left_out.setdefault(why, []).append(visible_line(str(relative)))

    def copy(self, relative: str, target: str, files: dict[str, str], where: str = "") -> None:
        """Adds a file, or all below a folder, to a machine's `files` at the path `target`."""
        if not os.path.lexists(source := self.find(relative, where)):
            raise InputError(f"{where or self.root}: there is no {relative:.200} in the lab's folder")
        for file, place in self._below(Path(relative), target.rstrip("/"), where):
            place = re.sub(r"^/var/run/", "/run/", place)
            if is_the_systems(place) or not is_a_path(place):
                self._leave_out(file, "no machine can have a file at such a path")
                continue
            try:
                files[place] = self.short_text(file, where)
            except InputError:
                if place.startswith(_CONFIGURES) or place.endswith(".sh") or not (self.root / file).is_file():
                    raise
                self._leave_out(file, f"only text of up to {MAX_FILE_CHARACTERS} characters is copied")
            if len(files) > MAX_FILES - 10:  # the arena adds a few
                raise InputError(f"{source}: a machine may have at most {MAX_FILES - 10} files")

    @property
    def remarks(self) -> list[str]:
        told = ((why, some(list(dict.fromkeys(paths)))) for why, paths in self._left_out.items())
        return [f"left out {paths}, since {why}" for why, paths in told]
