"""`arena play`."""

from typing import Annotated

from arena.cli import options
from arena.cli.console import remark
from arena.cli.options import option


def play(
    name: Annotated[str, option("Your name in the results (default human).", "NAME", "--name")] = "human",
    tasks: Annotated[int | None, option("How many tasks to draw (default 1).", "N", min=1)] = None,
    seed: Annotated[
        str | None,
        option("The same seed draws the same tasks (default: a fresh one, printed at the end).", "S"),
    ] = None,
    suite: options.Suite = None,
    network: options.Network = None,
    task_file: options.TaskFile = None,
    topology: options.Topology = None,
    size: options.Size = None,
    faults: options.Faults = None,
    kinds: options.Kinds = None,
    without: options.Without = None,
    weights: options.Weights = None,
    max_steps: options.MaxSteps = None,
    observe: options.Observe = None,
    stop_on_fix: options.StopOnFix = False,
    isolated: options.Isolated = False,
    out: options.Out = None,
) -> None:
    """Do an agent's task yourself, at a prompt.

    You get the brief and the shell that an agent gets, and are scored in the same way. Type `help` there.
    """
    from arena.runner.session import Session
    from arena.runner.settings import RunSettings
    from arena.serve.play import prompt

    given = options.given(RunSettings, locals())
    prompt.play(Session(RunSettings(**given), 1, name, "play", remark))
