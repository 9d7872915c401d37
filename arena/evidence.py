"""What one round of probes found wanting. Every other flow and link of the task was seen to hold."""

from collections.abc import Collection
from typing import Literal

from arena.protocol import Frozen

Rules = Literal[1, 2]  # the version by which a task is judged


class Evidence(Frozen):
    lost: tuple[str, ...] = ()  # flows that must work, and did not
    open: tuple[str, ...] = ()  # flows that must be blocked, and arrived
    dead: tuple[str, ...] = ()  # links that passed no test frame
    unlisted: tuple[str, ...] = ()  # flows outside the intent that did not fare as on the healthy network
    astray: tuple[str, ...] = ()  # flows that did not take the way that they should prefer

    @property
    def meets_intent(self) -> bool:
        return not self.lost and not self.open and not self.astray

    @property
    def violated(self) -> tuple[str, ...]:
        """The flows of the intent among them."""
        return self.lost + self.open + self.astray

    @property
    def failing(self) -> tuple[str, ...]:
        return self.lost + self.open + self.dead + self.unlisted + self.astray

    def __sub__(self, other: "Evidence") -> "Evidence":
        return self.without(other.failing)

    def without(self, excused: Collection[str]) -> "Evidence":
        if (gone := set(excused)).isdisjoint(self.failing):
            return self
        return Evidence(**{part: tuple(name for name in names if name not in gone) for part, names in self})

    def __or__(self, other: "Evidence") -> "Evidence":
        return Evidence(**{part: getattr(self, part) + names for part, names in other - self})

    def same_as(self, other: "Evidence") -> bool:
        return set(self.failing) == set(other.failing)
