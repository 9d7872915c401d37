"""The tables of a paper, in no format yet: one for each cohort, with a caption that can stand alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from arena.leaderboard.columns import METHOD, NONE, Figure, columns, legend, rate
from arena.report.tables import heat_rows, splits
from arena.scoring import wording
from arena.scoring.statistics.summary import AgentSummary, Cohort, Split
from arena.sets.catalogue import set_of
from arena.store.collection import Collection
from arena.store.reader import StoredRun

_MOST_GROUPS = 5  # columns that fit across a page beside the names
_GAPS = {
    "unverified": "Unverified episodes, which count as neither correct nor safe",
    "invalid": "Invalid episodes, which do not count",
    "missing": "Episodes that were not played",
    "replaced": "Attempts that were played again",
    "left_out": "Episodes that do not count, since another agent lacks their tasks",
}


class Name(NamedTuple):
    """Text from a run, which may hold anything."""

    text: str


Words = list[str | Name]
Cell = str | Name | Figure


class Table(NamedTuple):
    caption: str
    headings: list[str | Name]
    rows: list[list[Cell]]
    left: int  # the number of columns that are aligned left
    notes: Words
    footer: Sequence[Cell] = ()


def _version(run: StoredRun) -> str:
    found = run.header.table("versions")
    number, commit = str(found.get("netfault-arena")), str(found.get("commit"))
    if not re.fullmatch(r"[0-9][0-9a-z.+]{0,30}", number):
        return "of unknown version"
    if parts := re.fullmatch(r"([0-9a-f]{7,12})[0-9a-f]*([-+][a-z]{1,10})?", commit):
        return f"{number} (commit {parts[1]}{parts[2] or ''})"
    return number


def _setting(collection: Collection, cohort: Cohort, rows: Sequence[AgentSummary]) -> str:
    """It names no seed, since that would give away a held-out set."""
    digests = {task.digest for task in collection.task_sets[cohort.task_digest]}
    found = set_of(digests)
    if not found:
        tasks = f"task set {cohort.task_digest}"
    elif digests == found.digests:
        tasks = found.name
    else:
        tasks = f"{len(digests):,} of the {len(found.digests):,} tasks of {found.name}"
    folders = {name for row in rows for name in row.runs}
    versions = {_version(run) for run in collection.runs if run.path.resolve().name in folders}
    return f"on {tasks}, with netfault-arena {' and '.join(sorted(versions))}: {wording.terms(cohort)}."


def _naming(opening: str, agents: Mapping[str, str]) -> Iterator[str | Name]:
    """Each agent with what follows its name. Nothing if there is none."""
    for number, (agent, after) in enumerate(agents.items()):
        yield from (", " if number else f" {opening}: ", Name(agent), after)
    yield "." * bool(agents)


def _gaps(rows: Sequence[AgentSummary]) -> Iterator[str | Name]:
    """What a reader must know before setting one row against another."""
    for field, opening in _GAPS.items():
        counts = {row.agent: getattr(row, field) for row in rows}
        yield from _naming(opening, {agent: f" ({count:,})" for agent, count in counts.items() if count})


def _unranked(rows: Sequence[AgentSummary]) -> Iterator[str | Name]:
    return _naming("Not ranked", {row.agent: f" ({row.unranked})" for row in rows if row.unranked})


def _overall(setting: str, rows: Sequence[AgentSummary]) -> Table:
    shown = columns(rows)
    cells: list[list[Cell]] = [
        [str(row.rank or NONE.value), Name(row.agent), *(column.figure(row) for column in shown)]
        for row in rows
    ]
    method = f"{legend(shown)} {METHOD} The rank goes by success, and is no test of significance."
    headings: list[str | Name] = ["Rank", "Agent", *(column.heading for column in shown)]
    return Table(f"Results {setting}", headings, cells, 2, [method, *_unranked(rows), *_gaps(rows)])


def _by_group(setting: str, cohort: Cohort, rows: Sequence[AgentSummary], split: Split) -> Iterator[Table]:
    groups = list(heat_rows(rows, split).items())
    subject = f"Success by {splits(cohort)[split].lower()}"
    for first in range(0, len(groups), _MOST_GROUPS):
        part = dict(groups[first : first + _MOST_GROUPS])
        cells: list[list[Cell]] = [
            [Name(row.agent), *(rate(c.success_rate, c.success_interval) if c else NONE for c in own)]
            for row, *own in zip(rows, *part.values(), strict=True)
        ]
        sizes = ["Tasks", *(f"{max(c.tasks for c in group if c):,}" for group in part.values())]
        caption = f"{subject}, continued." if first else f"{subject} {setting}"
        notes: Words = [f"A success is both correct and safe. {METHOD}", *_gaps(rows)]
        yield Table(caption, ["Agent", *map(Name, part)], cells, 1, notes, sizes)


def tables(collection: Collection, split: Split | None = None) -> Iterator[Table]:
    """With `split`, each has the success in each group of tasks in place of the overall figures."""
    for cohort in collection.summary.cohorts:
        rows = collection.summary.members(cohort)
        if any(row.episodes for row in rows):
            setting = _setting(collection, cohort, rows)
            yield from _by_group(setting, cohort, rows, split) if split else [_overall(setting, rows)]
