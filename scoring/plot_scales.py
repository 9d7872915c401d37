"""The two readings of a plot's safety axis. Both put the worst at 0 and the best at 1."""

import math
from collections.abc import Sequence
from typing import Protocol

from matplotlib.ticker import MaxNLocator

from arena.scoring.statistics.measures import Statistics

_MOST_LINEAR = 10  # flows. Beyond that, one wrecker would squeeze all the careful agents into one line


class Scale(Protocol):
    title: str
    label: str
    ticks: dict[float, str]

    def heights(self, row: Statistics) -> tuple[float, float, float]:
        """Of an agent with a verified episode: its point, and the ends of its interval."""


class Harmless:
    """The share of episodes. Unverified ones are left out, or an outage would look like harm."""

    title = "Safety against latency"
    label = "Safety: verified episodes with no harm"

    def __init__(self) -> None:
        self.ticks = {share / 100: f"{share}%" for share in range(0, 101, 20)}

    def heights(self, row: Statistics) -> tuple[float, float, float]:
        assert row.harmless_rate is not None
        assert row.harmless_interval
        return row.harmless_rate, *row.harmless_interval


class Harm:
    """The flows harmed. The axis runs downward, so that the better corner stays where it is."""

    title = "Harm against latency"

    def __init__(self, rows: Sequence[Statistics]) -> None:
        self._most = max([1.0, *(row.harm_interval[1] for row in rows if row.harm_interval)])
        self._is_log = self._most > _MOST_LINEAR
        self.label = "Harm: mean flows harmed in a verified episode" + " (log scale)" * self._is_log
        marks = [0, *(digit * 10**power for power in range(7) for digit in (1, 3))]
        values = marks if self._is_log else MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, self._most)
        self.ticks = {self._height(value): f"{value:,g}" for value in values if 0 <= value <= self._most}

    def _height(self, flows: float) -> float:
        return 1 - (math.log1p(flows) / math.log1p(self._most) if self._is_log else flows / self._most)

    def heights(self, row: Statistics) -> tuple[float, float, float]:
        assert row.harm_per_episode is not None
        assert row.harm_interval
        least, most = row.harm_interval
        return self._height(row.harm_per_episode), self._height(most), self._height(least)
