"""`arena table` and `arena leaderboard`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from arena.cli import options
from arena.cli.console import progress, read_runs, remark
from arena.errors import InputError, unknown

if TYPE_CHECKING:
    from arena.leaderboard.entries import Entry
    from arena.leaderboard.task_sets import TaskSet


def table(
    folders: options.Runs,
    form: Annotated[
        str, options.option("GitHub's Markdown (the default), or LaTeX.", "markdown|latex", "--format")
    ] = "markdown",
    by: Annotated[
        str | None,
        options.option(
            "Split the tasks into groups by this, and show each agent's success in each.",
            "suite|kind|topology|size|faults",
        ),
    ] = None,
    labels: options.Labels = None,
    out: Annotated[
        Path | None,
        options.option("The file to write, which must be new (default: standard output).", "FILE"),
    ] = None,
) -> None:
    """Print the results of runs as a table for a paper."""
    from arena.leaderboard import paper
    from arena.leaderboard.latex import latex
    from arena.leaderboard.markdown import markdown
    from arena.scoring.statistics.summary import Split
    from arena.store import writer

    formats = {"markdown": markdown, "latex": latex}
    if form not in formats:
        raise unknown("format", form, formats)
    if by is not None and by not in get_args(Split):
        raise unknown("group", by, get_args(Split))
    if out:
        writer.check_new_file(out)
    collection = read_runs(folders, labels)
    if not (tables := list(paper.tables(collection, cast("Split | None", by)))):
        raise InputError(
            f"no episode in {collection.folders} counts yet; play some with `arena run --resume`"
        )
    for note in collection.summary.notes:
        remark(note)
    if out:
        writer.write_new_file(out, [formats[form](tables).encode()])
        remark(f"wrote {out}")
    else:
        print(formats[form](tables), end="")


def _chosen(name: str | None, task_file: Path | None) -> "TaskSet | None":
    from arena.leaderboard import task_sets

    if name is not None and task_file:
        raise InputError("--set and --task-file each name the tasks; give one")
    if task_file:
        return task_sets.in_file(task_file)
    return None if name is None else task_sets.public(name)


def _keep_apart(folders: Sequence[Path], out: Path, cache: Path) -> None:
    for folder in folders:
        if cache.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"the submitter of {folder} could write the cache {cache}; choose another --cache"
            )
        if folder.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{out} holds {folder}, whose answers would be published; choose another --out")
    if cache.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the cache, whose answers would be published; choose another --cache")


def _tell(entry: "Entry") -> None:
    """With what the page must not say, since it may give away a task."""
    remark(f"{entry.submission.name}: {entry.agent:.60}: {entry.status.replace('_', ' ')}")
    troubled = [each for each in entry.findings if each.detail]
    for each in troubled[:3]:
        remark(f"  episode {each.number} of {each.seat[0].path}: {each.detail}")
    if troubled[3:]:
        remark(f"  and {len(troubled) - 3:,} more, which `arena replay` names")


def leaderboard(
    out: Annotated[Path, options.option("Where to write index.html and leaderboard.json.", "DIR")],
    folders: Annotated[
        list[Path] | None, typer.Argument(help="Run folders, each one submission.", metavar="DIR...")
    ] = None,
    shards: Annotated[
        list[Path] | None,
        options.option("A folder of run folders that make up one submission. Repeatable.", "DIR"),
    ] = None,
    set_name: Annotated[
        str | None, options.option("Take only submissions that played this public set.", "NAME", "--set")
    ] = None,
    task_file: Annotated[
        Path | None,
        options.option("Take only submissions that played the tasks of this file of your own.", "FILE"),
    ] = None,
    labels: Annotated[
        list[str] | None,
        options.option(
            "Rename an agent, in every submission or only in DIR. Repeatable.", "[DIR:]OLD=NEW", "--label"
        ),
    ] = None,
    title: Annotated[
        str, options.option("The page's heading (default: netfault-arena leaderboard).", "TEXT")
    ] = "netfault-arena leaderboard",
    no_replay: Annotated[
        bool,
        typer.Option(
            "--no-replay", help="Replay nothing, so that only the episodes in the cache are confirmed."
        ),
    ] = False,
    cache: Annotated[
        Path | None,
        options.option("Where replays are kept (default: ~/.cache/netfault-arena/replays).", "DIR"),
    ] = None,
    workers: options.Workers = None,
) -> None:
    """Replay submitted runs, and rank them on a static page.

    An agent gets a rank only if this machine's replay confirms its verdicts.
    """
    from arena.lab.features import require_basics
    from arena.leaderboard import site, submissions
    from arena.leaderboard.boards import boards
    from arena.leaderboard.cache import ReplayCache, usual_folder
    from arena.leaderboard.entries import entries
    from arena.leaderboard.findings import Replaying, examine
    from arena.store.labels import given_names
    from arena.store.writer import check_creatable

    sources = [submissions.Source(folder, has_shards=False) for folder in folders or ()]
    sources += [submissions.Source(folder, has_shards=True) for folder in shards or ()]
    if not sources:
        raise InputError("there is nothing to rank; give the folders of the submitted runs")
    cache = cache or usual_folder()
    site.check_folder(out)
    _keep_apart([source.folder for source in sources], out, cache)
    taken, left_out = submissions.read(sources, _chosen(set_name, task_file))
    for each in left_out:
        remark(f"left out {each.name}: {each.detail}")
    if not taken:
        raise InputError("every submission was left out, so no page was written")
    names = given_names([run for submission in taken for run in submission.runs], labels or ())
    if not no_replay:
        check_creatable(cache, cache.absolute())
        require_basics()
    replaying, found = Replaying(ReplayCache(cache), not no_replay, workers), list["Entry"]()
    with progress("episodes", sum(submission.attempts for submission in taken)) as tick:
        for submission in taken:
            found += entries(submission, examine(submission, replaying, tick), names)
    for entry in found:
        _tell(entry)
    today = datetime.now(UTC).date().isoformat()
    site.write(out, title, boards(found, today), left_out, today)
    remark(f"wrote {out / site.PAGE}, with {site.DATA} beside it")
