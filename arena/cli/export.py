"""`arena export`."""

from pathlib import Path
from typing import Annotated

from arena.cli import options
from arena.cli.console import remark
from arena.errors import unknown


def export(
    folders: options.Runs,
    form: Annotated[
        str,
        options.option(
            "A table of episodes, Harbor's trajectories, or successes for fine-tuning.",
            "csv|atif|chat",
            "--format",
        ),
    ],
    out: Annotated[Path, options.option("A new file.", "FILE")],
) -> None:
    """Write the episodes of runs in a format that other tools read."""
    from arena.export import FORMATS, Export
    from arena.scoring.wording import counted
    from arena.store import writer
    from arena.store.collection import Collection

    if form not in FORMATS:
        raise unknown("format", form, FORMATS)
    writer.check_new_file(out)
    collection = Collection(folders)
    job = Export(collection, FORMATS[form])
    writer.write_new_file(out, job.lines())
    for line in [*collection.remarks, *job.remarks]:
        remark(line)
    remark(f"wrote {counted(job.written, 'episode')} to {out}")
