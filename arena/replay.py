"""Plays recorded actions again on fresh networks, to see whether the verdicts stand."""

import threading
from collections.abc import Iterator
from typing import Literal, NamedTuple

from arena.collection import Collection, Played
from arena.episode import Episode
from arena.errors import ArenaError
from arena.parallel import as_completed
from arena.protocol import Command
from arena.scoring.record import EpisodeRecord, Verdict
from arena.task import Task

_ATTEMPTS = 3


class Finding(NamedTuple):
    episode: int
    agent: str
    task_id: str
    status: Literal["agrees", "differs", "failed"]
    detail: str | None
    timed_out: list[
        int
    ]  # steps that hit the time limit either time, whose effect depends on the machine's speed


def play_again(task: Task, record: EpisodeRecord) -> EpisodeRecord:
    with Episode(task, agent=record.agent, settings=record.settings) as episode:
        for step in record.steps:
            if not episode.record:
                episode.step({} if step.refused else Command(step.machine, step.command))
        if record.ending in ("agent_error", "unreachable", "stopped", "arena_error"):
            return episode._abort(record.ending, record.error or "")
        return episode.finish(record.claim, record.answer)


def _parting(before: EpisodeRecord, now: EpisodeRecord) -> int:
    """The first step whose evidence is not the same, or 0."""
    for number, (old, new) in enumerate(zip(before.steps, now.steps, strict=False), start=1):
        if not (old.broke.same_as(new.broke) and old.mended.same_as(new.mended)):
            return number
    return 0


def disagreement(before: EpisodeRecord, now: EpisodeRecord) -> str | None:
    """Of verdicts alone, with the step at which the evidence first parted."""
    changes = [
        "the harm is not the same"
        if name == "harms"
        else f"{name} was {getattr(before, name)}, now {getattr(now, name)}"
        for name in Verdict.model_fields
        if getattr(before, name) != getattr(now, name)
    ]
    if not changes:
        return None
    number = _parting(before, now)
    return "; ".join(changes) + (f" (from step {number})" if number else "")


def _check(played: Played, task: Task) -> Finding:
    record, failure = played.record, None
    about = played.number, record.agent, record.task_id
    for _ in range(_ATTEMPTS):  # for the arena's own failures; a verdict that differs is never tried again
        try:
            now = play_again(task, record)
        except ArenaError as error:
            failure = str(error)
            continue
        late = {n for each in (record, now) for n, step in enumerate(each.steps, start=1) if step.timed_out}
        if detail := disagreement(record, now):  # a time-out explains only what came after it
            late = {n for n in late if n <= _parting(record, now)}
        return Finding(*about, "differs" if detail else "agrees", detail, sorted(late))
    return Finding(*about, "failed", failure, [])


def replayable(collection: Collection) -> int:
    scores = (score for showing in collection.showings for score in showing.scores)
    return sum(not score.replaced and score.outcome != "invalid" for score in scores)


def replay(collection: Collection, workers: int | None) -> Iterator[Finding]:
    """Every episode that counts toward a rate."""
    waiting = (
        each for each in collection.episodes() if not each.score.replaced and each.score.outcome != "invalid"
    )
    turn = threading.Lock()

    def check_the_next(_: int) -> Finding:
        with turn:  # read as they are needed, since a long run does not fit in memory
            played = next(waiting)
        return _check(played, played.task)

    return (finding for _, finding in as_completed(check_the_next, range(replayable(collection)), workers))
