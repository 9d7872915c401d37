"""`arena generate` and `arena verify`, and the two sources of tasks that `arena run` shares with them."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arena.cli import options
from arena.errors import InputError

if TYPE_CHECKING:
    from arena.cluster.executor import Cluster
    from arena.generation.task_file import Checked
    from arena.settings import DrawSettings
    from arena.task import Task


def draw_tasks(
    count: int | None,
    seed: str | None,
    settings: "DrawSettings",
    workers: int | None,
    cluster: "Cluster | None" = None,
) -> tuple[list["Task"], dict[str, object]]:
    """The tasks, and what run.json says about their origin."""
    from arena.cli.console import progress, remark
    from arena.generation import draw as generation

    seed = generation.fresh_seed() if seed is None else seed
    draw = generation.Draw(seed, count or options.DEFAULT_TASKS, settings)
    for line in (*draw.remarks, f"seed {seed}"):
        remark(line)
    for kind, lacking in draw.unavailable.items():
        remark(f"unavailable here: {kind}, which needs {lacking}")
    with progress("tasks", draw.count) as tick:
        tasks, replaced = cluster.draw(draw, tick) if cluster else draw.run(workers, tick)
    for reason, number in replaced.items():
        remark(f"replaced {number} draw{'s' * (number > 1)}: {reason}")
    return tasks, draw.origin | {"replaced": replaced}


def check_file(
    path: Path, first: int | None, workers: int | None, cluster: "Cluster | None" = None
) -> list["Checked"]:
    from arena.cli.console import progress, remark
    from arena.generation import task_file

    entries = task_file.read_entries(path)[:first]
    with progress("tasks", len(entries)) as tick:
        results = cluster.check(entries, tick) if cluster else task_file.check(entries, workers, tick)
    for result in results:
        for line in result.remarks:
            remark(line)
    return results


def stored_tasks(
    path: Path, first: int | None, workers: int | None, cluster: "Cluster | None" = None
) -> tuple[list["Task"], dict[str, object]]:
    results = check_file(path, first, workers, cluster)
    tasks = [result.task for result in results if not result.left_out]
    if not tasks:
        raise InputError(f"no task in {path} can be used")
    left_out = {result.name: result.left_out for result in results if result.left_out}
    return tasks, {"seed": None, "task_file": str(path), "left_out": left_out}


def generate(
    out: Annotated[Path, typer.Option(help="The file to write, as JSON Lines.", metavar="FILE")],
    tasks: options.Tasks = None,
    seed: options.Seed = None,
    suite: options.Suite = None,
    topology: options.Topology = None,
    size: options.Size = None,
    faults: options.Faults = None,
    kinds: options.Kinds = None,
    workers: options.Workers = None,
) -> None:
    """Draw tasks, prove them on live networks, and save them."""
    from arena.settings import DrawSettings
    from arena.store import writer

    writer.check_new_file(out)
    chosen = options.given(suite=suite, topology=topology, size=size, faults=faults, kinds=kinds)
    drawn, _ = draw_tasks(tasks, seed, DrawSettings(**chosen), workers)
    writer.write_new_file(out, writer.task_lines(drawn))
    print(f"wrote {len(drawn)} task{'s' * (len(drawn) > 1)} to {out}")


def verify(
    file: Annotated[Path, typer.Argument(help="From `arena generate`, or NetArena's error_config.json.")],
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Put a file's tasks through the gates, and name those that fail."""
    results = check_file(file, None, workers)
    usable = sum(not result.left_out for result in results)
    if not as_json:
        print(f"{usable} of {len(results)} tasks can be used")
        return
    rows = [
        {
            "name": name,
            "id": task.id,
            "usable": not reason,
            "reason": reason,
            "inert": [fault.kind for fault in task.stage.faults if fault.inert],
        }
        for name, task, reason in results
    ]
    print(json.dumps({"usable": usable, "left_out": len(results) - usable, "tasks": rows}, indent=2))
