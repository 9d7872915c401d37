"""`arena show`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arena.cli import options
from arena.cli.console import read_runs
from arena.errors import InputError
from arena.escape import visible_line

if TYPE_CHECKING:
    from arena.report.terminal import Line
    from arena.store.collection import Collection, Played


def _listing(collection: "Collection") -> Iterator["Line"]:
    """Padded by hand: rich takes many seconds over ten thousand rows."""
    from arena.report.episode_view import outcome
    from arena.scoring.wording import why_it_failed

    rows = [["episode", "agent", "task", "outcome", "steps", "why it failed"]]
    for played in collection.episodes():
        score = played.score
        reasons = visible_line(why_it_failed(score))
        agent = visible_line(played.agent)
        rows.append([str(played.number), agent, score.task.id, outcome(played), str(score.steps), reasons])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip(), "heading" if row is rows[0] else None


def _find(collection: "Collection", name: str) -> list["Played"]:
    """A number comes before a task id that looks like one."""
    of_task, last = [], 0
    for played in collection.episodes():
        if str(last := played.number) == name:
            return [played]
        if played.record.task_id == name:
            of_task.append(played)
    if not of_task:
        remedy = f"give a number up to {last}, or a task id" if last else "it has none yet"
        raise InputError(f"{collection.runs[0].path} has no episode {name!r:.70}; {remedy}")
    return of_task


def _in_full(episodes: list["Played"]) -> Iterator["Line"]:
    from arena.report import terminal
    from arena.report.episode_view import episode_view, outcome
    from arena.report.task_view import task_view

    task = task_view(episodes[0].task)
    yield from terminal.network_lines(task)
    yield from terminal.task_lines(task)
    for played in episodes:
        episode = episode_view(played)
        yield f"\nEpisode {played.number}: {visible_line(played.agent)}", "heading"
        yield f"  {', '.join(episode['facts'])}", None
        yield from terminal.timeline(task, episode["stages"])
        yield from terminal.printed_lines(episode["printed"])
        yield f"\nOutcome: {outcome(played)}. {episode['verdict']}", "good" if played.score.success else "bad"


def _debates(folder: Path, wanted: str | None) -> Iterator["Line"]:
    from arena.debate.store import stored
    from arena.debate.summary import summary
    from arena.store.reader import StoredRun

    debates = {str(number): debate for number, debate in enumerate(stored(StoredRun(folder)), start=1)}
    if not debates or wanted not in (None, *debates):
        raise InputError(f"{folder} has {len(debates)} debates; give the number of one, from 1")
    for number in [wanted] if wanted else debates:
        yield f"Debate {number}", "heading"
        yield f"{summary(debates[number], in_full=True)}\n", None


def show(
    folder: options.Run,
    episode: Annotated[
        str | None,
        typer.Argument(
            help="The number of an episode or debate, or a task's id for all its episodes.",
            metavar="[EPISODE]",
        ),
    ] = None,
) -> None:
    """List a run's episodes or debates, or show one in full."""
    from arena.report.terminal import print_lines
    from arena.store.reader import DEBATES

    if os.path.lexists(folder / DEBATES):
        print_lines(_debates(folder, episode))
        return
    collection = read_runs([folder], notes=False)
    print_lines(_listing(collection) if episode is None else _in_full(_find(collection, episode)))
