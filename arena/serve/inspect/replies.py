"""What became of each request to the model, as the sample's transcript has it under any solver."""

import re
from collections.abc import Mapping
from enum import Enum, auto

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ModelOutput

from arena.protocol.chat import BROKE_OFF, TOOL_KEYS

_BAD_CALL = re.compile(
    r"tool_use_failed|output_parse_failed|error parsing tool call|tool call validation failed", re.IGNORECASE
)


class Fate(Enum):
    WHOLE = auto()
    CUT_OFF = auto()  # by a token limit, or by a filter on what the model wrote
    BAD_CALL = auto()  # the model's own call was malformed, and the server kept it back
    CANCELLED = auto()  # by Inspect, as at a time limit
    BROKE_OFF = auto()
    UNREAD = auto()  # a filter stopped the request before the model wrote anything
    FAILED = auto()

    @property
    def is_the_providers_fault(self) -> bool:
        return self in (Fate.BROKE_OFF, Fate.UNREAD, Fate.FAILED)


def requests() -> list[ModelEvent]:
    return [event for event in transcript().events if isinstance(event, ModelEvent)]


def latest_turn() -> ModelEvent | None:
    """The latest request that offered our tools or got a call of one, so not an approver's or a summary's."""
    for request in reversed(requests()):
        named = [tool.name for tool in request.tools] + [name for name, _ in _calls(request.output)]
        if TOOL_KEYS.keys() & named:
            return request
    return None


def source_of(name: str, arguments: Mapping[str, object]) -> ModelEvent | None:
    """The request whose reply made this call. None if the solver makes it of its own accord."""
    request = latest_turn()
    return request if request and (name, arguments) in _calls(request.output) else None


def _calls(output: ModelOutput) -> list[tuple[str, Mapping[str, object]]]:
    calls = (call for choice in output.choices[:1] for call in choice.message.tool_calls or ())
    return [(call.function, call.arguments) for call in calls]


def _says_it_broke_off(request: ModelEvent) -> bool | None:
    """By the server's own response. None if that does not say, or is gone: Inspect keeps the first few."""
    if not (response := request.call and request.call.response) or not isinstance(response, dict):
        return None
    choices = response.get("choices") or response.get("candidates")
    choice = choices[0] if isinstance(choices, list) and choices else response
    if not isinstance(choice, dict):
        return None
    for key in ("finish_reason", "finishReason", "stop_reason", "stopReason"):
        if key in choice:
            # Anthropic's and Bedrock's streams give no reason only if they break off.
            return bool(BROKE_OFF.search(str(choice[key]))) if choice[key] else key.startswith("stop")
    return None


def _broke_off(request: ModelEvent) -> bool:
    """Inspect calls `error` and `abort` unknown, but so it does a harmless reason, and the lack of one."""
    if (said := _says_it_broke_off(request)) is not None:
        return said
    answered = [
        each
        for each in requests()
        if each.model == request.model and not (each.error or each.pending or each.output.empty)
    ]
    odd = [each for each in answered if each.output.stop_reason == "unknown"]
    # Then it is a sign of trouble only from a server whose whole replies have known reasons.
    return len(odd) < len(answered) and not any(_says_it_broke_off(each) is False for each in odd)


def fate_of(request: ModelEvent) -> Fate:
    error, output = request.error or "", request.output
    if request.pending or "model call cancelled" in error or "LimitExceededError" in error:
        return Fate.CANCELLED
    if error:
        body = request.call.response if request.call else ""  # the message may lack the code
        return Fate.BAD_CALL if _BAD_CALL.search(f"{error} {body}") else Fate.FAILED
    if output.empty or (output.stop_reason == "unknown" and _broke_off(request)):
        return Fate.BROKE_OFF
    if output.stop_reason == "content_filter":
        # Inspect makes a reply of the server's refusal, with the error's message as its text.
        has_written = _calls(output) or (output.usage and output.usage.output_tokens)
        return Fate.CUT_OFF if has_written else Fate.UNREAD
    return Fate.CUT_OFF if output.stop_reason in ("max_tokens", "model_length") else Fate.WHOLE
