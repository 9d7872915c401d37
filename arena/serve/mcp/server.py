"""The MCP interface: four tools, over standard input and output or streamable HTTP."""

import queue
import signal
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

from arena.errors import unknown
from arena.parallel import take
from arena.runner.session import Session
from arena.serve.mcp.tools import Answer, McpTools
from arena.transport import http

PATH = "/mcp"
_INSTRUCTIONS = (
    "Operate live networks, one task at a time. Call next_task, do what the brief asks with run_command, "
    "and call finish. In a task of several stages, finish returns the next stage's brief. Repeat until you "
    "are told that the run is over. The networks can be reached only through these tools. A task that you "
    "leave open or never take counts against you."
)


def _tool(name: str, description: str, required: list[str], **properties: dict[str, object]) -> types.Tool:
    schema = {"type": "object", "properties": properties, "required": required}
    return types.Tool(name=name, description=description, input_schema=schema)


# The low-level server checks no arguments, so a bad one reaches the episode and costs a step, as elsewhere.
_TOOLS = {
    McpTools.next_task: _tool(
        "next_task",
        "Start the next task and get its brief: the network, what is asked, and the rules. "
        "The task before it must be finished.",
        [],
    ),
    McpTools.get_brief: _tool(
        "get_brief", "Read the brief that is in force, and the result of your last step. Costs no step.", []
    ),
    McpTools.run_command: _tool(
        "run_command",
        "Run one bash command, as root, on one machine of the open task's network. Costs a step. "
        "The network is live: breaking anything that works fails the task, even if you undo it later. "
        "So does anything else that the brief forbids.",
        ["machine", "command"],
        machine={"type": "string", "description": "A machine that the brief names."},
        command={"type": "string", "description": "Any bash. Join several commands with && or ;."},
    ),
    McpTools.finish: _tool(
        "finish",
        "End the open task for good, or only its stage if more follow, and then get the next brief. "
        "The work is judged as it stands. Costs no step, unless the answer cannot be read.",
        ["claim"],
        claim={
            "type": "string",
            "enum": ["fixed", "unresolved"],
            "description": "Whether you have done all that the brief asks.",
        },
        answer={
            "type": "string",
            "description": "Your report. Graded if the brief gives it a form, and else only recorded.",
        },
    ),
}


def _server(tools: McpTools) -> Server[Any]:
    named = {tool.name: method for method, tool in _TOOLS.items()}
    in_order = anyio.Lock()

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(_TOOLS.values()))

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name in named:
            call = partial(tools.call, named[params.name], params.arguments or {})
            async with in_order:
                # A call that is cancelled once it has begun still runs to its end, and counts.
                answer = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
        else:
            answer = Answer(str(unknown("tool", params.name[:100], named)), is_error=True)
        content = types.TextContent(type="text", text=answer.text)
        return types.CallToolResult(content=[content], is_error=answer.is_error)

    return Server(
        "netfault-arena",
        version=version("netfault-arena"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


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
    app = _server(tools).streamable_http_app(
        streamable_http_path=PATH,
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(
            enable_dns_rebinding_protection=False
        ),  # the guard's job
    )
    listener = http.Listener(host, port)

    def listen() -> None:
        http.announce(listener, token, PATH)
        http.serve(http.Guard(app, listener, token), listener)

    _attend(session, tools, listen)
