"""The summary's figures, arranged as the tables of the page and the terminal need them."""

from collections.abc import Sequence

from arena.scoring.statistics.chains import ChainFigures, Rate
from arena.scoring.statistics.checks import CheckTally
from arena.scoring.statistics.failure_reasons import REASONS, Reason
from arena.scoring.statistics.measures import PassRates, Statistics
from arena.scoring.statistics.summary import AgentSummary, Cohort, Difference, Metric, Split, Summary
from arena.scoring.wording import isolation

_SPLITS: dict[Split, str] = {
    "kind": "Fault kind",
    "topology": "Topology",
    "size": "Size",
    "faults": "Number of faults",
    "suite": "Suite",
}
_SIZES = ["small", "medium", "large"]

Chained = dict[str, ChainFigures]  # on one cohort's chains, under each agent's label


def splits(*cohorts: Cohort) -> dict[Split, str]:
    """A request or a false alarm is a kind too."""
    return _SPLITS if all(cohort.only_repairs for cohort in cohorts) else _SPLITS | {"kind": "Kind"}


def reasons(*cohorts: Cohort) -> dict[Reason, str]:
    has_checks = not all(cohort.only_repairs for cohort in cohorts)
    return {reason: words for reason, words in REASONS.items() if has_checks or reason != "failed_check"}


def check_rows(rows: Sequence[AgentSummary]) -> dict[tuple[str, str], list[CheckTally | None]]:
    """By job and name, with a cell for each agent: None where it never came to that check."""
    tallies = [{(each.job, each.name): each for each in row.checks} for row in rows]
    keys = dict.fromkeys(key for own in sorted(tallies, key=len, reverse=True) for key in own)
    jobs = [job for job, _ in keys]
    in_order = sorted(keys, key=lambda key: jobs.index(key[0]))
    return {key: [own.get(key) for own in tallies] for key in in_order}


def chained(rows: Sequence[AgentSummary]) -> Chained:
    return {row.agent: row.chains for row in rows if row.chains}


def side_by_side(summary: Summary, twins: tuple[Cohort, Cohort]) -> Chained:
    """Each agent that played both, without isolation and then with it."""
    first, second = (chained(summary.members(cohort)) for cohort in twins)
    return {
        f"{agent}, {isolation(cohort)}": figures[agent]
        for agent in first
        if agent in second
        for cohort, figures in zip(twins, (first, second), strict=True)
    }


def stage_rows(entries: Chained) -> dict[str, list[Rate | None]]:
    """By the kind of stage, with a cell for each agent."""
    kinds = sorted({kind for each in entries.values() for kind in each.by_kind})
    return {kind: [each.by_kind.get(kind) for each in entries.values()] for kind in kinds}


def numbered_stage_rows(entries: Chained) -> dict[str, list[Rate | None]]:
    numbers = sorted({number for each in entries.values() for number in each.by_number})
    return {f"stage {n}": [each.by_number.get(n) for each in entries.values()] for n in numbers}


def heat_rows(rows: Sequence[AgentSummary], split: Split) -> dict[str, list[Statistics | None]]:
    """Sizes and numbers in their own order, and anything else with the hardest first.

    A row has a cell for each agent, which is None where it has no episode that counts.
    """
    groups = [{name: cell for name, cell in row.by[split].items() if cell.episodes} for row in rows]

    def place(name: str) -> float:
        if split in ("size", "faults"):
            return _SIZES.index(name) if split == "size" else int(name)
        played = [group[name] for group in groups if name in group]
        return sum(cell.successes for cell in played) / sum(cell.episodes for cell in played)

    names = sorted({name for group in groups for name in group})
    return {name: [group.get(name) for group in groups] for name in sorted(names, key=place)}


def pass_rates(figures: Statistics | ChainFigures, k: int) -> PassRates | None:
    return next((rates for rates in figures.pass_k if rates.k == k), None)


def shade(rate: float) -> int:
    """From 0 to 5. The ends are kept for "never" and "always"."""
    return 5 if rate == 1 else 1 + int(rate * 4) if rate else 0


def pairs(cohort: Cohort) -> list[dict[Metric, Difference]]:
    found: dict[tuple[str, str], dict[Metric, Difference]] = {}
    for each in cohort.differences:
        found.setdefault((each.first, each.second), {})[each.metric] = each
    return list(found.values())


def seconds(amount: float | None) -> str:
    if amount is None:
        return "-"
    if amount < 0.9995:
        return "<1 ms" if amount < 0.001 else f"{1000 * amount:.0f} ms"
    return f"{amount:,.1f} s"


def tenths(mean: float) -> str:
    """A little never reads as none."""
    return "<0.1" if 0 < mean < 0.05 else f"{mean:.1f}"


def points(share: float) -> str:
    """A gap that is there never reads as none."""
    if not share:
        return "0"
    return f"{100 * share:+.{0 if abs(share) >= 0.01 else 2}f}".replace("-", "\N{MINUS SIGN}")
