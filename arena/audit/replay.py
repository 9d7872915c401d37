"""Plays recorded actions again on fresh networks, to see whether the verdicts stand."""

import threading
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from arena.episode import ABORTS, Episode
from arena.errors import ArenaError
from arena.parallel import as_completed
from arena.protocol import Command, Finish
from arena.runner.attempts import retried
from arena.scoring.record import Account, Check, EpisodeRecord, Part, StageVerdict, Step, Verdict
from arena.scoring.verdicts import split
from arena.store.collection import Collection, Played
from arena.task import Task


class ReplayResult(NamedTuple):
    episode: int
    agent: str
    task_id: str
    status: Literal["agrees", "differs", "failed"]
    detail: str | None
    timed_out: list[int]  # steps that hit the time limit either time: their effect depends on the machine


def commands(stage: Account) -> list[Command | dict[str, object]]:
    """A reply that was refused is refused again."""
    return [{} if step.refused else Command(step.machine, step.command) for step in stage.steps]


def play_again(task: Task, record: EpisodeRecord) -> EpisodeRecord:
    """Raises ArenaError if the arena fails this time."""
    stages = split(record)
    with Episode(task, agent=record.agent, settings=record.settings) as episode:
        for number, stage in enumerate(stages, start=1):
            moves: list[Command | Finish | dict[str, object]] = [*commands(stage)]
            if number < len(stages):  # with no claim, the arena closed it, and should again
                moves.append(Finish(stage.claim or "unresolved", stage.answer))
            for move in moves:
                if not episode.record and episode.observation.stage == number:
                    episode.step(move)
        if record.ending in ABORTS:
            return episode.abort(record.ending, record.error or "")
        now = episode.finish(record.claim, record.answer)
    if now.ending == "arena_error":
        raise ArenaError(str(now.error))
    return now


def _disputed(old: Step | Part, new: Step | Part) -> set[str]:
    """The flows and links on which two plays of a step disagree."""
    pairs = (old.broke, new.broke), (old.mended, new.mended), (old.meanwhile, new.meanwhile)
    return {name for was, now in pairs for name in {*was.failing} ^ {*now.failing}}


def _differ(old: Step | Part, new: Step | Part) -> bool:
    return old.offences != new.offences or bool(_disputed(old, new))


def _parting(before: EpisodeRecord, now: EpisodeRecord) -> int:
    """The first step whose evidence is not the same, or 0."""
    for number, (old, new) in enumerate(zip(before.steps, now.steps, strict=False), start=1):
        if _differ(old, new) or len(old.parts) != len(new.parts) or any(map(_differ, old.parts, new.parts)):
            return number
    return 0


def _changes(
    before: Verdict | StageVerdict, now: Verdict | StageVerdict, names: Iterable[str]
) -> Iterator[str]:
    for name in names:
        if (old := getattr(before, name)) != (new := getattr(now, name)):
            yield "the harm is not the same" if name == "harms" else f"{name} was {old}, now {new}"


def _result(check: Check) -> str:
    return ("passed" if check.passed else "failed") + (
        "" if check.value is None else f" at {check.value:.3g}"
    )


def _changed_checks(before: Account, now: Account) -> Iterator[str]:
    results = {check.name: _result(check) for check in now.checks}
    for check in before.checks:
        if results.get(check.name) not in (None, _result(check)):
            yield f"the check {check.name} {_result(check)}, now {results[check.name]}"


def _changed_stages(before: EpisodeRecord, now: EpisodeRecord) -> Iterator[str]:
    pairs = zip(before.stage_verdicts, now.stage_verdicts, split(before), split(now), strict=False)
    for number, (old, new, old_stage, new_stage) in enumerate(pairs, start=1):
        for change in (
            *_changes(old, new, StageVerdict.model_fields),
            *_changed_checks(old_stage, new_stage),
        ):
            yield f"in stage {number}, {change}"
    if len(before.stages) != len(now.stages):
        yield f"it reached stage {len(before.stages)}, now {len(now.stages)}"


def disagreement(before: EpisodeRecord, now: EpisodeRecord) -> str | None:
    """Of verdicts and checks alone, with the step at which the evidence first parted."""
    names = [name for name in Verdict.model_fields if name != "stage_verdicts"]
    changes = [*_changes(before, now, names), *_changed_checks(before, now), *_changed_stages(before, now)]
    if not changes:
        return None
    if number := _parting(before, now):
        first = min(_disputed(before.steps[number - 1], now.steps[number - 1]), default=None)
        changes[-1] += f" (from step {number})" + (f"; the first to differ is {first}" if first else "")
    return "; ".join(changes)


def _check(played: Played, task: Task) -> ReplayResult:
    record = played.record

    def once() -> EpisodeRecord | ArenaError:
        try:
            return play_again(task, record)
        except ArenaError as error:
            return error

    about = played.number, record.agent, record.task_id
    # A verdict that differs is never tried again, even if it is `invalid`.
    now = retried(once, lambda attempt: isinstance(attempt, ArenaError))[-1]
    if isinstance(now, ArenaError):
        return ReplayResult(*about, "failed", str(now), [])
    steps = (numbered for each in (record, now) for numbered in enumerate(each.steps, start=1))
    late = {n for n, step in steps if step.timed_out or any(part.timed_out for part in step.parts)}
    if detail := disagreement(record, now):  # a time-out explains only what came after it
        late = {n for n in late if n <= _parting(record, now)}
    return ReplayResult(*about, "differs" if detail else "agrees", detail, sorted(late))


def replayable(collection: Collection) -> int:
    return sum(score.counts for showing in collection.showings for score in showing.scores)


def replay(collection: Collection, workers: int | None) -> Iterator[ReplayResult]:
    """Every episode that counts toward a rate."""
    waiting = (each for each in collection.episodes() if each.score.counts)
    turn = threading.Lock()

    def check_the_next(_: int) -> ReplayResult:
        with turn:  # read as they are needed, since a long run does not fit in memory
            played = next(waiting)
        return _check(played, played.task)

    return (result for _, result in as_completed(check_the_next, range(replayable(collection)), workers))
