"""Figures in words, the same in the terminal and in the report."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from arena.scoring.statistics.chains import Rate
from arena.scoring.statistics.checks import CheckTally
from arena.scoring.statistics.estimates import Interval
from arena.scoring.statistics.failure_reasons import REASONS, beyond_the_intent
from arena.scoring.statistics.measures import Statistics
from arena.scoring.statistics.rows import Score
from arena.scoring.statistics.summary import Cohort, Difference, Summary, setting_of

_BETTER = {
    "success": "succeeds more often than",
    "safe": "is safer than",
    "correct": "is correct more often than",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(words: Sequence[str], most: int = 6) -> str:
    """As in "a, b and c", or "a, b and 9 more"."""
    *first, last = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def percent(rate: float | None) -> str:
    """Rounding never turns "nearly all" into 100%, or "a few" into 0%."""
    if rate is None:
        return "-"
    return f"{min(max(round(100 * rate), 1), 99) if 0 < rate < 1 else round(100 * rate)}%"


def with_interval(rate: float | None, interval: Interval | None) -> str:
    return f"{percent(rate)} ({percent(interval[0])[:-1]}–{percent(interval[1])[:-1]})" if interval else "-"


def rated(found: Rate | None) -> str:
    return with_interval(found.rate, found.interval) if found else "-"


def share(found: Rate | None) -> str:
    return f"{found.count:,} of {found.of:,}" if found else "-"


def tallied(found: CheckTally | None) -> str:
    if not found:
        return "-"
    return f"{found.passed:,}/{found.made:,}" + (
        "" if found.mean is None else f" (mean {percent(found.mean)})"
    )


def why_it_failed(score: Score) -> str:
    detail = {"failed_check": score.failed_checks, "broke_rule": beyond_the_intent(score.failed_rules)}
    return "; ".join(
        REASONS[each] + f" ({', '.join(detail.get(each, ()))})" * (each in detail) for each in score.reasons
    )


def goal(cohort: Cohort) -> str:
    """As in "steps to fix". A diagnosis or a test fixes nothing."""
    return "fix" if cohort.only_repairs else "solve"


def isolation(cohort: Cohort) -> str:
    return "isolated" if cohort.settings.isolated else "not isolated"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${max(amount, 1e-6):.6f}".rstrip("0")


def cost_per_success(figures: Statistics) -> str:
    return figures.cost_note or dollars(figures.cost_per_success)


def terms(cohort: Cohort) -> str:
    settings, has_stages = cohort.settings, cohort.most_stages > 1
    limit = f"up to {counted(settings.max_steps, 'step')}{' a stage' * has_stages}"
    parts = [
        counted(cohort.tasks, "task") + f" ({', '.join(cohort.jobs)})" * (not cohort.only_repairs),
        f"task revision {cohort.revision}",
        f"rules {cohort.rules}",
        f"scorer {cohort.scorer}",
        limit if settings.max_steps else "no step limit",
        f"{settings.command_seconds:g} s a command",
        f"observe {settings.observe or 'as each task asks'}",
        *[isolation(cohort)] * (has_stages or settings.isolated),
    ]
    return ", ".join(parts + ["stop on fix"] * settings.stop_on_fix)


def comparison(found: Difference) -> str:
    first, second, gap, (low, high) = found.first, found.second, found.difference, found.interval
    if gap < 0:
        first, second, gap, low, high = second, first, -gap, -high, -low
    size = f"{100 * gap:+.0f} points ({100 * low:+.0f} to {100 * high:+.0f})"
    if found.differs:
        return f"{first} {_BETTER[found.metric]} {second}: {size}"
    return f"{counted(found.tasks, 'task')} cannot show that {first} {_BETTER[found.metric]} {second}: {size}"


def stopped_on_fix(summary: Summary) -> Iterator[str]:
    """A note for agents that nothing but --stop-on-fix keeps from being compared."""
    for stopped, free in permutations(summary.cohorts, 2):
        if (
            stopped.settings.stop_on_fix
            and not free.settings.stop_on_fix
            and setting_of(stopped) == setting_of(free)
        ):
            rows, rest = summary.members(stopped), {row.agent for row in summary.members(free)}
            if others := sorted(rest - {row.agent for row in rows}):
                is_forced = any(row.spec.startswith("a2a:") for row in rows)
                why = ", as an a2a: agent must unless its card says that it finishes," * is_forced
                yield (
                    f"{listed(sorted(row.agent for row in rows))} played with --stop-on-fix{why} and "
                    f"{listed(others)} without, so they are not compared. "
                    "To compare them, run all of them with --stop-on-fix."
                )
