"""`arena report`."""

import sys
from pathlib import Path
from typing import Annotated

from arena.cli import options
from arena.cli.console import read_runs, remark
from arena.errors import InputError


def report(
    folders: options.Runs,
    out: Annotated[
        Path | None,
        options.option(
            "The folder to write (default: the run's own, or for several runs a new one in reports/).", "DIR"
        ),
    ] = None,
    labels: options.Labels = None,
    one_set: options.OneSet = False,
    as_json: options.Json = False,
) -> None:
    """Score one or more runs together, and write the summary, the plots and report.html."""
    from arena.cli.scoreboard import print_summary
    from arena.report.publish import publish
    from arena.store import writer
    from arena.store.reader import HEADER

    only = folders[0] if len(folders) == 1 else None
    out = out or only or writer.new_folder("reports")
    if (out / HEADER).exists() and not (only and only.exists() and out.samefile(only)):
        raise InputError(f"{out} holds a run, whose own report would be lost; choose another --out")
    # The scoreboard ends with the notes, and a terminal need not show them twice.
    collection = read_runs(folders, labels, one_set=one_set, notes=as_json or not sys.stdout.isatty())
    writer.check_creatable(out, out.absolute())
    print_summary(publish(collection, out), as_json)
    sys.stdout.flush()
    remark(f"wrote {out / 'report.html'}, with the summary and the plots beside it")
