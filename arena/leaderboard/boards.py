"""Ranks entries among those on the same tasks under the same limits. All that is here gets published."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from arena.escape import visible_line
from arena.leaderboard.entries import Entry, Status
from arena.leaderboard.task_sets import TaskSet
from arena.scoring.plot import Chart, charts
from arena.scoring.statistics.rows import Traits
from arena.scoring.statistics.summary import AgentSummary, Cohort, Showing, Summary, Terms, summarise
from arena.scoring.verdicts import SCORER
from arena.settings import EpisodeSettings

_LONGEST_NAME = 60
_STATUSES: tuple[Status, ...] = ("confirmed", "not_replayed", "differs")


class Row(NamedTuple):
    agent: str
    submission: str
    status: Status
    reason: str | None  # why it is not confirmed
    rank: int | None
    unranked: str | None  # the reason
    notes: list[str]
    figures: AgentSummary


class Board(NamedTuple):
    tasks: TaskSet
    cohort: Cohort
    has_usual_limits: bool
    rules: list[int]  # of its tasks. The cohort has only the latest
    suites: list[str]  # none unless the suite of every task is known
    rows: list[Row]
    chart: Chart | None  # of the confirmed rows or, if there are none, of those not replayed

    @property
    def title(self) -> str:
        names = {"maintainer": "The maintainer's tasks", "unknown": f"Task set {self.tasks.digest}"}
        return (self.tasks.name or names[self.tasks.origin]) + ", other limits" * (not self.has_usual_limits)


def _short(name: str) -> str:
    name = visible_line(name[: 2 * _LONGEST_NAME])
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _labelled(entries: Sequence[Entry]) -> dict[str, Entry]:
    """Always with the submission, since an agent's name can be made to look like any other."""
    found: dict[str, Entry] = {}
    for entry in entries:
        label = f"{_short(entry.agent)} ({entry.submission.name}{', stored solutions' * entry.is_reference})"
        while label in found:
            label += "'"
        found[label] = entry
    return found


def _terms(tasks: TaskSet, known: Sequence[Traits], settings: EpisodeSettings) -> Terms:
    modes = {task.observe for task in known}
    return Terms(
        tasks=len(tasks.digests),
        task_digest=tasks.digest,
        revision=max(task.revision for task in known),
        rules=max(task.rules for task in known),
        scorer=SCORER,
        settings=settings.observing(modes.pop()) if len(modes) == 1 else settings,
        jobs=tuple(sorted({task.job for task in known})),
        most_stages=max(len(task.stages) for task in known),
    )


def _lookalikes(entry: Entry, entries: Sequence[Entry]) -> Iterator[str]:
    keys = {each.key for each in entry.counted}
    for other in entries:
        if other.submission is entry.submission:
            continue
        if any(each.claimed.steps for each in entry.counted) and keys == {e.key for e in other.counted}:
            yield f"Its commands are all those of {_short(other.agent)} from {other.submission.name}."
        elif other.agent == entry.agent:
            yield f"An agent from {other.submission.name} has this name too."


def _rows(summary: Summary, entries: dict[str, Entry], tasks: int) -> Iterator[Row]:
    rivals = [row.rank for row in summary.agents if row.rank and not entries[row.agent].is_reference]
    for figures in summary.agents:
        entry, unranked = entries[figures.agent], figures.unranked
        if entry.status != "confirmed":
            unranked = "not confirmed"
        elif entry.is_reference:
            unranked = "gives the stored solutions"
        yield Row(
            agent=_short(entry.agent),
            submission=entry.submission.name,
            status=entry.status,
            reason=entry.reason,
            rank=None if unranked else 1 + sum(rival < (figures.rank or 0) for rival in rivals),
            unranked=unranked,
            notes=[*entry.notes(tasks), *_lookalikes(entry, list(entries.values()))],
            figures=figures,
        )


def _chart(summary: Summary) -> Chart:
    """In steps, since a replay confirms no seconds."""
    chart = next(each for each in charts(summary) if each.unit == "steps")
    # Safety is of all episodes here, or it would pay to leave out the harmful ones.
    rows = [
        row.model_copy(update={"harmless_rate": row.safe_rate, "harmless_interval": row.safe_interval})
        for row in chart.rows
    ]
    return chart._replace(rows=rows)


def _board(tasks: TaskSet, settings: EpisodeSettings, entries: Sequence[Entry], today: str) -> Board:
    known = {digest: task for entry in entries for digest, task in entry.submission.tasks.items()}
    terms, some = _terms(tasks, list(known.values()), settings), next(iter(known.values()))
    # Of a task that no submission has, only the digest is at hand.
    whole = [known.get(digest) or some._replace(digest=digest) for digest in sorted(tasks.digests)]
    labelled, summaries = _labelled(entries), {}
    for status in _STATUSES:
        showings = [
            Showing(label, "", terms, [], [], 0, [s._replace(date=today) for s in entry.scores(whole)])
            for label, entry in labelled.items()
            if entry.status == status
        ]
        if showings:
            summaries[status] = summarise(showings)
    rows = [row for summary in summaries.values() for row in _rows(summary, labelled, len(whole))]
    rows.sort(key=lambda row: row.rank is None)
    charted, first = next(iter(summaries.items()))
    return Board(
        tasks=tasks,
        cohort=first.cohorts[0],
        has_usual_limits=settings == EpisodeSettings().limited(tasks.max_steps),
        rules=sorted({task.rules for task in whole}),
        suites=sorted({task.suite for task in whole}) if len(known) == len(whole) else [],
        rows=rows,
        chart=None if charted == "differs" else _chart(first),
    )


def boards(entries: Sequence[Entry], today: str) -> list[Board]:
    """First those whose tasks and limits no submitter chose, and among them the largest."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.submission.task_set, entry.settings].append(entry)
    found = [_board(tasks, settings, members, today) for (tasks, settings), members in groups.items()]

    def place(board: Board) -> tuple[bool, bool, int]:
        is_unknown = board.tasks.origin == "unknown"
        submissions = {row.submission for row in board.rows}
        return (
            is_unknown,
            not board.has_usual_limits,
            -len(submissions if is_unknown else board.tasks.digests),
        )

    return sorted(found, key=place)
