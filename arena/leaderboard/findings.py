"""Sets each submitted episode against its replay on this machine."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from arena.audit import replay
from arena.errors import ArenaError
from arena.leaderboard.cache import ReplayCache, key_of
from arena.leaderboard.submissions import Submission
from arena.parallel import in_order
from arena.scoring.record import EpisodeRecord
from arena.scoring.statistics.rows import Score
from arena.scoring.verdicts import split
from arena.store.collection import Played
from arena.store.labels import Seat
from arena.task import Task


class Replaying(NamedTuple):
    cache: ReplayCache
    plays: bool = True  # what the cache lacks
    workers: int | None = None


class Finding(NamedTuple):
    """About one attempt."""

    seat: Seat
    number: int
    claimed: Score
    key: str = ""  # of its task and actions
    is_reference: bool = False
    replayed: Score | None = None
    difference: str | None = None  # fit to publish: it names no flow, machine or check
    may_be_slowness: bool = False
    detail: str | None = None  # for the maintainer: how it differs, or why it could not be replayed


def _is_reference(task: Task, record: EpisodeRecord) -> bool:
    """Whether it gave the task's stored solution word for word, and did not look at anything."""
    given = split(record)
    if len(given) != len(task.stages) or not any(stage.reference or stage.answer for stage in task.stages):
        return False
    return all(
        replay.commands(own) == list(stage.reference) and stage.answer in (own.answer, None)
        for own, stage in zip(given, task.stages, strict=True)
    )


def _difference(before: EpisodeRecord, now: EpisodeRecord) -> str:
    if before.outcome != now.outcome:
        return f"was submitted as {before.outcome} and replays as {now.outcome}"
    names = [name for name in replay.compared_verdicts(before) if getattr(before, name) != getattr(now, name)]
    return f"differs from its replay in {names[0] if names else 'a check'}"


def _second_play(task: Task, record: EpisodeRecord) -> EpisodeRecord | ArenaError:
    try:
        return replay.second_play(task, record)
    except Exception as error:  # a stranger wrote the task
        return ArenaError(f"{error!r:.200}")


def _examine(played: Played, task: Task, replaying: Replaying) -> Finding:
    record = played.record
    found = Finding((played.run, record.agent), played.number, played.score)
    if not played.score.counts:
        return found
    found = found._replace(key=key_of(task, record), is_reference=_is_reference(task, record))
    if not (now := replaying.cache.get(found.key)):
        if not replaying.plays:
            return found
        if isinstance(fresh := _second_play(task, record), ArenaError):
            return found._replace(detail=f"it could not be replayed: {fresh}")
        replaying.cache.put(found.key, now := fresh)
    # A replay asks no model, so what the episode cost can only be taken on trust.
    found = found._replace(replayed=Score.of(now, played.score.task)._replace(usage=played.score.usage))
    if detail := replay.disagreement(record, now):
        slow = replay.may_be_slowness(record, now)
        return found._replace(difference=_difference(record, now), may_be_slowness=slow, detail=detail)
    return found


def examine(submission: Submission, replaying: Replaying, tick: Callable[[], None]) -> Sequence[Finding]:
    """`tick` is called for each attempt."""
    waiting, turn = submission.episodes(), threading.Lock()

    def examine_the_next(_: int) -> Finding:
        with turn:  # read as they are needed, since a long run does not fit in memory
            played = next(waiting)
        return _examine(played, played.task, replaying)

    found = in_order(examine_the_next, range(submission.attempts), replaying.workers, tick)
    return sorted(found, key=lambda each: (each.seat[0].path, each.number))
