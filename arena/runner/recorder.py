"""The run folder of one agent that calls the arena, where a task is written only after its episode."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from arena.runner.agent_specs import check_name
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.store.writer import RunFolder
from arena.task import Task


class Recorder:
    """Making one checks the name and the place. Nothing is on disk before `begin`."""

    def __init__(self, path: Path | None, agent: str, interface: str, settings: EpisodeSettings) -> None:
        self._about = {
            "agents": [{"name": check_name(agent), "spec": interface}],
            "settings": settings.model_dump(),
        }
        self._folder = RunFolder(path)
        self.path = self._folder.path.absolute()
        self._folder.path = self.path  # a program that trains may change its directory
        self.has_begun = False
        self.scored: Counter[str] = Counter()  # for each task written, its episodes that were not invalid

    def begin(self, planned: int) -> None:
        if not self.has_begun:
            self._folder.begin({"seed": None, "tasks": planned, **self._about})
            self.has_begun = True

    def amend(self, about: Mapping[str, object]) -> None:
        self._folder.amend(about)

    def write(self, task: Task, attempts: Sequence[EpisodeRecord]) -> None:
        if task.id not in self.scored:
            self._folder.add_task(task)
        for record in attempts:
            self._folder.append(record.model_copy(update={"repeat": self.scored[task.id]}))
            self.scored[task.id] += record.outcome != "invalid"

    def close(self, about: Mapping[str, object]) -> None:
        """`about` goes first, since the summary is slow and a client may kill the process meanwhile."""
        with self._folder:
            if self.has_begun:
                self.amend(about)
            if self.scored:
                from arena.report.publish import conclude

                conclude(self.path)
