"""Progress and remarks on standard error, tables on standard output. Users' text is never markup.

Every command imports this, so what is slow to load waits until it is used.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from arena.escape import visible_line

if TYPE_CHECKING:
    from arena.store.collection import Collection


def one_line(text: str) -> str:
    """With no character that a terminal would obey."""
    return visible_line(" ".join(text.splitlines()))


def remark(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def read_runs(
    folders: Sequence[Path], labels: Sequence[str] | None = (), *, one_set: bool = False, notes: bool = True
) -> "Collection":
    """`labels` are the values of `options.Labels`. With `notes`, it says what was pooled or left out."""
    from arena.store.collection import Collection

    collection = Collection(folders, labels or (), one_set)
    for line in [*collection.remarks, *collection.notes * notes]:
        remark(line)
    return collection


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """What an agent or its subprocesses print must not mix with the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description:<9}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    bar = Progress(*columns, console=console, redirect_stdout=console.is_terminal)
    job = bar.add_task(what, total=total)
    # Off a terminal, the bar is printed once at the end, and not at all before an error.
    if console.is_terminal:
        bar.start()
    try:
        yield lambda: bar.advance(job)
    except BaseException:
        bar.live.transient = True
        raise
    else:
        if not console.is_terminal:
            console.print(bar)
    finally:
        bar.live.stop()


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [
        Column(name, justify="right" if numeric and at else "left", overflow="fold", no_wrap=not at)
        for at, name in enumerate(headings)
    ]
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(grid)
