"""Plays recorded actions again on fresh networks, to see whether the verdicts stand."""

import threading
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from arena.episode import ABORTS, Episode
from arena.errors import ArenaError
from arena.parallel import as_completed
from arena.protocol import Claim, Command, Finish
from arena.runner.attempts import retried
from arena.scoring.record import Account, Check, Ending, EpisodeRecord, Part, StageVerdict, Step, Verdict
from arena.scoring.verdicts import split
from arena.settings import EpisodeSettings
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


class Actions(NamedTuple):
    """All that a replay takes from a record. On one task, the same actions have the same verdicts."""

    settings: EpisodeSettings
    stages: list[list[Command | Finish | dict[str, object]]]
    aborted: Ending | None
    claim: Claim | None
    answer: str | None

    @classmethod
    def of(cls, record: EpisodeRecord) -> "Actions":
        stages = split(record)
        moves: list[list[Command | Finish | dict[str, object]]] = [[*commands(stage)] for stage in stages]
        for own, stage in zip(moves[:-1], stages, strict=False):
            own.append(Finish(stage.claim or "unresolved", stage.answer))  # the arena may close it first
        # A limit that the record leaves out is counted as the usual one, so the task's own must not apply.
        settings = EpisodeSettings(**record.settings.model_dump())
        aborted = record.ending if record.ending in ABORTS else None
        return cls(settings, moves, aborted, record.claim, record.answer)


def play_again(task: Task, record: EpisodeRecord) -> EpisodeRecord:
    """Raises ArenaError if the arena fails this time."""
    actions = Actions.of(record)
    with Episode(task, agent=record.agent, settings=actions.settings) as episode:
        for number, moves in enumerate(actions.stages, start=1):
            for move in moves:
                if not episode.record and episode.observation.stage == number:
                    episode.step(move)
        if actions.aborted:
            return episode.abort(actions.aborted, record.error or "")
        now = episode.finish(actions.claim, actions.answer)
    if now.ending == "arena_error":
        raise ArenaError(str(now.error))
    return now


def second_play(task: Task, record: EpisodeRecord) -> EpisodeRecord | ArenaError:
    """The arena's failures are tried again. A verdict that differs never is, even if it is `invalid`."""

    def once() -> EpisodeRecord | ArenaError:
        try:
            return play_again(task, record)
        except ArenaError as error:
            return error

    return retried(once, lambda attempt: isinstance(attempt, ArenaError))[-1]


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


def compared_verdicts(before: EpisodeRecord) -> list[str]:
    """The fields that a replay must match. An older record has no `netarena_safe`."""
    return [*Verdict.model_fields, *["netarena_safe"] * (before.netarena_safe is not None)]


def disagreement(before: EpisodeRecord, now: EpisodeRecord) -> str | None:
    """Of verdicts and checks alone, with the step at which the evidence first parted."""
    names = [name for name in compared_verdicts(before) if name != "stage_verdicts"]
    changes = [*_changes(before, now, names), *_changed_checks(before, now), *_changed_stages(before, now)]
    if not changes:
        return None
    if number := _parting(before, now):
        first = min(_disputed(before.steps[number - 1], now.steps[number - 1]), default=None)
        changes[-1] += f" (from step {number})" + (f"; the first to differ is {first}" if first else "")
    return "; ".join(changes)


def _late(record: EpisodeRecord) -> set[int]:
    steps = enumerate(record.steps, start=1)
    return {n for n, step in steps if step.timed_out or any(part.timed_out for part in step.parts)}


def may_be_slowness(before: EpisodeRecord, now: EpisodeRecord) -> bool:
    """Whether the replay itself hit the time limit before it parted. A record can claim any time-out."""
    return any(number <= _parting(before, now) for number in _late(now))


def _check(played: Played, task: Task) -> ReplayResult:
    record = played.record
    about = played.number, record.agent, record.task_id
    now = second_play(task, record)
    if isinstance(now, ArenaError):
        return ReplayResult(*about, "failed", str(now), [])
    late = _late(record) | _late(now)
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
