"""The server's own folder. No path in a request leads out of it."""

import os
import secrets
from datetime import datetime
from pathlib import Path

from arena.errors import InputError
from arena.store.reader import EPISODES
from arena.store.writer import check_creatable


class ServerFolder:
    def __init__(self, path: Path) -> None:
        check_creatable(path, path.absolute())
        if os.path.lexists(path / EPISODES):
            raise InputError(f"{path} is the folder of one run; choose another --out")
        self.path = path.resolve()

    def locate(self, key: str, given: str) -> Path:
        """With every link resolved. A request cannot make a link, so the answer stays true."""
        if not given.isprintable() or any(len(part.encode()) > 200 for part in given.split("/")):
            raise InputError(f"{key} must be a printable path, of names within 200 bytes")
        found = Path(os.path.realpath(self.path / given))
        is_inside = not given.startswith(("/", "~")) and found.is_relative_to(self.path)
        # realpath gives up at a loop of links, and leaves the links that follow it as they are.
        if not is_inside or any(place.is_symlink() for place in (found, *found.parents)):
            raise InputError(f"{key} must be a relative path that stays inside the server's folder")
        return found

    def _check_writable(self, key: str, path: Path, folder: Path) -> None:
        inside = (place for place in (folder, *folder.parents) if place.is_relative_to(self.path))
        if any(os.path.lexists(place / EPISODES) for place in inside):
            raise InputError(f"{key} leads into the folder of a run; choose another")
        check_creatable(path, folder)

    def new_run(self, output_dir: str) -> Path:
        folder = self.locate("output_dir", output_dir)
        self._check_writable("output_dir", folder, folder)
        return folder / f"{datetime.now():%Y-%m-%d-%H%M%S}-{secrets.token_hex(4)}"

    def check_benchmark(self, path: Path) -> None:
        """Before it is written."""
        if path.suffix not in (".json", ".jsonl") or path.name == EPISODES or path.is_dir():
            raise InputError("benchmark_path must name a file of tasks, ending in .json or .jsonl")
        self._check_writable("benchmark_path", path, path.parent)

    def hide(self, text: str) -> str:
        """Where the folder is, is no business of a client's."""
        return text.replace(f"{self.path}/", "").replace(str(self.path), ".")
