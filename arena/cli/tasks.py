"""`arena generate`, `verify` and `baselines`, and the gating of all tasks that `arena run` shares."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arena.cli import options
from arena.cli.console import progress, remark

if TYPE_CHECKING:
    from arena.cluster.executor import Cluster
    from arena.runner.task_source import DrawnTasks, StoredTasks
    from arena.task import Task


def gate_all(
    source: "DrawnTasks | StoredTasks", workers: int | None, cluster: "Cluster | None" = None
) -> dict[int, "Task"]:
    """The tasks that pass, by their index in the source."""
    from arena.parallel import in_order
    from arena.runner.task_source import DrawnTasks, StoredTasks

    for line in source.remarks:
        remark(line)
    if isinstance(source, DrawnTasks):
        remark(f"seed {source.draw.seed}")
        for kind, lacking in source.draw.unavailable.items():
            remark(f"unavailable here: {kind}, which needs {lacking}")
    indices = range(source.count)
    with progress("tasks", source.count) as tick:
        results = cluster.gate(source, tick) if cluster else in_order(source.gate, indices, workers, tick)
    for index, gated in enumerate(results):
        source.note(index, gated)
        for line in source.remarks_on(index, gated) if isinstance(source, StoredTasks) else ():
            remark(line)
    for reason, number in source.replaced.most_common():
        remark(f"replaced {number} draw{'s' * (number > 1)}: {reason}")
    return {index: gated.task for index, gated in enumerate(results) if gated.task}


def generate(
    out: Annotated[
        Path, typer.Option(help="The task file to write, as JSON Lines. It must be new.", metavar="FILE")
    ],
    tasks: options.Tasks = None,
    seed: options.Seed = None,
    set: options.Set = None,
    twin: options.Twin = None,
    suite: options.Suite = None,
    network: options.Network = None,
    topology: options.Topology = None,
    size: options.Size = None,
    faults: options.Faults = None,
    kinds: options.Kinds = None,
    without: options.Without = None,
    weights: options.Weights = None,
    workers: options.Workers = None,
) -> None:
    """Draw tasks, prove them on live networks, and save them.

    Play the file later with `arena run --task-file FILE`.
    """
    from arena.runner.settings import RunSettings
    from arena.runner.task_source import source_of
    from arena.store import writer

    writer.check_new_file(out)
    settings = RunSettings(**options.given(RunSettings, locals()))
    settings.check()
    drawn = gate_all(source_of(settings, options.DEFAULT_TASKS), workers)
    writer.write_new_file(out, writer.task_lines(drawn.values()))
    print(f"wrote {len(drawn)} task{'s' * (len(drawn) > 1)} to {out}")


def verify(
    file: Annotated[
        Path,
        typer.Argument(
            help="A task file from `arena generate`, an incident in YAML, or NetArena's error_config.json.",
            metavar="FILE",
        ),
    ],
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Check that a file's tasks can be used on this machine.

    Each task is built as a live network and put through the gates: the tests that its faults break something
    and that its reference solution works. Those that fail are named, with the reason.
    """
    from arena.runner.task_source import from_file

    source = from_file(file)
    usable = gate_all(source, workers)
    if not as_json:
        print(f"{len(usable)} of {source.count} tasks can be used")
        return
    rows = [
        {
            "name": name,
            "id": task.id,
            "usable": index in usable,
            "reason": source.left_out.get(index),
            "inert": [fault.kind for fault in usable.get(index, task).stage.faults if fault.inert],
        }
        for index, (name, task, *_) in enumerate(source.named)
    ]
    print(json.dumps({"usable": len(usable), "left_out": len(source.left_out), "tasks": rows}, indent=2))


def baselines(
    name: Annotated[str, typer.Argument(help="A public set: one of `arena list sets`.", metavar="SET")],
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Unpack the built-in agents' stored run on a public set.

    Nothing is played. Give the folder to `arena report` or `arena table` to set your agent beside them.
    """
    from arena.cli.scoreboard import print_summary
    from arena.report.publish import conclude
    from arena.sets.baselines import unpack
    from arena.sets.catalogue import public_set
    from arena.store.writer import new_folder

    unpack(public_set(name), out := out or new_folder("runs"))
    print_summary(conclude(out), as_json)
    sys.stdout.flush()
    remark(f"wrote {out}, with report.html")
