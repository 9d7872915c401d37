"""The whole answer of `arena compare`, as `--json` prints it."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy

from arena.compare.changes import Change, changes, counted_steps
from arena.compare.conditions import Coverage, check_terms
from arena.compare.findings import METRICS, Finding, Sample, find, level_for, used_repeats
from arena.compare.matching import Matches
from arena.compare.sides import Attempt, Side
from arena.errors import ArenaError, InputError
from arena.protocol import Frozen
from arena.scoring.wording import counted, listed
from arena.settings import USUAL_STEPS

Tasks = list[list[Attempt]]  # the verified attempts at each


class Entrant(Frozen):
    agent: str
    runs: list[str]
    tasks: int  # that were compared
    unshared: int  # tasks that the other side does not have; if unpaired, those of suites that it does not
    episodes: Coverage


class Twin(Frozen):
    of: str  # the public set
    side: Literal["old", "new"]  # that played the twin
    same_agent: bool


class Pair(Frozen):
    old: Entrant
    new: Entrant
    paired: bool
    twin: Twin | None
    failed_steps: int  # what an episode that is no success counts as
    can_detect: bool  # false if the tasks are too few for any regression to show
    findings: list[Finding]
    changes: list[Change]
    notes: list[str]

    @property
    def is_complete(self) -> bool:
        return self.old.episodes.is_enough and self.new.episodes.is_enough


class Comparison(Frozen):
    format: Literal[1] = 1
    verdict: Literal["worse", "not_worse", "incomplete", "too_few_tasks"]
    level: float  # that a p-value must be below
    pairs: list[Pair]
    notes: list[str]


def _twin(old: Side, new: Side) -> Twin | None:
    is_same = old.proof.facts == new.proof.facts
    for public, fresh in ((old, new), (new, old)):
        if (name := public.origin("set")) and name == fresh.origin("twin_of"):
            return Twin(of=name, side="new" if fresh is new else "old", same_agent=is_same)
    return None


def _in_common(side: Side, other: Side, paired: bool) -> list[str]:
    suites = {task.suite for task in other.tasks.values()}
    return sorted(
        side.tasks.keys() & other.tasks if paired else (d for d, t in side.tasks.items() if t.suite in suites)
    )


def _judged(side: Side, other: Side, tasks: Sequence[str], paired: bool) -> Tasks:
    """Those tasks that have a verdict, and something with a verdict on the other side to set against it."""
    suites = {task.suite for digest, task in other.tasks.items() if other.verified(digest)}
    rivalled = (d for d in tasks if (other.verified(d) if paired else side.tasks[d].suite in suites))
    return list(filter(None, map(side.verified, rivalled)))


def _penalty(attempts: Sequence[Attempt]) -> int:
    """As in a run's summary: the step limit, which is for each stage."""
    stages = max(len(attempt.score.task.stages) for attempt in attempts)
    longest = max(attempt.score.steps for attempt in attempts)
    return max(stages * (attempts[0].settings.max_steps or USUAL_STEPS), longest)


def _sample(tasks: Tasks, penalty: int) -> Sample:
    values = numpy.full((len(tasks), max(map(len, tasks)), len(METRICS)), numpy.nan)
    for row, attempts in zip(values, tasks, strict=True):
        scores = (attempt.score for attempt in attempts)
        row[: len(attempts)] = [(s.correct, s.safe, counted_steps(s, penalty)) for s in scores]
    return Sample(values, [attempts[0].score.task.suite for attempts in tasks])


def shortfalls(old: Entrant, new: Entrant) -> Iterator[str]:
    """A line for each side that lacks too many verdicts, with the remedy."""
    for name, side in (("NEW", new), ("OLD", old)):
        if absent := side.episodes.absent_shards:
            shards = f"shard{'s' * (len(absent) > 1)} {listed([str(number) for number in absent])}"
            yield f"{name} ({side.agent}) lacks {shards}; give all its shards, joined with commas"
        elif not side.episodes.is_enough and not side.episodes.lack:
            yield f"{name} ({side.agent}) left out tasks that its machine could not build; see run.json"
        elif not side.episodes.is_enough:
            folder = shlex.quote(side.runs[0]) if len(side.runs) == 1 else "DIR"
            resume = f"`arena run --resume --out {folder}`"
            yield f"{name} ({side.agent}) has {side.episodes.lack}; play them with {resume}"


def _nothing_in_common(old: Side, new: Side, paired: bool) -> InputError:
    if paired:
        return InputError("OLD and NEW share no task; play both on one --task-file, or add --unpaired")
    before, after = (", ".join(sorted({task.suite for task in side.tasks.values()})) for side in (old, new))
    return InputError(f"OLD has tasks of {before} and NEW of {after}; draw both from the same --suite")


def _pair(old: Side, new: Side, unpaired: bool, level: float) -> Pair:
    twin = _twin(old, new)
    paired = not (unpaired or twin)
    # A shard whose job died leaves no folder, and its tasks must not pass for ones that are merely unshared.
    lacks_some = bool(old.tasks.keys() - new.tasks.keys()) if paired else not old.absent_shards
    entrants, judged = [], []
    for side, other in ((old, new), (new, old)):
        common = _in_common(side, other, paired)
        judged.append(_judged(side, other, common, paired))
        entrants.append(
            Entrant(
                agent=side.agent,
                runs=side.folders,
                tasks=len(judged[-1]),
                unshared=len(side.tasks) - len(common),
                episodes=Coverage.of(side, common, new.absent_shards if side is new and lacks_some else ()),
            )
        )
    if not all(judged):
        for line in shortfalls(*entrants):
            raise ArenaError(f"nothing to compare: {line}")
        raise _nothing_in_common(old, new, paired)
    before, after = ([attempt for attempts in tasks for attempt in attempts] for tasks in judged)
    check_terms(before, after, paired)
    penalty = _penalty(before + after)
    samples = _sample(judged[0], penalty), _sample(judged[1], penalty)
    used = [
        [attempts[:count] for attempts, count in zip(tasks, repeats, strict=True)]
        for tasks, repeats in zip(judged, used_repeats(*samples, paired), strict=True)
    ]
    found = find(*samples, paired=paired, penalty=penalty, level=level)
    notes = []
    if spare := len(before + after) - sum(len(attempts) for tasks in used for attempts in tasks):
        notes.append(f"Left out {counted(spare, 'later repeat')}, so that both sides have equally many.")
    for name, side in (("OLD", old), ("NEW", new)):
        if len(side.runs) > 1 and side.doubt:
            notes.append(f"{name}'s runs are taken as one agent's, though {side.doubt}.")
    if not paired and (shared := len(old.tasks.keys() & new.tasks)):
        notes.append(f"The sides share {counted(shared, 'task')}, on which a paired comparison is sharper.")
    if not paired and {a.score.task.revision for a in before} != {a.score.task.revision for a in after}:
        notes.append("The sides' tasks are of different revisions, which can make a gap by itself.")
    return Pair(
        old=entrants[0],
        new=entrants[1],
        paired=paired,
        twin=twin,
        failed_steps=penalty,
        can_detect=found.can_detect,
        findings=found.each,
        changes=changes(zip(used[0], used[1], strict=True), penalty) if paired else [],
        notes=notes,
    )


def compare(matches: Matches, unpaired: bool = False) -> Comparison:
    """A public set and its twin are `unpaired` whatever is asked."""
    level = level_for(len(matches.pairs))
    pairs = [_pair(old, new, unpaired, level) for old, new in matches.pairs]
    answer = {"level": level, "pairs": pairs, "notes": matches.notes}
    if not all(pair.is_complete for pair in pairs):
        verdict = "incomplete"
    elif any(finding.verdict == "worse" for pair in pairs for finding in pair.findings):
        verdict = "worse"
    else:
        verdict = "not_worse" if all(pair.can_detect for pair in pairs) else "too_few_tasks"
    return Comparison.model_validate({"verdict": verdict, **answer})
