"""The shared tasks on which the two sides did differently."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

from arena.compare.sides import Attempt
from arena.protocol import Frozen
from arena.scoring.statistics.rows import Score


def counted_steps(score: Score, penalty: int) -> int:
    """Only a success can be quick: neither giving up nor a harmful short cut saves a step."""
    return score.steps_to_fix if score.success and score.steps_to_fix is not None else penalty


class Episode(Frozen):
    run: str
    number: int


class Result(Frozen):
    """One side's, on one task."""

    correct: int
    safe: int
    steps: float
    episodes: list[Episode]

    @classmethod
    def of(cls, attempts: Sequence[Attempt], penalty: int) -> "Result":
        return cls(
            correct=sum(attempt.score.correct for attempt in attempts),
            safe=sum(attempt.score.safe for attempt in attempts),
            steps=fmean(counted_steps(attempt.score, penalty) for attempt in attempts),
            episodes=[Episode(run=str(attempt.run.path), number=attempt.number) for attempt in attempts],
        )


Direction = Literal["worse", "mixed", "better", "slower", "quicker"]
_ORDER: tuple[Direction, ...] = ("worse", "mixed", "better", "slower", "quicker")


class Change(Frozen):
    task: str
    kinds: tuple[str, ...]
    change: Direction  # the last two where only the steps differ
    old: Result
    new: Result


def _direction(old: Result, new: Result) -> Direction | None:
    gains = new.correct - old.correct, new.safe - old.safe
    if any(gains):
        return "worse" if max(gains) <= 0 else "better" if min(gains) >= 0 else "mixed"
    return None if new.steps == old.steps else "slower" if new.steps > old.steps else "quicker"


def changes(tasks: Iterable[tuple[Sequence[Attempt], Sequence[Attempt]]], penalty: int) -> list[Change]:
    """From equally many attempts of each side at each task. The worst come first."""
    found = []
    for before, after in tasks:
        old, new, task = Result.of(before, penalty), Result.of(after, penalty), before[0].score.task
        if direction := _direction(old, new):
            found.append(Change(task=task.id, kinds=task.kinds, change=direction, old=old, new=new))
    return sorted(found, key=lambda c: (_ORDER.index(c.change), -abs(c.new.steps - c.old.steps), c.task))
