"""Keeps a run within `--max-cost`, and spends the money on whole episodes."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """If all episodes began at once, the limit would cut every one of them short.

    So an agent's first episode runs alone, and later ones start only as far as the money left would pay
    for as many of its dearest so far.
    """

    def __init__(self, limit: float | None = None, spent: float = 0.0) -> None:
        self._limit, self.spent = math.inf if limit is None else limit, spent
        self._changed = threading.Condition()
        self._running: Counter[str] = Counter()
        self._dearest: dict[str, float] = {}

    @property
    def exhausted(self) -> bool:
        return self.spent >= self._limit

    def charge(self, cost: float) -> None:
        with self._changed:
            self.spent += cost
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
            self._changed.wait_for(lambda: self._has_room(agent))
            self._running[agent] += 1
        try:
            yield
        finally:
            with self._changed:
                self._running[agent] -= 1
                self._changed.notify_all()

    def learn(self, agent: str, episode_cost: float) -> None:
        with self._changed:
            self._dearest[agent] = max(episode_cost, self._dearest.get(agent, 0))
