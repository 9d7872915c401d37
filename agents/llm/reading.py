"""The tools that a model is offered, and the action that its response amounts to."""

import json
from collections.abc import Callable, Iterator

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.tools import ToolDefinition

from arena.protocol import REPLY_BYTES, Garbled


def _tool(
    name: str, description: str, required: list[str], **properties: dict[str, object]
) -> ToolDefinition:
    schema = {"type": "object", "properties": properties, "required": required}
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema)


TOOLS = (
    _tool(
        "run",
        "Take one step: run a bash command on one machine.",
        ["machine", "command"],
        machine={"type": "string", "description": "The machine's name, as in the brief."},
        command={"type": "string", "description": "Any bash."},
    ),
    _tool(
        "finish",
        "End the work, or its stage if it has several, and say whether you did all that the brief asks.",
        ["claim"],
        claim={"type": "string", "enum": ["fixed", "unresolved"]},
        answer={
            "type": "string",
            "description": "Your report, if the brief asks for one, in the form it gives.",
        },
    ),
)
_KEYS = {"run": ("machine", "command"), "finish": ("claim", "answer")}


def _arguments(call: ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) else json.dumps(call.args or {}, ensure_ascii=False)


def _pieces(response: ModelResponse, with_thoughts: bool) -> Iterator[str]:
    for part in response.parts:
        if isinstance(part, TextPart):
            yield part.content
        elif isinstance(part, ToolCallPart):
            yield f"{part.tool_name} {_arguments(part)}"
        elif isinstance(part, ThinkingPart) and part.content and with_thoughts:
            yield f"<think>{part.content}</think>"
    if refusal := (response.provider_details or {}).get("refusal"):
        yield str(refusal)


def transcript(response: ModelResponse, with_thoughts: bool = True) -> str:
    return "\n".join(_pieces(response, with_thoughts))


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if any(found[key] != value for key, value in pairs):
        raise ValueError("a key is given twice")
    return found


def _of_call(call: ToolCallPart, hide_key: Callable[[str], str]) -> dict[str, object] | Garbled:
    if call.tool_name not in _KEYS:
        return Garbled(f"There is no tool {hide_key(call.tool_name)!r:.60}, only run and finish.")
    try:
        given = json.loads(hide_key(_arguments(call)), object_pairs_hook=_without_repeats, strict=False)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        return Garbled(f"The arguments of {call.tool_name} must be one JSON object, with each key once.")
    return {key: given.get(key) for key in _KEYS[call.tool_name]}


def action_of(response: ModelResponse, hide_key: Callable[[str], str]) -> object:
    """For `Episode.step`, which parses text, checks a call's arguments and ends on what is too large."""
    said = hide_key(transcript(response, with_thoughts=False))
    if len(said) > REPLY_BYTES:
        return said
    if response.finish_reason == "length":  # half of "down, then up" would be harm that was never meant
        return Garbled("The reply was cut off at the token limit. Write less.")
    if response.finish_reason == "content_filter":
        return Garbled("The reply was refused, or stopped by a content filter.")
    if not response.tool_calls:
        return said
    first, *others = (_of_call(call, hide_key) for call in response.tool_calls)
    if any(other != first for other in others):
        return Garbled("The reply has more than one tool call. Make one, and wait for its result.")
    return first
