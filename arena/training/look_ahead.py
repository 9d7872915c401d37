"""Gives an environment its tasks and episodes, and has the next ones made while it plays."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from arena.episode import Episode
from arena.errors import ArenaError
from arena.runner.attempts import retried, start
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Task
from arena.training.background import BACKGROUND, Work

Coming = Task | Work[Task]  # given, or to be drawn


def task_of(coming: Coming) -> Task:
    return coming if isinstance(coming, Task) else BACKGROUND.result(coming)


def _begun(coming: Coming, agent: str, settings: EpisodeSettings) -> Episode:
    return Episode(task_of(coming), agent=agent, settings=settings)


class _Waiting(NamedTuple):
    task: Coming
    settings: EpisodeSettings
    episode: Work[Episode]

    def is_for(self, task: Coming, settings: EpisodeSettings) -> bool:
        return self.task is task and self.settings == settings


class LookAhead:
    """Only the very next episode has its lab started, since a lab takes far more memory than a task."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._waiting: _Waiting | None = None
        BACKGROUND.watch(self)

    def prepare(self, tasks: Sequence[Coming], settings: EpisodeSettings) -> None:
        """For these, in their order. Whatever was being prepared for others is given up."""
        works: list[Work[Any]] = [task for task in tasks if isinstance(task, Work)]
        if not tasks:
            self._waiting = None
        elif not (self._waiting and self._waiting.is_for(tasks[0], settings)):
            episode = Work(
                partial(_begun, tasks[0], self._agent, settings),
                after=tasks[0] if isinstance(tasks[0], Work) else None,
                discard=lambda unused: unused.abort("stopped", "no reset asked for it"),
            )
            self._waiting = _Waiting(tasks[0], settings, episode)
        BACKGROUND.wish(self, [self._waiting.episode, *works] if self._waiting else [])

    def episode(self, task: Coming, settings: EpisodeSettings) -> Episode:
        """The one that waits, if it is the right one. Otherwise it is started now."""
        waiting, self._waiting = self._waiting, None
        if waiting and waiting.is_for(task, settings) and (ready := BACKGROUND.take(waiting.episode)):
            ready.restart_clock()
            return ready
        if waiting:
            BACKGROUND.forget(self, waiting.episode)
        *failed, last = retried(partial(start, task_of(task), self._agent, settings))
        for attempt in failed:
            assert isinstance(attempt, EpisodeRecord)
            warnings.warn(f"the arena failed, and tries again: {attempt.error}", stacklevel=3)
        if isinstance(last, EpisodeRecord):
            raise ArenaError(str(last.error))
        return last

    def close(self) -> None:
        self._waiting = None
        BACKGROUND.withdraw(self)
