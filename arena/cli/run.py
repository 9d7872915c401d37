"""`arena run`."""

import shlex
import sys
import threading
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arena.cli import options
from arena.cli.console import progress, remark, stdout_to_stderr
from arena.cli.options import option
from arena.cli.tasks import gate_all
from arena.cluster import ClusterError
from arena.errors import ArenaError, InputError

if TYPE_CHECKING:
    from arena.run import Run


def _play(run: "Run") -> int:
    from arena.runner.task_source import source_of

    settings = run.settings
    for agent in run.agents:
        if agent.stop_on_fix and not settings.stop_on_fix:
            advice = "; give that flag to compare it with the others" * (
                not all(a.stop_on_fix for a in run.agents)
            )
            remark(f"{agent.name} cannot finish by itself, so it plays with --stop-on-fix{advice}")
    if run.tasks:
        remark(f"resuming, with {len(run.remaining())} episodes to play")
    else:
        source = source_of(settings, options.DEFAULT_TASKS)
        run.begin(source, list(gate_all(source, settings.workers, run.cluster).values()))
    matches = run.remaining()
    if any(match.agent.waits for match in matches):
        # The plotting libraries take a second to load, and the cores are idle while a service thinks.
        threading.Thread(target=import_module, args=("arena.report.publish",), daemon=True).start()
    with progress("episodes", len(matches)) as tick:
        invalid = run.play(matches, tick)
    for who, errors in run.troubles.items():
        remark(f"{who} in {len(errors)} episode{'s' * (len(errors) > 1)}, first with: {errors[0]}")
    if run.budget.lost_count:
        remark(f"{run.budget.objection}; --resume plays the {run.cut_short} episodes that are left")
    elif run.cut_short:
        remark(
            f"stopped at ${run.budget.spent:.4f}, with {run.cut_short} episodes to go; "
            "--resume with a higher --max-cost plays them"
        )
    return invalid


def run(
    agents: Annotated[
        list[str] | None,
        option(
            "Who plays: one of `arena list agents`, such as expert or python:mine.py:Mine. NAME= gives it "
            "another name in the results. Repeatable (default: all the built-in agents).",
            "[NAME=]SPEC",
            "--agent",
        ),
    ] = None,
    config: Annotated[
        Path | None, option("Read these options from a TOML file. Flags override it.", "FILE")
    ] = None,
    tasks: options.Tasks = None,
    seed: options.Seed = None,
    suite: options.Suite = None,
    network: options.Network = None,
    task_file: options.TaskFile = None,
    set: options.Set = None,
    twin: options.Twin = None,
    shard: Annotated[
        str | None,
        option("Cut the tasks into N parts and play only the Kth. `arena report` adds the parts up.", "K/N"),
    ] = None,
    topology: options.Topology = None,
    size: options.Size = None,
    faults: options.Faults = None,
    kinds: options.Kinds = None,
    without: options.Without = None,
    weights: options.Weights = None,
    repeats: Annotated[int | None, option("How often each agent plays each task (default 1).", "K")] = None,
    max_steps: options.MaxSteps = None,
    observe: options.Observe = None,
    stop_on_fix: options.StopOnFix = False,
    isolated: options.Isolated = False,
    reply_seconds: Annotated[
        float | None, option("How many seconds an agent may take for one reply (default 300).", "S")
    ] = None,
    max_cost: Annotated[
        float | None, option("Stop once the models have cost this many US dollars.", "USD")
    ] = None,
    workers: options.Workers = None,
    cluster: Annotated[
        str | None,
        option(
            "Play on the workers of this dask scheduler, such as tls://head:8786; `none` for this machine.",
            "ADDRESS",
        ),
    ] = None,
    out: options.Out = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume", help="Go on with the run in --out, and play only the episodes that it lacks."
        ),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Play agents on fresh tasks, score them, and plot the result.

    It draws the tasks, proves each on a live network, and has every agent play every task. It prints the
    scores, and writes a run folder with every step, the plots and report.html.
    """
    from arena.run import Run
    from arena.runner.recorder import Recorder
    from arena.runner.settings import AgentSpec, RunSettings, read_config
    from arena.store.writer import PLOT

    given = (read_config(config) if config else {}) | options.given(RunSettings, locals())
    if agents:
        given["agents"] = [AgentSpec.parse(text) for text in agents]
    if resume and "out" not in given:
        raise InputError("--resume needs the run's folder: add --out DIR")
    with Recorder(given.get("out"), resume) as recorder:
        moved = (
            f" --cluster {given['cluster'] or 'none'}" if recorder.has_begun and "cluster" in given else ""
        )
        way_on = f"to go on: arena run --resume --out {shlex.quote(str(recorder.path))}{moved}"
        with stdout_to_stderr(), ExitStack() as closing:
            try:
                invalid = _play(Run(recorder, given, closing, remark))
            except ClusterError as error:
                if not recorder.has_begun:
                    raise
                raise ClusterError(f"{error}; {way_on}") from None
            except KeyboardInterrupt:
                if recorder.has_begun:
                    remark(way_on)
                raise

        from arena.cli.scoreboard import print_summary

        print_summary(recorder.conclude(), as_json)
    sys.stdout.flush()
    remark(f"wrote {recorder.path}, with {PLOT} and report.html")
    if invalid:
        raise ArenaError(f"{invalid} episodes stayed invalid and are not scored; run `arena doctor`")
