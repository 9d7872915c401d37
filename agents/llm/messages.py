"""Between the arena's tools, history and messages, and pydantic-ai's."""

from collections.abc import Callable
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.tools import ToolDefinition

from arena.agents.conversation import Conversation, Opening, results, text_instead, well_formed
from arena.protocol import ToolCall
from arena.protocol.chat import TOOLS, Message, as_json, worst_reason

DEFINITIONS = tuple(
    ToolDefinition(
        name=tool["name"], description=tool["description"], parameters_json_schema=tool["parameters"]
    )
    for tool in (each["function"] for each in TOOLS)
)


def _call(part: ToolCallPart, hide_key: Callable[[str], str] = str) -> ToolCall:
    return ToolCall(hide_key(part.tool_name), hide_key(as_json(part.args)))


def message_of(response: ModelResponse, hide_key: Callable[[str], str] = str) -> Message:
    def joined(kind: type[TextPart | ThinkingPart]) -> str:
        return "\n".join(part.content for part in response.parts if isinstance(part, kind) and part.content)

    details = response.provider_details or {}
    return Message(
        text=hide_key(joined(TextPart) or str(details.get("refusal", ""))),
        calls=tuple(_call(part, hide_key) for part in response.tool_calls),
        thought=hide_key(joined(ThinkingPart)),
        finish_reason=worst_reason(response.finish_reason, str(details.get("finish_reason") or "")),
    )


def _mended(part: ToolCallPart) -> ToolCallPart:
    call = well_formed(_call(part))
    return replace(part, tool_name=call.name, args=call.arguments)


def _replayed(response: ModelResponse, with_tools: bool) -> ModelResponse:
    """With all that the API wants back, such as the signatures of its thoughts."""
    if text := text_instead(message_of(response), with_tools):
        return ModelResponse([TextPart(text)])
    return replace(response, parts=[_mended(p) if isinstance(p, ToolCallPart) else p for p in response.parts])


def _answering(response: ModelResponse, seen: str) -> ModelRequest:
    if not (calls := response.tool_calls):
        return ModelRequest.user_text_prompt(seen)
    answers = zip(calls, results(len(calls), seen), strict=True)
    return ModelRequest([ToolReturnPart(call.tool_name, text, call.tool_call_id) for call, text in answers])


def history(
    conversation: Conversation[ModelResponse], opening: Opening, with_tools: bool
) -> list[ModelMessage]:
    first, later = conversation.fitted(opening)
    messages: list[ModelMessage] = [ModelRequest.user_text_prompt(first)]
    for response, seen in later:
        replayed = _replayed(response, with_tools)
        messages += [replayed, _answering(replayed, seen)]
    return messages
