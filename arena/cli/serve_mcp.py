"""`arena serve mcp`."""

from typing import Annotated

import typer

from arena.cli import options
from arena.cli.console import remark
from arena.cli.options import option
from arena.errors import InputError
from arena.extras import needs_extra


def mcp(
    name: Annotated[
        str | None, option("The agent's name in the results (default mcp).", "NAME", "--name")
    ] = None,
    tasks: options.Tasks = None,
    seed: Annotated[
        str | None,
        option("The same seed draws the same tasks (default: a fresh one, secret until the end).", "S"),
    ] = None,
    suite: options.Suite = None,
    network: options.Network = None,
    task_file: options.TaskFile = None,
    set: options.Set = None,
    twin: options.Twin = None,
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
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in --out, if it has begun.")
    ] = False,
    port: Annotated[
        int | None, option("Serve HTTP on this port, or 0 for any (default: standard input and output).", "N")
    ] = None,
    host: Annotated[
        str | None, option("With --port: the address to listen on (default 127.0.0.1).", "ADDRESS")
    ] = None,
) -> None:
    """Let a coding agent, or any MCP client, work through tasks.

    The client takes the tasks one by one, and the result is an ordinary run folder. Over HTTP, if ARENA_TOKEN
    is set, clients must send it as a bearer token.
    """
    if host is not None and port is None:
        raise InputError("--host is for HTTP; add --port N")
    if resume and out is None:
        raise InputError("--resume needs the run's folder: add --out DIR")
    with needs_extra("mcp", "`arena serve mcp`"):
        from arena.serve.mcp.server import serve_http, serve_stdio
        from arena.transport.http import LOOPBACK
    from arena.runner.session import Session
    from arena.runner.settings import RunSettings, flag

    given = options.given(RunSettings, locals())
    session = Session(RunSettings(**given), options.DEFAULT_TASKS, name, "mcp", remark, resume)
    for field in (field for field in ("seed", "task_file", "set", "kinds") if field in given):
        remark(
            f"warning: an agent with a shell on this machine can see {flag(field)}, which gives faults away"
        )
    if port is None:
        serve_stdio(session)
    else:
        serve_http(session, LOOPBACK if host is None else host, port)
