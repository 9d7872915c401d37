"""A summary as the terminal shows it."""

from collections.abc import Sequence
from itertools import pairwise

from arena.cli.console import one_line, table
from arena.report import tables
from arena.scoring import wording
from arena.scoring.statistics.summary import AgentSummary, Cohort, Summary
from arena.scoring.wording import percent


def _rates(rows: Sequence[AgentSummary], cohort: Cohort) -> None:
    headings = ["agent", "rank", "success", "correct", "safe", "latency"]
    lines = []
    for row in rows:
        lines.append(
            [
                row.agent,
                str(row.rank or "-"),
                wording.with_interval(row.success_rate, row.success_interval),
                wording.with_interval(row.correct_rate, row.correct_interval),
                wording.with_interval(row.safe_rate, row.safe_interval),
                "-" if row.latency_steps is None else f"{row.latency_steps:.1f}",
            ]
        )
        if cohort.k > 1:
            rates = tables.pass_rates(row, cohort.k)
            lines[-1] += [percent(rates.pass_at_k), percent(rates.pass_hat_k)] if rates else ["-", "-"]
    table(headings + [f"pass@{cohort.k}", f"pass^{cohort.k}"] * (cohort.k > 1), lines, numeric=True)


def _counts(rows: Sequence[AgentSummary]) -> None:
    columns = {
        "successes": [f"{row.successes} of {row.episodes}" for row in rows],
        "failures": [str(row.failures) for row in rows],
        "unverified": [str(row.unverified) for row in rows],
        "invalid": [str(row.invalid) for row in rows],
    }
    for heading, field in (
        ("replaced", "replaced"),
        ("not played", "missing"),
        ("left out", "left_out"),
        ("bad replies", "protocol_errors"),
    ):
        if any(getattr(row, field) for row in rows):
            columns[heading] = [str(getattr(row, field)) for row in rows]
    if any(row.cost is not None or row.input_tokens is not None for row in rows):
        columns["cost per success"] = [wording.cost_per_success(row) for row in rows]
    table(["agent", *columns], zip((row.agent for row in rows), *columns.values(), strict=True), numeric=True)


def _checks(rows: Sequence[AgentSummary]) -> None:
    if found := tables.check_rows(rows):
        lines = ([f"{job}: {name}", *map(wording.tallied, cells)] for (job, name), cells in found.items())
        print()
        table(["checks passed/made", *(row.agent for row in rows)], lines, numeric=True)


def _chains(chained: tables.Chained, k: int) -> None:
    lines = []
    for label, figures in chained.items():
        lines.append([label, wording.rated(figures.stages), wording.rated(figures.whole)])
        if k > 1:
            rates = tables.pass_rates(figures, k)
            lines[-1] += [percent(rates.pass_at_k), percent(rates.pass_hat_k)] if rates else ["-", "-"]
        lines[-1].append(wording.share(figures.false_claims))
    repeated = [f"pass@{k}", f"pass^{k}"] * (k > 1)
    print()
    table(["chains", "stages passed", "whole chains", *repeated, "false claims"], lines, numeric=True)


def _stages(chained: tables.Chained) -> None:
    """By kind alone: fifteen numbers are for the report."""
    lines = ([kind, *map(wording.share, cells)] for kind, cells in tables.stage_rows(chained).items())
    print()
    table(["stages passed", *chained], lines, numeric=True)


def _notes(rows: Sequence[AgentSummary], cohort: Cohort) -> list[str]:
    # Neighbours only: the report and the JSON have every pair.
    neighbours = set(pairwise(row.agent for row in rows if row.rank))
    notes = [
        wording.comparison(found)
        for found in cohort.differences
        if (found.first, found.second) in neighbours and found.metric != "correct"
    ]
    for reason in dict.fromkeys(row.unranked for row in rows if row.unranked):
        notes.append(
            f"Not ranked ({reason}): {', '.join(row.agent for row in rows if row.unranked == reason)}"
        )
    return [
        *notes,
        "Brackets are 95% intervals.",
        f"Latency is the mean steps to {wording.goal(cohort)}, "
        f"with an unsolved task counted as {cohort.unsolved_steps}.",
    ]


def print_summary(summary: Summary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    for cohort in summary.cohorts:
        rows = summary.members(cohort)
        seeds = dict.fromkeys(seed for row in rows for seed in row.seeds)
        date = max((row.date or "" for row in rows), default="")
        heading = f"Cohort {cohort.number}: " * (len(summary.cohorts) > 1) + wording.terms(cohort)
        print("\n" * (cohort.number > 1) + heading)
        print(one_line(", ".join(filter(None, [*(f"seed {seed}" for seed in seeds), date]))) + "\n")
        _rates(rows, cohort)
        print()
        _counts(rows)
        _checks(rows)
        if chained := tables.chained(rows):
            _chains(chained, cohort.k)
            _stages(chained)
        print("", *map(one_line, _notes(rows, cohort)), sep="\n")
    for usual, isolated in summary.twins():
        if chained := tables.side_by_side(summary, (usual, isolated)):
            print(
                f"\nThe same chains without and with isolation: cohorts {usual.number} and {isolated.number}"
            )
            _chains(chained, min(usual.k, isolated.k))
    if summary.notes:
        print("", *map(one_line, summary.notes), sep="\n")
