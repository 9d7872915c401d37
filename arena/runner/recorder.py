"""Writes the run folder, for every interface."""

import fcntl
import json
import os
import secrets
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arena.errors import InputError
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdicts import SCORER
from arena.settings import EpisodeSettings
from arena.store.reader import DEBATES, EPISODES, FORMAT, HEADER, TASKS, StoredAgent
from arena.store.writer import (
    PLOT,
    append_whole,
    as_json,
    check_creatable,
    new_folder,
    replace_file,
    task_lines,
    versions,
    writing,
)
from arena.task import REVISION, Task

if TYPE_CHECKING:
    from arena.scoring.statistics.summary import Summary

_FILES = (HEADER, TASKS, EPISODES, DEBATES, "summary.json", PLOT, "report.html")


class Recorder(AbstractContextManager["Recorder"]):
    """Checked when made, and created by `begin`, so that a run which cannot start leaves nothing behind.

    Its writer holds a lock on episodes.jsonl until `close`. run.json comes last: without it, nothing began.
    """

    def __init__(self, path: Path | None, resume: bool = False, absolute: bool = False) -> None:
        """`absolute` is for a caller that may change its directory, as a program that trains does."""
        self.path = path or new_folder("runs")
        self._episodes: int | None = None
        self.header: dict[str, Any] = {}
        self.scored: Counter[str] = Counter()  # for each task on disk, its episodes that were not invalid
        self._turn = threading.RLock()
        check_creatable(self.path, self.path.absolute())
        taken = [name for name in _FILES if os.path.lexists(self.path / name)]
        self.has_begun = HEADER in taken
        if resume and EPISODES in taken:
            self.path = self.path.absolute() if absolute else self.path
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
        self.path = self.path.absolute() if absolute else self.path

    def _lock(self, flags: int) -> None:
        with writing(self.path / EPISODES):
            self.path.mkdir(parents=True, exist_ok=True)
            self._episodes = os.open(self.path / EPISODES, os.O_RDWR | os.O_APPEND | flags, 0o666)
            try:
                # Unlike lockf's, this lock survives the reading of the file; the kernel frees it on death.
                fcntl.flock(self._episodes, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise InputError(f"another process is writing {self.path}") from None

    def begin(
        self,
        agents: Iterable[StoredAgent],
        settings: EpisodeSettings | None,
        planned: int,
        tasks: Sequence[Task] = (),
        **about: object,
    ) -> None:
        """`about` adds to run.json. Leave out `tasks` and the seed if an agent could read the folder."""
        if self._episodes is None:
            self._lock(os.O_CREAT | os.O_EXCL)
        replace_file(self.path / TASKS, task_lines(tasks))
        self.scored = Counter({task.id: 0 for task in tasks})
        self.header = {
            "format": FORMAT,
            "id": secrets.token_hex(8),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "revision": REVISION,
            "scorer": SCORER,
            "versions": versions(),
            "seed": None,
            "tasks": planned,
            "agents": [agent.model_dump() for agent in agents],
            "settings": settings.model_dump() if settings else {},
        }
        self.amend(about)
        self.has_begun = True

    def amend(self, about: Mapping[str, object]) -> None:
        """For what must stay off the disk while it could help the agent, such as the seed."""
        self.header |= about
        replace_file(self.path / HEADER, as_json(self.header))

    def write(self, task: Task, attempts: Iterable[EpisodeRecord], repeat: int | None = None) -> None:
        """The task, unless it is there, and then the records. Without `repeat`, it counts them itself."""
        assert self._episodes is not None
        with self._turn:
            if task.id not in self.scored:
                if len(self.scored) >= self.header["tasks"]:  # the caller could not plan
                    self.amend({"tasks": len(self.scored) + 1})
                self.add_lines(TASKS, b"".join(task_lines([task])))
                self.scored[task.id] = 0
            for record in attempts:
                numbered = record.model_copy(
                    update={"repeat": self.scored[task.id] if repeat is None else repeat}
                )
                append_whole(self.path / EPISODES, self._episodes, f"{numbered.model_dump_json()}\n".encode())
                self.scored[task.id] += record.outcome != "invalid"

    def add_lines(self, name: str, lines: bytes) -> None:
        with self._turn, writing(self.path / name), (self.path / name).open("ab") as file:
            append_whole(self.path / name, file.fileno(), lines)

    def resume(self, tasks: Iterable[Task], torn_at: int | None) -> None:
        """Takes up a run that has begun. A torn last line is set aside, and the next record starts a line."""
        assert self._episodes is not None
        self.header = json.loads((self.path / HEADER).read_bytes())
        self.scored = Counter({task.id: 0 for task in tasks})
        size = os.fstat(self._episodes).st_size
        if torn_at is not None:
            with writing(self.path / "torn.txt"), (self.path / "torn.txt").open("ab") as file:
                file.write(os.pread(self._episodes, size - torn_at, torn_at) + b"\n")
            os.ftruncate(self._episodes, size := torn_at)
        if size and os.pread(self._episodes, 1, size - 1) != b"\n":
            append_whole(self.path / EPISODES, self._episodes, b"\n")
        for leftover in self.path.glob(".*.partial"):
            leftover.unlink()

    def conclude(self) -> "Summary":
        """Adds the summary, the plot and the report. It is slow, so `amend` goes first."""
        from arena.report.publish import conclude

        return conclude(self.path)

    def close(self) -> None:
        if self._episodes is not None:
            os.close(self._episodes)
            self._episodes = None

    def __exit__(self, *exception: object) -> None:
        self.close()
