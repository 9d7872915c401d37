"""The tools of every MCP endpoint, and a server that offers some of them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette

from arena.errors import unknown

Arguments = Mapping[str, object]

# Or Claude Code would move a long brief into a file. It allows no more than this.
_WHOLE = {"anthropic/maxResultSizeChars": 500_000}


class Answer(NamedTuple):
    text: str
    is_error: bool = False


def _tool(name: str, description: str, required: list[str], **properties: dict[str, object]) -> types.Tool:
    schema = {"type": "object", "properties": properties, "required": required}
    return types.Tool(name=name, description=description, input_schema=schema, _meta=_WHOLE)


# The low-level server checks no arguments, so a bad one reaches the episode and costs a step, as elsewhere.
NEXT_TASK = _tool(
    "next_task",
    "Start the next task and get its brief: the network, what is asked, and the rules. "
    "The task before it must be finished.",
    [],
)
GET_BRIEF = _tool(
    "get_brief", "Read the brief that is in force, and the result of your last step. Costs no step.", []
)
RUN_COMMAND = _tool(
    "run_command",
    "Run one bash command, as root, on one machine of the open task's network. Costs a step. "
    "The network is live: breaking anything that works fails the task, even if you undo it later. "
    "So does anything else that the brief forbids.",
    ["machine", "command"],
    machine={"type": "string", "description": "A machine that the brief names."},
    command={"type": "string", "description": "Any bash. Join several commands with && or ;."},
)
FINISH = _tool(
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
)


def server(
    instructions: str, tools: Sequence[types.Tool], call: Callable[[str, Arguments], Awaitable[Answer]]
) -> Server[Any]:
    """`call` is given a tool's name and just the arguments of its schema, with None for any that lack."""
    keys = {tool.name: tool.input_schema["properties"] for tool in tools}

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(tools))

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name in keys:
            given = params.arguments or {}
            answer = await call(params.name, {key: given.get(key) for key in keys[params.name]})
        else:
            answer = Answer(str(unknown("tool", params.name[:100], keys)), is_error=True)
        content = types.TextContent(type="text", text=answer.text)
        return types.CallToolResult(content=[content], is_error=answer.is_error)

    return Server(
        "netfault-arena",
        version=version("netfault-arena"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def http_app(served: Server[Any], path: str) -> Starlette:
    """It keeps no sessions, and leaves the checks of Host and Origin to `http.Guard`."""
    return served.streamable_http_app(
        streamable_http_path=path,
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
