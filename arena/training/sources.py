"""Where an environment's tasks come from: a list, or draws that all environments of the process share."""

import json
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from weakref import WeakValueDictionary

from arena.errors import InputError
from arena.generation.draw import Draw, fresh_seed
from arena.generation.task_file import load_tasks
from arena.settings import DrawSettings, largest_limit
from arena.task import Task
from arena.training.background import Work
from arena.training.forecast import Request

Place = str | os.PathLike[str]

_KEPT = 128  # tasks that no environment is about to play


class _Draws:
    def __init__(self) -> None:
        self._in_use = WeakValueDictionary[tuple[str, Request], Work[Task]]()
        self._latest = OrderedDict[Work[Task], None]()
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def shared(self, key: tuple[str, Request], new: Work[Task]) -> Work[Task]:
        """`new`, unless there is one for that key already."""
        with self._lock:
            work = self._in_use.setdefault(key, new)
            self._latest[work] = None
            self._latest.move_to_end(work)
            if len(self._latest) > _KEPT:
                self._latest.popitem(last=False)
            return work


_draws = _Draws()
os.register_at_fork(after_in_child=_draws.renew_lock)


def _drawn(draw: Draw, index: int) -> Task:
    return draw.task(index)[0]


class Fresh:
    """Making one checks the options and the machine."""

    def __init__(self, settings: DrawSettings) -> None:
        self.settings, self._draw = settings, Draw(fresh_seed(), 1, settings)
        self.remarks = self._draw.remarks
        self.max_steps = largest_limit(suite.max_steps for suite in self._draw.suites)
        # It has the digests of the files that were read, which may have changed under one name.
        self._origin = json.dumps(self._draw.origin | {"seed": None})

    def task(self, request: Request) -> Work[Task]:
        new = Work(partial(_drawn, self._draw.seeded(request.seed), request.task))
        return _draws.shared((self._origin, request), new)


def listed(tasks: Sequence[Task] | Place) -> list[Task]:
    found = load_tasks(tasks) if isinstance(tasks, str | os.PathLike) else tasks
    if not isinstance(found, Sequence) or not all(isinstance(t, Task) and t.is_gated for t in found):
        raise InputError("tasks must be a task file, or a list from generate() or load_tasks()")
    if not found:
        raise InputError("tasks holds no task that can be used")
    return list(found)
