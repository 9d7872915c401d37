"""Guesses what the next resets will ask for. A wrong guess costs time, and changes no episode."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

_NUMBERED = re.compile(r"(.{0,180}?)([0-9]{1,18})")
_PATIENCE = 3  # wrong guesses in a row, after which none is acted on until one is right


class Request(NamedTuple):
    seed: str
    task: int


def _after(before: Request | None, last: Request) -> Request | None:
    """The same stride again, in the task's number or in the number with which the seed ends."""
    if not before or before.seed == last.seed:
        # A step back starts a new pass, and says nothing of the stride.
        return last._replace(task=last.task + (max(last.task - before.task, 1) if before else 1))
    old, new = _NUMBERED.fullmatch(before.seed), _NUMBERED.fullmatch(last.seed)
    if before.task == last.task and old and new and old[1] == new[1] and int(new[2]) > int(old[2]):
        return last._replace(seed=f"{new[1]}{2 * int(new[2]) - int(old[2]):0{len(new[2])}}")
    return None


class Forecast:
    """Trainers walk through tasks or seeds at a steady stride, and ask for each once or for a whole group."""

    def __init__(self) -> None:
        self._announced = deque[Request]()
        self._before: Request | None = None  # the one that differs from the last
        self._last: Request | None = None
        self._times, self._usual_times = 0, 1  # in a row: for the last, and for the one before it
        self._misses = 0

    def announce(self, requests: Iterable[Request]) -> None:
        self._announced = deque(requests)

    def note(self, request: Request) -> None:
        if request in self._announced and (request != self._last or request == self._announced[0]):
            while self._announced.popleft() != request:
                pass
        elif request != self._last:
            self._announced.clear()
        if request == self._last:
            self._times += 1
            return
        if self._last:
            self._misses = 0 if [request] == self._guesses(1) else self._misses + 1
            self._usual_times = self._times
        self._before, self._last, self._times = self._last, request, 1

    def _guesses(self, count: int) -> list[Request]:
        walk = [self._before, self._last]
        while (last := walk[-1]) and len(walk) < count + 2:
            walk.append(_after(walk[-2], last) or _after(None, last))
        return [request for request in walk[2:] if request]

    def coming(self, count: int) -> list[Request]:
        """What the very next reset will ask for, and the tasks after that: at most `count` new ones."""
        is_repeated = self._times != self._usual_times
        again = [self._last] if self._last and is_repeated else []
        if self._announced:
            return [*again, *islice(self._announced, count)]
        return [*again, *(self._guesses(count) if self._misses < _PATIENCE else ())]
