"""The MCP interface: four tools, over standard input and output or streamable HTTP."""

import queue
import signal
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from arena.parallel import take
from arena.runner.session import Session
from arena.serve.mcp.tools import McpTools
from arena.transport import http, mcp

PATH = "/mcp"
_INSTRUCTIONS = (
    "Operate live networks, one task at a time. Call next_task, do what the brief asks with run_command, "
    "and call finish. In a task of several stages, finish returns the next stage's brief. Repeat until you "
    "are told that the run is over. The networks can be reached only through these tools. A task that you "
    "leave open or never take counts against you."
)
_TOOLS = mcp.NEXT_TASK, mcp.GET_BRIEF, mcp.RUN_COMMAND, mcp.FINISH


def _server(tools: McpTools) -> Server[Any]:
    in_order = anyio.Lock()

    async def call(name: str, arguments: mcp.Arguments) -> mcp.Answer:
        async with in_order:
            # A call that is cancelled once it has begun still runs to its end, and counts.
            return await anyio.to_thread.run_sync(tools.call, name, arguments, abandon_on_cancel=True)

    return mcp.server(_INSTRUCTIONS, _TOOLS, call)


def _attend(session: Session, tools: McpTools, transport: Callable[[], None]) -> None:
    """The transport has a thread of its own, so that nothing it waits for can delay the records."""
    endings: queue.SimpleQueue[int | Exception | None] = queue.SimpleQueue()

    def carry() -> None:
        try:
            transport()
        except* ConnectionError:
            pass  # the client has gone
        except* Exception as error:
            endings.put(error)
        finally:
            endings.put(None)

    # Never restored: clients send one signal after another, and none may cut the writing short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: endings.put(number))
    # anyio's workers inherit `daemon`, so neither a blocked read nor a slow step holds up the exit.
    threading.Thread(target=carry, daemon=True).start()
    ending = take(endings)
    was_over = session.is_over
    tools.leave("the client left" if ending is None else "the server was stopped")
    if isinstance(ending, Exception):
        raise ending
    session.check()
    if ending and not was_over:
        raise KeyboardInterrupt


def serve_stdio(session: Session) -> None:
    """Until standard input closes, or a signal comes."""
    tools = McpTools(session)

    async def talk() -> None:
        server = _server(tools)
        async with stdio_server() as (requests, responses):
            await server.run(requests, responses, server.create_initialization_options())

    _attend(session, tools, partial(anyio.run, talk))


def serve_http(session: Session, host: str, port: int) -> None:
    """Until a signal comes. There are no sessions: whoever connects continues the one run."""
    tools, token = McpTools(session), http.read_token()
    app = mcp.http_app(_server(tools), PATH)
    listener = http.Listener(host, port)

    def listen() -> None:
        http.announce(listener, token, PATH)
        http.serve(http.Guard(app, listener, token), listener)

    _attend(session, tools, listen)
