"""An attempt that the arena spoils is made again. No interface has a rule of its own for how often."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from arena.episode import Episode, make_record
from arena.errors import ArenaError
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Task

Attempt = TypeVar("Attempt")

_ATTEMPTS = 3


def start(task: Task, agent: str, settings: EpisodeSettings) -> Episode | EpisodeRecord:
    """A new episode, or the record of an invalid attempt if its network could not be built."""
    try:
        return Episode(task, agent=agent, settings=settings)
    except ArenaError as error:
        return make_record(task, agent, settings, [], "arena_error", error=str(error))


def _is_invalid(attempt: object) -> bool:
    return isinstance(attempt, EpisodeRecord) and attempt.outcome == "invalid"


def deserves_another(made: Sequence[object], is_spoilt: Callable[[Any], bool] = _is_invalid) -> bool:
    return is_spoilt(made[-1]) and len(made) < _ATTEMPTS


def retried(once: Callable[[], Attempt], is_spoilt: Callable[[Attempt], bool] = _is_invalid) -> list[Attempt]:
    """What each call of `once` gave. The last is the one that counts."""
    made = [once()]
    while deserves_another(made, is_spoilt):
        made.append(once())
    return made
