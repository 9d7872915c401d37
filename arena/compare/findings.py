"""Who is more often right, safer and quicker. The words, the intervals and the gate all follow from this."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy
from scipy.special import ndtri

from arena.compare.design import Counts, Design, Values
from arena.compare.paired import Paired
from arena.compare.unpaired import Unpaired
from arena.protocol import Frozen
from arena.scoring.statistics.estimates import Interval

Metric = Literal["correct", "safe", "steps"]
METRICS: tuple[Metric, ...] = get_args(Metric)

FALSE_ALARMS = 0.05  # for the whole command
SMALL_GAP = 0.05  # in a rate; supposed where none was seen


class Sample(NamedTuple):
    """One side's results."""

    values: Values  # by task, repeat and metric; NaN after a task's last repeat
    suites: Sequence[str]  # of each task

    @property
    def repeats(self) -> Counts:
        return numpy.asarray((~numpy.isnan(self.values[:, :, 0])).sum(axis=1))

    def means(self, repeats: Counts) -> Values:
        """By task and metric, over so many of each task's first repeats."""
        sums = self.values.cumsum(axis=1)[numpy.arange(len(repeats)), repeats - 1]
        return numpy.asarray(sums / repeats[:, None])


class Finding(Frozen):
    metric: Metric
    old: float
    new: float
    difference: float  # NEW minus OLD
    interval: Interval
    p_value: float  # one-sided, in the direction of the difference
    verdict: Literal["better", "worse", "tie"]  # of NEW
    tasks_to_settle: int | None  # of a tie: for each side, in all


class Findings(NamedTuple):
    each: list[Finding]
    can_detect: bool  # whether losing every task would be enough


def level_for(pairs: int) -> float:
    """Bonferroni's share of the false alarms, for one metric of one pair of agents."""
    return FALSE_ALARMS / (len(METRICS) * pairs)


def _agreeing(interval: Interval, difference: float, chance: float, level: float) -> Interval:
    """An interval that leaves out zero just when the test finds a difference.

    The interval is approximate and knows nothing of the other metrics. Where the two disagree, its end near
    zero moves to Miettinen's test-based limit.
    """
    low, high = min(interval[0], difference), max(interval[1], difference)
    if (low > 0 or high < 0) == (chance < level):
        return low, high
    end = difference * max(-1.0, float(1 - ndtri(level) / ndtri(min(chance, 0.49))))
    return (end, high) if difference > 0 else (low, end)


def _rounded_up(tasks: float) -> int:
    """To two digits, since it is an estimate."""
    step = 10 ** max(0, int(math.log10(tasks)) - 1)
    return int(math.ceil(tasks / step) * step)


def _to_settle(metric: Metric, design: Design, gap: float, level: float, tasks: int) -> int | None:
    if gap:  # it has just failed to show on `tasks`
        return _rounded_up(max(design.tasks_to_show(gap, level), tasks + 1))
    return None if metric == "steps" else _rounded_up(design.tasks_to_show(SMALL_GAP, level))


def _finding(metric: Metric, design: Design, level: float, tasks: int) -> Finding:
    old, new = design.means()
    difference = round(new - old, 9) + 0.0  # neither a speck of rounding nor -0.0 is a gap
    chance = design.chance() if difference else 1.0
    is_tie, is_better = chance >= level, (difference < 0) == (metric == "steps")
    return Finding(
        metric=metric,
        old=old,
        new=new,
        difference=difference,
        interval=_agreeing(design.interval(), difference, chance, level),
        p_value=chance,
        verdict="tie" if is_tie else "better" if is_better else "worse",
        tasks_to_settle=_to_settle(metric, design, abs(difference), level, tasks) if is_tie else None,
    )


def used_repeats(old: Sample, new: Sample, paired: bool) -> list[Counts]:
    """For each side and task. Results can change places only if they are means of equally many episodes.

    One try against the mean of five would often find a near-perfect agent worse than itself.
    """
    if paired:
        return [numpy.minimum(old.repeats, new.repeats)] * 2
    fewest = min(old.repeats.min(), new.repeats.min())
    return [numpy.full(len(side.suites), fewest) for side in (old, new)]


def designs(old: Sample, new: Sample, *, paired: bool, penalty: int) -> dict[Metric, Design]:
    repeats = used_repeats(old, new, paired)
    before, after = old.means(repeats[0]), new.means(repeats[1])
    unit = 1 / min(math.lcm(*set(repeats[0].tolist())), 10**6)

    def design(at: int, most: float) -> Design:
        if paired:
            return Paired(before[:, at], after[:, at], most, unit)
        olds, news = numpy.array(old.suites), numpy.array(new.suites)
        suites = [(before[olds == name, at], after[news == name, at]) for name in sorted(set(old.suites))]
        return Unpaired(suites, most, unit)

    return {metric: design(at, penalty if metric == "steps" else 1) for at, metric in enumerate(METRICS)}


def find(old: Sample, new: Sample, *, paired: bool, penalty: int, level: float) -> Findings:
    """If `paired`, the sides have the same tasks in the same order, and otherwise the same suites.

    `penalty` is the most steps that an episode can count as. `level` comes from `level_for`.
    """
    made = designs(old, new, paired=paired, penalty=penalty)
    tasks = min(len(old.suites), len(new.suites))
    each = [_finding(metric, design, level, tasks) for metric, design in made.items()]
    return Findings(each, any(f.verdict != "tie" for f in each) or made["correct"].least_chance() < level)
