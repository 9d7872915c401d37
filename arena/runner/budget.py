"""Keeps a run within `--max-cost`, and spends the money on whole episodes."""

import math
import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """If all episodes began at once, the limit would cut every one of them short.

    So an agent's first episode runs alone, and later ones start only as far as the money left would pay
    for as many of its dearest so far. They start in the order in which they asked, or a cheap agent would
    overtake a dear one, and a run that stops would have compared them on different tasks.
    """

    def __init__(self, limit: float | None = None, spent: float = 0.0) -> None:
        self._limit, self.spent = math.inf if limit is None else limit, spent
        self._changed = threading.Condition()
        self._running: Counter[str] = Counter()
        self._dearest: dict[str, float] = {}
        self._queue: deque[object] = deque()
        self.lost_count = False  # a reply's cost was unknown, so the limit can no longer be kept

    @property
    def exhausted(self) -> bool:
        return self.lost_count or self.spent >= self._limit

    @property
    def objection(self) -> str | None:
        """Why no more may be spent."""
        if self.lost_count:
            return "--max-cost cannot be kept, since a server did not report its usage"
        return "--max-cost was reached" if self.exhausted else None

    def charge(self, cost: float | None) -> None:
        with self._changed:
            self.spent += cost or 0
            self.lost_count |= cost is None and self._limit != math.inf
            self._changed.notify_all()

    def _has_room(self, agent: str) -> bool:
        if self._limit == math.inf or self.exhausted or not self._running.total():
            return True
        wanted = self._running + Counter([agent])
        return (
            self.spent + sum(n * self._dearest.get(name, math.inf) for name, n in wanted.items())
            <= self._limit
        )

    @contextmanager
    def turn(self, agent: str) -> Iterator[None]:
        """Waits until the episode can be afforded, or until nothing can."""
        with self._changed:
            self._queue.append(ticket := object())
            try:
                self._changed.wait_for(lambda: self._queue[0] is ticket and self._has_room(agent))
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
            self._running[agent] += 1
        try:
            yield
        finally:
            self.end_turn(agent)

    def try_turn(self, agent: str) -> bool:
        """For a caller that keeps its own queue and cannot wait. It must end a turn that it gets."""
        with self._changed:
            if has_room := self._has_room(agent):
                self._running[agent] += 1
            return has_room

    def end_turn(self, agent: str) -> None:
        with self._changed:
            self._running[agent] -= 1
            self._changed.notify_all()

    def learn(self, agent: str, episode_cost: float) -> None:
        with self._changed:
            self._dearest[agent] = max(episode_cost, self._dearest.get(agent, 0))
