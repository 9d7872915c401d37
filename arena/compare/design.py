"""What a way of comparing must offer. Its values are means by task, from 0 to `most`."""

from typing import Protocol

import numpy
from numpy.typing import NDArray
from scipy.special import ndtri

from arena.scoring.statistics.estimates import Interval

Values = NDArray[numpy.float64]
Counts = NDArray[numpy.int64]

POWER = 0.8  # the chance with which a tie is to be settled


class Design(Protocol):
    def means(self) -> tuple[float, float]:
        """OLD's and NEW's."""

    def chance(self) -> float:
        """The one-sided p-value: how often equal agents would be this far apart, in this direction."""

    def least_chance(self) -> float:
        """What `chance` would be if NEW lost every task."""

    def interval(self) -> Interval:
        """Of NEW minus OLD, at 95%."""

    def tasks_to_show(self, gap: float, level: float) -> float:
        """About how many tasks each side needs for a true `gap` to reach `level`."""


def normal_size(gap: float, if_equal: float, if_real: float, unit: float, level: float) -> float:
    """The usual sample size, from the variance of one task's difference without the gap and with it."""
    spread = ndtri(1 - level) * if_equal**0.5 + ndtri(POWER) * max(if_real, 0) ** 0.5
    return float((spread / gap) ** 2 + unit / gap)  # an exact test on whole units needs a few more
