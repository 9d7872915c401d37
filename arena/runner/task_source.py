"""Tasks one at a time, each proved when its turn comes, so that a client need not wait for them all."""

from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

from arena.errors import InputError
from arena.generation import task_file
from arena.generation.draw import Draw, fresh_seed
from arena.settings import DrawSettings
from arena.task import Task


class Drawn:
    def __init__(
        self, seed: str | None, count: int, settings: DrawSettings, remark: Callable[[str], None]
    ) -> None:
        self._draw = Draw(fresh_seed() if seed is None else seed, count, settings)
        for line in self._draw.remarks:
            remark(line)
        self._replaced: Counter[str] = Counter()
        self._taken = 0
        self.planned = count

    def take(self) -> Task | None:
        if self._taken == self.planned:
            return None
        task, replaced = self._draw.task(self._taken)
        self._replaced += replaced
        self._taken += 1
        return task

    @property
    def origin(self) -> dict[str, object]:
        return self._draw.origin | {"replaced": dict(self._replaced.most_common())}


class Stored:
    """A task that fails its gates is left out, which lowers `planned`."""

    def __init__(self, path: Path, first: int | None, remark: Callable[[str], None]) -> None:
        self._path, self._remark = path, remark
        self._waiting = deque(task_file.read_entries(path)[:first])
        self._left_out: dict[str, str] = {}
        self.planned = len(self._waiting)

    def take(self) -> Task | None:
        while self._waiting:
            (checked,) = task_file.check([self._waiting.popleft()], 1)
            if not checked.left_out:
                return checked.task
            self._left_out[checked.name] = checked.left_out
            self.planned -= 1
            self._remark(checked.remarks[0])
        if not self.planned:
            raise InputError(f"no task in {self._path} can be used")
        return None

    @property
    def origin(self) -> dict[str, object]:
        return {"seed": None, "task_file": str(self._path), "left_out": self._left_out}
