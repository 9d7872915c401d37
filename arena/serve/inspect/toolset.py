"""The arena's public tools, in Inspect's form."""

from typing import Any

from inspect_ai.tool import Tool, ToolDef, ToolParams

from arena.protocol.chat import TOOLS
from arena.serve.inspect.rollout import Rollout


def _tool(name: str, description: str, parameters: dict[str, Any]) -> Tool:
    async def execute(**kwargs: Any) -> str:  # Inspect passes the arguments as they came only to this name
        return await Rollout.current().call(name, kwargs)

    schema = ToolParams(**parameters)
    # In order, and never cut: the result of a finish can be the next stage's brief.
    return ToolDef(execute, name, description, schema, parallel=False, max_output=0).as_tool()


def tools() -> list[Tool]:
    """`run` and `finish`, which act on the episode of whichever sample calls them."""
    return [_tool(**each["function"]) for each in TOOLS]


def is_over() -> bool:
    """Whether the calling sample's episode has ended."""
    return Rollout.current().record is not None
