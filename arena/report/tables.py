"""The summary's figures, arranged as the page's tables need them."""

from collections.abc import Sequence
from typing import NamedTuple

from arena.scoring.measures import Statistics
from arena.scoring.summary import AgentSummary, Cohort, Difference, Metric, Split

SPLITS: dict[Split, str] = {
    "kind": "Fault kind",
    "topology": "Topology",
    "size": "Size",
    "faults": "Number of faults",
}
_SIZES = ["small", "medium", "large"]


class HeatRow(NamedTuple):
    name: str
    cells: list[Statistics | None]  # for each agent; None where it has no episode that counts


def heat_rows(rows: Sequence[AgentSummary], split: Split) -> list[HeatRow]:
    """Sizes and numbers in their own order, and anything else with the hardest first."""

    def place(row: HeatRow) -> float:
        if split in ("size", "faults"):
            return _SIZES.index(row.name) if split == "size" else int(row.name)
        played = [cell for cell in row.cells if cell]
        return sum(cell.successes for cell in played) / sum(cell.episodes for cell in played)

    groups = [{name: cell for name, cell in row.by[split].items() if cell.episodes} for row in rows]
    names = sorted({name for group in groups for name in group})
    return sorted((HeatRow(name, [group.get(name) for group in groups]) for name in names), key=place)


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


def points(share: float) -> str:
    """A gap that is there never reads as none."""
    if not share:
        return "0"
    return f"{100 * share:+.{0 if abs(share) >= 0.01 else 2}f}".replace("-", "\N{MINUS SIGN}")
