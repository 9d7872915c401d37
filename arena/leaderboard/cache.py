"""What this machine's replays found, so that no episode is played twice. Only the maintainer writes here."""

import hashlib
import os
import threading
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from arena.audit.replay import Actions
from arena.scoring.record import EpisodeRecord
from arena.store import writer
from arena.store.digests import code_digest, digest_of
from arena.task import Task


def usual_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "netfault-arena", "replays")


def _replayer() -> str:
    """A digest of all that a replay here depends on: the arena's code, the kernel and the tools."""
    versions = {name: found for name, found in writer.versions().items() if name != "commit"}
    return digest_of((versions, code_digest()))


class ReplayCache:
    """It holds the replay's own record, and no judgement of a submission: that is made anew each time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / _replayer()
        self._writing = threading.Lock()  # two episodes can have the same actions

    def get(self, key: str) -> EpisodeRecord | None:
        with suppress(OSError, ValidationError):
            return EpisodeRecord.model_validate_json((self._folder / f"{key}.json").read_bytes())
        return None

    def put(self, key: str, record: EpisodeRecord) -> None:
        text = record.model_dump_json(exclude={"steps": {"__all__": {"output"}}})
        with self._writing:
            writer.replace_file(self._folder / f"{key}.json", [text.encode()])


def key_of(task: Task, record: EpisodeRecord) -> str:
    return hashlib.sha256(task.to_json().encode() + to_json(Actions.of(record))).hexdigest()
