"""Keeps the list of workers in run.json: who played, with which versions, and how many episodes."""

import json
from typing import Any

from arena.store.reader import HEADER
from arena.store.writer import RunFolder


class Credits:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._header = json.loads((folder.path / HEADER).read_bytes())
        self._earlier = self._header.get("workers", [])  # before a resume
        self._workers: dict[str, dict[str, Any]] = {}

    def add(self, worker: dict[str, Any]) -> None:
        """A new worker is on the disk before its first record is."""
        entry = self._workers.setdefault(json.dumps(worker), worker | {"episodes": 0})
        entry["episodes"] += 1
        if entry["episodes"] == 1:
            self.save()

    def save(self) -> None:
        if self._workers:
            self._folder.amend(self._header | {"workers": [*self._earlier, *self._workers.values()]})
