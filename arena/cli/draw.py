"""`arena draw` and `arena schema`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from arena.cli import options
from arena.cli.console import remark
from arena.cli.options import option
from arena.errors import InputError, unknown

if TYPE_CHECKING:
    from arena.task import Task

_FORMATS = (".png", ".svg", ".pdf")


def _stored(source: Path, wanted: str | None) -> "Task":
    from arena.generation import task_file
    from arena.store.reader import StoredRun

    if (
        source.suffix.lower() in (".conf", ".dot", ".gv", ".mn", ".gml", ".graphml", ".xml")
        or ".py:" in source.name
    ):
        raise InputError(f"{source} holds no tasks; for a topology file, give --topology {source}")
    is_run = source.is_dir()
    tasks = StoredRun(source).tasks() if is_run else (named.task for named, _ in task_file.each_entry(source))
    number = 0
    for number, task in enumerate(tasks, start=1):
        if wanted is None:
            remark("drawing the first task; --task chooses another")
        if wanted in (None, task.id, str(number)):
            return task
    missing = f"no task {wanted!r:.70}; give its id, or a number from 1 to {number}" if number else "no task"
    raise InputError(f"{source} has {missing}")


def _drawn(seed: str | None, wanted: str, chosen: dict[str, Any]) -> "Task":
    """Through the gates, since they decide which draw a run of this seed plays."""
    from arena.runner.task_source import DrawnTasks
    from arena.settings import MAX_TASKS, DrawSettings

    if not (wanted.isdecimal() and len(wanted) < 10 and 1 <= int(wanted) <= MAX_TASKS):
        raise InputError(f"without a task file or run folder, --task is a number from 1 to {MAX_TASKS}")
    draw = DrawnTasks(seed, int(wanted), DrawSettings(**chosen)).draw
    for line in (*draw.remarks, f"seed {draw.seed}"):
        remark(line)
    return draw.task(int(wanted) - 1)[0]


def draw(
    out: Annotated[Path, option("The picture to write: a new .png, .svg or .pdf file.", "FILE")],
    source: Annotated[
        Path | None,
        typer.Argument(
            help="The task file or run folder that holds the task (default: a freshly drawn task).",
            metavar="[FILE|DIR]",
        ),
    ] = None,
    task: Annotated[
        str | None, option("Which task: its number, from 1 (the default), or its id.", "N|ID")
    ] = None,
    show_faults: Annotated[
        bool, typer.Option("--show-faults", help="Mark the faults and requests, which gives the task away.")
    ] = False,
    seed: options.Seed = None,
    suite: options.Suite = None,
    network: options.Network = None,
    topology: options.Topology = None,
    size: options.Size = None,
    faults: options.Faults = None,
    kinds: options.Kinds = None,
    without: options.Without = None,
    weights: options.Weights = None,
) -> None:
    """Write a picture of a task's network."""
    from arena.runner.settings import flag
    from arena.settings import DrawSettings
    from arena.store import writer

    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"--out must end in one of {', '.join(_FORMATS)}, and {out} does not")
    writer.check_new_file(out)
    chosen = options.given(DrawSettings, locals())
    if source and (drawing := [*chosen, *["seed"] * (seed is not None)]):
        raise InputError(f"{flag(min(drawing))} is for a new task, and cannot be used with {source}")
    found = _stored(source, task) if source else _drawn(seed, "1" if task is None else task, chosen)

    from arena.picture.figure import render

    writer.write_new_file(out, [render(found, show_faults, out.suffix.lower().removeprefix("."))])
    print(f"wrote {out}")


def schema(
    what: Annotated[
        str, typer.Argument(help="Which type of file.", metavar="[topology|incident|intent]")
    ] = "topology",
) -> None:
    """Print the JSON Schema of a topology file, an incident, or what `arena learn` writes."""
    from arena.generation.incident_file import Incident
    from arena.topologies.files import document
    from arena.topologies.labs.intent_file import IntentFile

    models: dict[str, Any] = {"topology": document.Topology, "incident": Incident, "intent": IntentFile}
    if what not in models:
        raise unknown("schema", what, models)
    print(json.dumps(document.schema(models[what]), indent=2))
