"""`arena export`."""

from pathlib import Path
from typing import Annotated

import typer

from arena.cli import options
from arena.cli.console import read_runs, remark
from arena.errors import InputError, unknown


def export(
    folders: options.Runs,
    form: Annotated[
        str,
        options.option(
            "csv is a table of episodes, atif has trajectories in Harbor's format, and chat has the "
            "successes as conversations for fine-tuning.",
            "csv|atif|chat",
            "--format",
        ),
    ],
    out: Annotated[Path, options.option("The file to write. It must be new.", "FILE")],
    failures: Annotated[
        bool, typer.Option("--failures", help="With --format chat: keep the failures too.")
    ] = False,
    labels: options.Labels = None,
    one_set: options.OneSet = False,
) -> None:
    """Write the episodes of runs in a format that other tools read."""
    from arena.export import CHAT_WITH_FAILURES, FORMATS, Export
    from arena.scoring.wording import counted
    from arena.store import writer

    if form not in FORMATS:
        raise unknown("format", form, FORMATS)
    if failures and form != "chat":
        raise InputError(f"--failures goes with --format chat; {form} has the failures already")
    writer.check_new_file(out)
    collection = read_runs(folders, labels, one_set=one_set)
    job = Export(collection, CHAT_WITH_FAILURES if failures else FORMATS[form])
    writer.write_new_file(out, job.lines())
    for line in job.remarks:
        remark(line)
    remark(f"wrote {counted(job.written, 'episode')} to {out}")
