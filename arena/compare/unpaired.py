"""Two agents on different tasks. Were they equal, a suite's results could be dealt to the sides anew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy
from scipy.special import stdtrit

from arena.compare.design import Values, normal_size
from arena.scoring.statistics.estimates import Interval

_FIRST_DEALS, _DEALS = 299, 9999
_CLEAR_TIE = 0.08  # so far above any level that more deals would not change the answer


@dataclass(frozen=True)
class Unpaired:
    suites: Sequence[tuple[Values, Values]]  # OLD's values and NEW's
    most: float
    unit: float  # every value is a whole multiple of it

    @cached_property
    def _weights(self) -> Values:
        """Mantel and Haenszel's. The same for both sides, so that a different mix of suites makes no gap."""
        weights = numpy.array([len(old) * len(new) / (len(old) + len(new)) for old, new in self.suites])
        return numpy.asarray(weights / weights.sum())

    def means(self) -> tuple[float, float]:
        old, new = self._weights @ [(old.mean(), new.mean()) for old, new in self.suites]
        return float(old), float(new)

    def chance(self) -> float:
        rough = self._share_of(_FIRST_DEALS)
        return rough if rough > _CLEAR_TIE else self._share_of(_DEALS)

    def _share_of(self, deals: int) -> float:
        rng = numpy.random.default_rng(0)  # the same runs always get the same answer
        totals, seen = numpy.zeros(deals), 0.0
        for old, new in self.suites:
            whole = numpy.rint(numpy.concatenate([old, new]) / self.unit)
            values, counts = numpy.unique(whole, return_counts=True)
            totals += rng.multivariate_hypergeometric(counts, len(new), deals) @ values
            seen += whole[len(old) :].sum()
        old_mean, new_mean = self.means()
        as_far = totals <= seen if new_mean < old_mean else totals >= seen
        return (1 + int(as_far.sum())) / (1 + deals)

    def least_chance(self) -> float:
        lost = [(numpy.ones_like(old), numpy.zeros_like(new)) for old, new in self.suites]
        return Unpaired(lost, 1, 1).chance()

    def _variance(self, side: int) -> float:
        """Within suites. Two imagined tasks, one at each end, keep a few alike from proving much."""
        parts, mean = [suite[side] for suite in self.suites], self.means()[side]
        squares = sum(len(part) * float(part.var()) for part in parts) + mean**2 + (self.most - mean) ** 2
        return squares / (sum(len(part) - 1 for part in parts) + 2)

    def interval(self) -> Interval:
        sizes = numpy.array([(len(old), len(new)) for old, new in self.suites])
        variance = self._weights**2 @ (1 / sizes) @ [self._variance(0), self._variance(1)]
        margin = float(stdtrit(max(1, (sizes - 1).sum()), 0.975)) * math.sqrt(variance)
        old, new = self.means()
        return max(-self.most, new - old - margin), min(self.most, new - old + margin)

    def tasks_to_show(self, gap: float, level: float) -> float:
        variance = self._variance(0) + self._variance(1)
        return normal_size(gap, variance + gap**2 / 2, variance, self.unit, level)
