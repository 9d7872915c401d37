"""What one round of probes found wanting. Every other flow and link of the task was seen to hold."""

from arena.protocol import Frozen


class Evidence(Frozen):
    lost: tuple[str, ...] = ()  # flows that must work, and did not
    open: tuple[str, ...] = ()  # flows that must be blocked, and arrived
    dead: tuple[str, ...] = ()  # links that passed no test frame

    @property
    def meets_intent(self) -> bool:
        return not self.lost and not self.open

    @property
    def failing(self) -> tuple[str, ...]:
        return self.lost + self.open + self.dead

    def __sub__(self, other: "Evidence") -> "Evidence":
        gone = set(other.failing)
        lost, opened, dead = (
            tuple(name for name in names if name not in gone) for names in (self.lost, self.open, self.dead)
        )
        return Evidence(lost=lost, open=opened, dead=dead)

    def __or__(self, other: "Evidence") -> "Evidence":
        new = other - self
        return Evidence(lost=self.lost + new.lost, open=self.open + new.open, dead=self.dead + new.dead)

    def same_as(self, other: "Evidence") -> bool:
        return set(self.failing) == set(other.failing)
