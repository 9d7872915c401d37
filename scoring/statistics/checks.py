"""How often an agent passed each of a job's own checks."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from arena.protocol import Frozen
from arena.scoring.statistics.rows import Mark, Score


class CheckTally(Frozen):
    job: str
    name: str
    passed: int
    made: int  # in a chain, once for each stage
    mean: float | None  # of its values, where it has degrees


def tally_checks(scores: Iterable[Score]) -> list[CheckTally]:
    """Over the verified episodes, by job and then in the order in which the job makes them."""
    found: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    verified = (score for score in scores if score.verified)
    for score in sorted(verified, key=lambda s: (s.task.job, s.task.digest)):
        for mark in score.marks:
            found[score.task.job, mark.name].append(mark)
    tallies = []
    for (job, name), marks in found.items():
        values = [mark.value for mark in marks if mark.value is not None]
        passed, mean = sum(mark.passed for mark in marks), fmean(values) if values else None
        tallies.append(CheckTally(job=job, name=name, passed=passed, made=len(marks), mean=mean))
    return tallies
