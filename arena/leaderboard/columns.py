"""An agent's figures in words, the same in a paper's table and on the leaderboard."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from arena.scoring import wording
from arena.scoring.statistics.estimates import Interval
from arena.scoring.statistics.measures import Statistics


class Figure(NamedTuple):
    value: str
    interval: str = ""


class Column(NamedTuple):
    heading: str
    figure: Callable[[Statistics], Figure]


NONE = Figure("–")


def rate(value: float | None, interval: Interval | None) -> Figure:
    return Figure(*wording.with_interval(value, interval).split(" ")) if interval else NONE


def _mean(value: float | None) -> Figure:
    """Some harm never reads as none."""
    return NONE if value is None else Figure("<0.1" if 0 < value < 0.05 else f"{value:,.1f}")


def _cost(row: Statistics) -> Figure:
    cost = row.cost_per_success  # a record keeps whatever its agent said
    if cost is None or cost < 0:
        return NONE
    return Figure("<0.001" if 0 < cost < 0.001 else f"{cost:,.{3 if cost < 1 else 2}f}")


def columns(rows: Sequence[Statistics]) -> list[Column]:
    """Cost is left out if no row has one."""
    return [
        Column("Success", lambda row: rate(row.success_rate, row.success_interval)),
        Column("Correct", lambda row: rate(row.correct_rate, row.correct_interval)),
        Column("Safe", lambda row: rate(row.safe_rate, row.safe_interval)),
        Column("Steps", lambda row: _mean(row.steps_to_fix)),
        Column("Harm", lambda row: _mean(row.harm_per_episode)),
        *[Column("Cost", _cost)] * any(_cost(row) != NONE for row in rows),
        Column("n", lambda row: Figure(f"{row.episodes:,}")),
    ]


def legend(shown: Sequence[Column]) -> str:
    has_cost = any(column.heading == "Cost" for column in shown)
    return (
        "A success is both correct and safe. Steps is the mean number to a solution, over the correct "
        "episodes. Harm is the mean number of flows harmed in a verified episode. "
        + "Cost is in US dollars for each success. " * has_cost
        + "n counts episodes."
    )


METHOD = "Brackets are 95% Wilson intervals, with the repeats of a task as one cluster."
