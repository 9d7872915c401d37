"""What must hold before a difference can be put down to the agents: equal terms, and enough verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from arena.compare.sides import Attempt, Side
from arena.errors import InputError
from arena.protocol import Frozen
from arena.scoring.statistics.summary import LEAST_COVERAGE

_REMEDIES = {
    "scorer": "run `arena regrade` on the older one",
    "rules": "draw both sets with one version of the arena",
    "--stop-on-fix": "play both with --stop-on-fix, which an a2a: agent that cannot finish always has",
}


def _terms(attempts: Iterable[Attempt], paired: bool) -> dict[tuple[str, str], set[object]]:
    """The values of each term, and where they apply: tasks can ask for their own rules and observation."""
    found: dict[tuple[str, str], set[object]] = defaultdict(set)
    for attempt in attempts:
        task = attempt.score.task
        place = task.digest if paired else task.suite
        found["scorer", ""].add(attempt.scorer)
        found["rules", place].add(task.rules)
        for name, value in attempt.settings:
            found[f"--{name.replace('_', '-')}", place if name == "observe" else ""].add(value)
    return found


def _listed(values: set[object]) -> str:
    return " and ".join(sorted(("off", "on")[v] if isinstance(v, bool) else str(v) for v in values))


def check_terms(old: Iterable[Attempt], new: Iterable[Attempt], paired: bool) -> None:
    before, after = _terms(old, paired), _terms(new, paired)
    for (name, place), values in before.items():
        others = after[name, place]
        if values != others or (len(values) > 1 and not place):
            remedy = _REMEDIES.get(name, f"play both with the same {name}")
            raise InputError(
                f"cannot compare across {name}: OLD has {_listed(values)} and NEW has {_listed(others)}; "
                f"{remedy}"
            )


class Coverage(Frozen):
    """Of the episodes that one side was to play on the tasks in question."""

    planned: int
    missing: int
    unverified: int
    invalid: int
    absent_shards: list[int]
    left_out: int  # beyond the planned: those of tasks that its machine could not build

    @classmethod
    def of(cls, side: Side, tasks: Sequence[str], absent_shards: Sequence[int]) -> "Coverage":
        outcomes = Counter(attempt.score.outcome for task in tasks for attempt in side.attempts[task])
        missing = side.unstored + sum(max(0, side.planned[t] - len(side.attempts[t])) for t in tasks)
        return cls(
            planned=outcomes.total() + missing,
            missing=missing,
            unverified=outcomes["unverified"],
            invalid=outcomes["invalid"],
            absent_shards=list(absent_shards),
            left_out=side.left_out,
        )

    @property
    def is_enough(self) -> bool:
        """An agent could stall wherever it is about to fail. A few failures of the arena say nothing."""
        is_mostly_valid = self.planned - self.invalid >= LEAST_COVERAGE * (self.planned + self.left_out)
        return is_mostly_valid and not (self.missing or self.unverified or self.absent_shards)

    @property
    def lack(self) -> str | None:
        counts = {"never played": self.missing, "unverified": self.unverified, "invalid": self.invalid}
        if not (total := sum(counts.values())):
            return None
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
        return f"no verdict on {total:,} of {self.planned:,} episodes ({reasons})"
