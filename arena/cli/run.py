"""`arena run`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arena.cli import options
from arena.cli.tasks import check_file, draw_tasks
from arena.errors import ArenaError, InputError

if TYPE_CHECKING:
    from arena.scoring.summary import Summary
    from arena.task import Task


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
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


def _stored_tasks(
    path: Path, first: int | None, workers: int | None
) -> tuple[list["Task"], dict[str, object]]:
    results = check_file(path, first, workers)
    tasks = [result.task for result in results if not result.left_out]
    if not tasks:
        raise InputError(f"no task in {path} can be used")
    left_out = {result.name: result.left_out for result in results if result.left_out}
    return tasks, {"seed": None, "task_file": str(path), "left_out": left_out}


def _print_table(summary: "Summary") -> None:
    from arena.cli.console import table
    from arena.scoring.summary import percent

    def steps(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}"

    rows = [
        (
            row.agent,
            str(row.episodes),
            *map(percent, (row.correct_rate, row.safe_rate, row.success_rate)),
            *map(steps, (row.steps_to_fix, row.latency_steps)),
        )
        for row in summary.agents
    ]
    table(("agent", "episodes", "correct", "safe", "success", "steps to fix", "latency"), rows, numeric=True)
    print(f"\nLatency is the mean steps to fix, with an unsolved task counted as {summary.unsolved_steps}.")


def run(
    agents: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            metavar="[NAME=]SPEC",
            help="One of `arena list agents`. Repeatable (default: all built in).",
        ),
    ] = None,
    tasks: options.Tasks = None,
    seed: options.Seed = None,
    suite: options.Suite = None,
    task_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Use stored tasks, ours or NetArena's; with --tasks, the first N."),
    ] = None,
    topology: options.Topology = None,
    size: options.Size = None,
    faults: options.Faults = None,
    kinds: options.Kinds = None,
    max_steps: Annotated[
        int, typer.Option(metavar="N", min=0, help="Steps in an episode; 0 for no limit.")
    ] = 30,
    observe: Annotated[
        str,
        typer.Option(metavar="matrix|complaint", help="Show every failing flow, or one user's complaint."),
    ] = "matrix",
    stop_on_fix: Annotated[
        bool, typer.Option("--stop-on-fix", help="End an episode once its intent holds.")
    ] = False,
    workers: options.Workers = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder (default: a new one in runs/).")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Play agents on fresh tasks, score them, and plot the result."""
    from arena import runner, specs, store
    from arena.cli.console import progress, remark
    from arena.settings import EpisodeSettings

    chosen = options.given(suite=suite, topology=topology, size=size, faults=faults, kinds=kinds)
    if task_file and (clash := next(iter(chosen | options.given(seed=seed)), None)):
        flag = "--kind" if clash == "kinds" else f"--{clash}"
        raise InputError(f"{flag} is for drawing tasks, and cannot be used with --task-file")
    settings = EpisodeSettings(max_steps=max_steps, observe=observe, stop_on_fix=stop_on_fix)
    folder = store.RunFolder(out)
    with _stdout_to_stderr():
        contestants = specs.contestants(agents or [])
        drawn, origin = (
            _stored_tasks(task_file, tasks, workers)
            if task_file
            else draw_tasks(tasks, seed, chosen, workers)
        )
        lineup = [{"name": contestant.name, "spec": contestant.spec} for contestant in contestants]
        folder.begin(
            {**origin, "tasks": len(drawn), "agents": lineup, "settings": settings.model_dump()}, drawn
        )

        from arena.scoring.summary import Score, summarise

        scores, unscored = [], 0
        troubles: dict[str, list[str]] = {}
        with progress("episodes", len(drawn) * len(contestants)) as tick:
            for attempts in runner.run(drawn, contestants, settings, workers):
                for record in attempts:
                    folder.append(record)
                    scores.append(Score.of(record))
                    if record.error:
                        who = (
                            f"{record.agent} crashed"
                            if record.ending == "agent_error"
                            else "the arena failed"
                        )
                        troubles.setdefault(who, []).append(record.error)
                unscored += attempts[-1].outcome == "invalid"
                tick()

    from arena.scoring.plot import as_png

    for who, errors in troubles.items():
        remark(f"{who} in {len(errors)} episode{'s' * (len(errors) > 1)}, first with: {errors[0]}")
    summary = summarise([contestant.name for contestant in contestants], scores, max_steps)
    content = {"format": store.FORMAT, "seed": origin["seed"], "tasks": len(drawn), **summary.model_dump()}
    folder.conclude(content, as_png(summary))
    if as_json:
        print(json.dumps(content, indent=2))
    else:
        _print_table(summary)
    sys.stdout.flush()
    remark(f"wrote {folder.path}, with the plot {folder.path / store.PLOT}")
    if unscored:
        raise ArenaError(f"{unscored} episodes stayed invalid and are not scored; run `arena doctor`")
