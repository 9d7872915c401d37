"""`arena compare`."""

import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arena.cli import options
from arena.cli.console import one_line, read_runs, remark, table
from arena.errors import ArenaError, InputError

if TYPE_CHECKING:
    from arena.compare.comparison import Comparison, Pair

WORSE = 3  # the exit code
_MOST_STEP_CHANGES = 5  # a model's steps differ on nearly every task


def _print_changes(pair: "Pair") -> None:
    from arena.compare import wording
    from arena.scoring.wording import counted

    in_steps = [change for change in pair.changes if change.change in ("slower", "quicker")]
    in_verdict = pair.changes[: len(pair.changes) - len(in_steps)]
    largest = sorted(in_steps, key=lambda change: -abs(change.new.steps - change.old.steps))
    if not pair.changes:
        print("\nNo task changed.")
        return
    print(f"\n{counted(len(pair.changes), 'task')} changed. Open an episode with `arena show DIR EPISODE`.")
    shown = [*in_verdict, *largest[:_MOST_STEP_CHANGES]]
    table(wording.CHANGE_HEADINGS, (wording.change_row(change, pair) for change in shown))
    if rest := len(pair.changes) - len(shown):
        print(f"And {rest:,} with smaller changes in steps alone, which --json lists.")


def _print(comparison: "Comparison") -> None:
    from arena.compare import wording

    for at, pair in enumerate(comparison.pairs):
        findings = [line for finding in pair.findings for line in wording.finding_lines(finding, pair)]
        footnotes = wording.footnotes(pair, comparison.level)
        for line in (*["", ""] * bool(at), *wording.heading(pair), "", *findings, "", *footnotes):
            print(one_line(line))
        if pair.paired:
            _print_changes(pair)
    for note in comparison.notes:
        print(f"\n{one_line(note)}")


def _check_can_judge(comparison: "Comparison") -> None:
    """A gate that could not have failed must not pass."""
    from arena.compare.comparison import shortfalls
    from arena.compare.wording import too_few

    for pair in comparison.pairs:
        for line in shortfalls(pair.old, pair.new):
            raise ArenaError(f"cannot judge an incomplete run: {line}")
    if comparison.verdict == "too_few_tasks":
        small = next(pair for pair in comparison.pairs if not pair.can_detect)
        raise InputError(f"too few tasks for --fail-if-worse: {too_few(small, comparison.level)}")


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(
            help="The two sides. Each is a run folder, DIR:AGENT for one of its agents, or DIR,DIR for the "
            "shards of one run.",
            metavar="OLD NEW",
        ),
    ],
    agents: Annotated[
        list[str] | None,
        options.option(
            "Compare only this agent. Give it twice to name OLD's agent and then NEW's.", "NAME", "--agent"
        ),
    ] = None,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="Compare runs that played different tasks of the same suites.")
    ] = False,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="Exit with 3 if NEW is less often right, less safe or slower."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say which of two runs or agents is more often right, safer and quicker.

    \b
    arena compare runs/monday runs/tuesday --fail-if-worse
    arena compare runs/both:before runs/both:after
    """
    from arena.compare import comparison, matching, sides, wording

    @cache
    def read(folders: tuple[Path, ...]) -> dict[str, sides.Side]:
        return sides.read(read_runs(folders, notes=False))

    old, new = matching.choose(runs, agents or [])
    found = comparison.compare(matching.match(old, read(old.folders), new, read(new.folders)), unpaired)
    if fail_if_worse:
        _check_can_judge(found)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        _print(found)
    sys.stdout.flush()
    if fail_if_worse and found.verdict == "worse":
        remark(f"arena: regression: {wording.regressions(found)}")
        raise typer.Exit(WORSE)
