"""Where tasks come from. Each is gated only when it is asked for, so that nobody need wait for them all."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from arena.errors import ArenaError, InputError
from arena.generation import task_file
from arena.generation.draw import Draw, fresh_seed
from arena.lab import features
from arena.runner.settings import RunSettings
from arena.scoring.statistics.rows import Traits
from arena.sets.catalogue import PublicSet, public_set, set_of
from arena.settings import DrawSettings, largest_limit
from arena.store.digests import digest_of
from arena.task import REVISION, Task


class Gated(NamedTuple):
    task: Task | None  # None if it is left out
    reason: str | None = None  # for that
    replaced: Mapping[str, int] = {}  # how many draws before it the gates rejected, for each reason
    query: Any = None  # NetArena's form of it, if it has one


class TaskSource(ABC):
    """Making one checks the options, and builds no network."""

    def __init__(self, count: int, origin: dict[str, object], remarks: Sequence[str] = ()) -> None:
        self.count, self._origin, self.remarks = count, origin, remarks
        self.first = 0  # the index in the whole of this shard's first task
        self.max_steps: int | None = None  # the largest that its tasks have, if any has its own
        self.is_part = (
            False  # of a larger whole: a shard, or any number of a public set's tasks or its twin's
        )
        self.left_out: dict[int, str] = {}
        self.replaced: Counter[str] = Counter()
        self._noting = threading.Lock()

    @abstractmethod
    def gate(self, index: int) -> Gated:
        """It changes nothing here, so any thread may ask, and as often as it likes."""

    def _narrow(self, number: int, of: int, whole: object) -> None:
        """To a stretch, since every nth task of a mix could be of one suite.

        `whole` tells all the tasks from others, on any machine.
        """
        if of > self.count:
            raise InputError(f"{self.count} tasks make at most {self.count} shards, not {of}")
        self._origin["shard"] = {"number": number, "of": of, "tasks": self.count, "whole": digest_of(whole)}
        self.first = self.count * (number - 1) // of
        self.count = self.count * number // of - self.first
        self.is_part = True

    def step_limit(self, passed: Iterable[Task]) -> int | None:
        """For a run of the tasks that `passed` their gates. A part plays as its whole does."""
        return largest_limit([*(task.max_steps for task in passed), *[self.max_steps] * self.is_part])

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
            raise InputError(
                f"no task in {self._origin.get('task_file') or self._origin.get('set')} can be used"
            )


class DrawnTasks(TaskSource):
    """Without a seed, it has a fresh one. An index may pass `count`."""

    def __init__(self, seed: str | None, count: int, settings: DrawSettings, **about: object) -> None:
        self.draw = Draw(fresh_seed() if seed is None else seed, count, settings)
        super().__init__(count, self.draw.origin | about, self.draw.remarks)
        self.max_steps = largest_limit(suite.max_steps for suite in self.draw.suites)

    def gate(self, index: int) -> Gated:
        task, replaced = self.draw.task(self.first + index)
        return Gated(task, replaced=replaced)

    def keep_shard(self, number: int, of: int) -> None:
        options = self.draw.settings.model_dump()
        files = [Path(name).name for name in (options.pop("topology") or "", *options.pop("kinds"))]
        if isinstance(file := self._origin.get("topology_file"), dict):
            files.append(file["sha256"])
        kinds = self._origin["kinds"]  # which a kernel's features can change
        self._narrow(number, of, (self.draw.seed, self.count, REVISION, options, files, kinds))


def gated(named: task_file.NamedTask) -> Gated:
    (checked,) = task_file.check([named], 1)
    return Gated(None if checked.left_out else checked.task, checked.left_out)


class StoredTasks(TaskSource):
    """Those of a task file or a public set. One that fails its gates is left out."""

    def __init__(self, named: Sequence[task_file.NamedTask], **origin: object) -> None:
        self.named = named
        remarks = [line for each in self.named for line in each.remarks]
        super().__init__(len(self.named), {"seed": None, **origin}, remarks)
        self.max_steps = largest_limit(each.task.max_steps for each in self.named)

    def gate(self, index: int) -> Gated:
        return gated(self.named[index])

    def keep_shard(self, number: int, of: int) -> None:
        self._narrow(number, of, [each.task.id for each in self.named])
        self.named = self.named[self.first : self.first + self.count]

    def remarks_on(self, index: int, gated: Gated) -> list[str]:
        name, written, *_ = self.named[index]
        return task_file.Checked(name, gated.task or written, gated.reason).remarks

    @property
    def origin(self) -> dict[str, object]:
        return self._origin | {"left_out": {self.named[at].name: why for at, why in self.left_out.items()}}


def from_file(path: Path, first: int | None = None) -> StoredTasks:
    def is_public(task: Task) -> bool:
        return bool(task.canary and set_of([Traits.of(task).digest]))

    named = [each._replace(is_frozen=is_public(each.task)) for each in task_file.read_entries(path)[:first]]
    return StoredTasks(named, task_file=str(path))


def _from_set(chosen: PublicSet, first: int | None) -> StoredTasks:
    # Or the tasks that need it would be left out, and the rest would pass for the set.
    if lacking := ", ".join(sorted(features.missing().intersection(chosen.manifest.needs))):
        raise ArenaError(f"{chosen.name} needs {lacking}, which this machine lacks; run `arena doctor`")
    tasks = islice(chosen.tasks(), first)
    named = [task_file.NamedTask(f"task {task.id}", task, is_frozen=True) for task in tasks]
    source = StoredTasks(named, set=chosen.name, canary=chosen.manifest.canary)
    source.max_steps, source.is_part = chosen.manifest.max_steps, True
    return source


def _twin_of(chosen: PublicSet, settings: RunSettings) -> DrawnTasks:
    if settings.seed == chosen.manifest.seed:
        raise InputError(f"{chosen.name} was drawn from that seed, so its twin needs another")
    source = DrawnTasks(
        settings.seed, settings.tasks or chosen.size, chosen.manifest.recipe, twin_of=chosen.name
    )
    source.is_part = True
    return source


def source_of(settings: RunSettings, default_count: int) -> DrawnTasks | StoredTasks:
    if settings.shard and settings.is_drawn and settings.seed is None:
        raise InputError("--shard needs the same tasks in every shard; add --seed, --task-file or --set")
    source: DrawnTasks | StoredTasks
    if settings.task_file:
        source = from_file(settings.task_file, settings.tasks)
    elif settings.set is not None:
        source = _from_set(public_set(settings.set), settings.tasks)
    elif settings.twin is not None:
        source = _twin_of(public_set(settings.twin), settings)
    else:
        source = DrawnTasks(settings.seed, settings.tasks or default_count, settings.draw)
    if settings.shard:
        source.keep_shard(*map(int, settings.shard.split("/")))
    return source
