"""`arena export`."""

from pathlib import Path
from typing import Annotated

from arena.cli import options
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
    from arena import store
    from arena.cli.console import remark
    from arena.collection import Collection
    from arena.export import FORMATS, Export
    from arena.scoring.wording import counted

    if form not in FORMATS:
        raise unknown("format", form, FORMATS)
    store.check_new_file(out)
    collection = Collection(folders)
    job = Export(collection, FORMATS[form])
    store.write_new_file(out, job.lines())
    for line in [*collection.remarks, *job.remarks]:
        remark(line)
    remark(f"wrote {counted(job.written, 'episode')} to {out}")
