"""Two agents on the same tasks. Were they equal, each task's difference could as well have the other sign."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy
from scipy.special import ndtr

from arena.compare.design import Counts, Values, normal_size
from arena.scoring.statistics.estimates import Interval, difference_interval

_FINEST = 300  # the largest difference, in whole units; it bounds the work
_MOST_COUNTED = 2000  # tasks that differ; beyond that, the normal curve is as good


def sign_flip_chance(differences: Counts) -> float:
    """The share of all choices of signs whose sum is as far out on the same side. For 0 and ±1, McNemar's.

    SciPy's permutation test draws at random beyond a few tasks, so the sums are counted here.
    """
    if not (total := int(differences.sum())):
        return 1.0
    differences = differences[differences != 0]
    sizes = numpy.abs(differences)
    if len(sizes) > _MOST_COUNTED:
        return float(ndtr(-(abs(total) - sizes.min()) / numpy.linalg.norm(sizes)))
    if sizes.max() > _FINEST:  # any rounding that ignores the sign leaves the test exact
        sizes = numpy.ceil(sizes * (_FINEST / sizes.max())).astype(numpy.int64)
    against = sizes[(differences > 0) != (total > 0)].sum()
    chances = numpy.zeros(against + 1)  # of each sum of the sizes that go the other way
    chances[0] = 1
    for size in sizes.tolist():
        chances[size:] += chances[:-size]
        chances /= 2
    return float(chances.sum())


@dataclass(frozen=True)
class Paired:
    old: Values
    new: Values
    most: float
    unit: float  # every value is a whole multiple of it

    @cached_property
    def _differences(self) -> Values:
        return self.new - self.old

    def means(self) -> tuple[float, float]:
        return float(self.old.mean()), float(self.new.mean())

    def chance(self) -> float:
        return sign_flip_chance(numpy.rint(self._differences / self.unit).astype(numpy.int64))

    def least_chance(self) -> float:
        return 0.5 ** len(self.old)

    def interval(self) -> Interval:
        low, high = difference_interval((self._differences / self.most).tolist())
        return low * self.most, high * self.most

    def tasks_to_show(self, gap: float, level: float) -> float:
        # A gap that is only supposed adds changed tasks to those that were seen.
        supposed = abs(gap - abs(self._differences.mean()))
        squares = float((self._differences**2).mean() + supposed)
        return max(normal_size(gap, squares, squares - gap**2, self.unit, level), fewest_tasks(level))


def fewest_tasks(level: float) -> int:
    """With fewer, equal agents lose them all more often than `level`."""
    return math.ceil(-math.log2(level))
