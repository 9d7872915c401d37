"""Where tasks come from. Each is gated only when it is asked for, so that nobody need wait for them all."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arena.errors import InputError
from arena.generation import task_file
from arena.generation.draw import Draw, fresh_seed
from arena.runner.settings import RunSettings
from arena.settings import DrawSettings, largest_limit
from arena.task import Task


class Gated(NamedTuple):
    task: Task | None  # None if it is left out
    reason: str | None = None  # for that
    replaced: Mapping[str, int] = {}  # how many draws before it the gates rejected, for each reason
    query: Any = None  # NetArena's form of it, if it has one


class TaskSource(ABC):
    """Making one checks the options, and builds no network."""

    def __init__(self, count: int, origin: dict[str, object], remarks: Sequence[str] = ()) -> None:
        self.count, self._origin, self.remarks = count, origin, remarks
        self.max_steps: int | None = None  # the largest that its tasks have, if any has its own
        self.left_out: dict[int, str] = {}
        self.replaced: Counter[str] = Counter()
        self._noting = threading.Lock()

    @abstractmethod
    def gate(self, index: int) -> Gated:
        """It changes nothing here, so any thread may ask, and as often as it likes."""

    def note(self, index: int, gated: Gated) -> Gated:
        """Counts what `gate` gave, here or on a cluster, toward `planned` and `origin`."""
        with self._noting:
            self.replaced.update(gated.replaced)
            if gated.task is None:
                self.left_out[index] = str(gated.reason)
        return gated

    def take(self, index: int) -> Gated:
        return self.note(index, self.gate(index))

    @property
    def planned(self) -> int:
        return self.count - len(self.left_out)

    @property
    def origin(self) -> dict[str, object]:
        """For run.json. It has the seed, which gives the tasks away."""
        return self._origin | {"replaced": dict(self.replaced.most_common())}

    def check(self) -> None:
        """Raises if every task was left out."""
        if not self.planned:
            raise InputError(f"no task in {self._origin.get('task_file')} can be used")


class DrawnTasks(TaskSource):
    """Without a seed, it has a fresh one. An index may pass `count`."""

    def __init__(self, seed: str | None, count: int, settings: DrawSettings) -> None:
        self.draw = Draw(fresh_seed() if seed is None else seed, count, settings)
        super().__init__(count, self.draw.origin, self.draw.remarks)
        self.max_steps = largest_limit(suite.max_steps for suite in self.draw.suites)

    def gate(self, index: int) -> Gated:
        task, replaced = self.draw.task(index)
        return Gated(task, replaced=replaced)


def gated(named: task_file.NamedTask) -> Gated:
    (checked,) = task_file.check([named], 1)
    return Gated(None if checked.left_out else checked.task, checked.left_out)


class StoredTasks(TaskSource):
    """Those of a task file, or the `first` of them. One that fails its gates is left out."""

    def __init__(self, path: Path, first: int | None = None) -> None:
        self.named = task_file.read_entries(path)[:first]
        remarks = [line for each in self.named for line in each.remarks]
        super().__init__(len(self.named), {"seed": None, "task_file": str(path)}, remarks)
        self.max_steps = largest_limit(each.task.max_steps for each in self.named)

    def gate(self, index: int) -> Gated:
        return gated(self.named[index])

    def remarks_on(self, index: int, gated: Gated) -> list[str]:
        name, written, _ = self.named[index]
        return task_file.Checked(name, gated.task or written, gated.reason).remarks

    @property
    def origin(self) -> dict[str, object]:
        return self._origin | {"left_out": {self.named[at].name: why for at, why in self.left_out.items()}}


def source_of(settings: RunSettings, default_count: int) -> DrawnTasks | StoredTasks:
    if settings.task_file:
        return StoredTasks(settings.task_file, settings.tasks)
    return DrawnTasks(settings.seed, settings.tasks or default_count, settings.draw)
