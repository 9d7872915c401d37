"""`arena serve openenv`."""

from functools import partial
from typing import Annotated

from arena.cli import options
from arena.cli.console import remark
from arena.cli.options import option
from arena.extras import needs_extra


def openenv(
    suite: options.Suite = None,
    network: options.Network = None,
    task_file: Annotated[
        str | None,
        option(
            "Use the tasks of a file, and draw none: one from `arena generate`, an incident in YAML, or "
            "NetArena's error_config.json.",
            "FILE",
        ),
    ] = None,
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
    reward: Annotated[
        str, option("v1 also pays for progress, and v0 is all or nothing (default v1).", "v1|v0")
    ] = "v1",
    ahead: Annotated[
        int | None,
        option("How many tasks each client has drawn ahead of its resets; 0 for none (default 3).", "N"),
    ] = None,
    sessions: Annotated[
        int, option("How many clients may be connected at once (default 32).", "N", min=1, max=1024)
    ] = 32,
    port: Annotated[int, option("The port to listen on, or 0 for any (default 8000).", "N")] = 8000,
    host: Annotated[str | None, option("The address to listen on (default 127.0.0.1).", "ADDRESS")] = None,
) -> None:
    """Serve episodes with rewards to a trainer, through OpenEnv.

    Each client gets an environment of its own. If ARENA_TOKEN is set, clients must send it as a bearer token.
    """
    from arena.runner.settings import RunSettings

    given = options.given(RunSettings, locals())
    RunSettings(**given).check()
    with needs_extra("openenv", "`arena serve openenv`"):
        from arena.serve.openenv.server import serve
        from arena.transport import http
    import warnings

    from arena.training import Environment

    warnings.showwarning = lambda message, *place, **more: remark(f"warning: {message}")
    given.pop("task_file", None)
    given |= {"reward": reward} if ahead is None else {"reward": reward, "ahead": ahead}
    token = http.read_token()
    with http.Listener(http.LOOPBACK if host is None else host, port) as listener:
        with Environment(task_file, **given) as checked:  # so a task file is proved only once
            make = partial(Environment, checked.tasks, **given)
        serve(make, sessions, listener, token)
