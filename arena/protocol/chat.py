"""The tools that a model is offered, and the action that its message amounts to, in OpenAI's forms."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from arena.protocol import REPLY_BYTES, Garbled, Reply, ToolCall
from arena.protocol.thoughts import ends_in_thought


def _tool(name: str, description: str, required: list[str], **properties: object) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS = [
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
        claim={"type": "string", "enum": ["fixed", "unresolved"], "description": "Whether the job is done."},
        answer={
            "type": "string",
            "description": "Your report, if the brief asks for one, in the form it gives.",
        },
    ),
]
"""The two tools that a model is offered, as the `tools` of a chat completion in OpenAI's form.

`run` takes a `machine` and a `command`, and is one step. `finish` takes a `claim` and perhaps an `answer`,
and closes the stage. `Episode.step` takes the message in which the model calls one.
"""

THOUGHT_KEYS = ("reasoning", "reasoning_content")  # servers differ
# Reasons for a reply's end, as the servers spell them.
CONTEXT_FULL = ("model_context_window_exceeded", "model_length")
BROKE_OFF = re.compile(r"error|abort|cancel|insufficient_system|^other$", re.IGNORECASE)
CUT_OFF = ("length", "max_tokens", "max_output_tokens", "incomplete")
_FILTERED = ("content_filter", "sensitive", "refusal", "safety", "recitation", "prohibited_content")

STALE = "This call was not run: an earlier one in the same reply ended its stage. Read the new brief first."
IN_THOUGHT = Garbled("The tool call is inside a thought that is not closed. End the thought, then call.")
TOOL_KEYS = {tool["function"]["name"]: tuple(tool["function"]["parameters"]["properties"]) for tool in TOOLS}


def tool_name(given: str) -> str:
    """Without the namespace, Kimi's index and the control tokens that some servers' parsers leave on it."""
    return re.sub(r"^(?:functions|default_api)[.:]|:[0-9]{1,9}$", "", given.partition("<|")[0].strip())


def no_such_tool(name: str) -> str:
    return f"There is no tool {name!r:.60}, only run and finish."


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if any(found[key] != value for key, value in pairs):
        raise ValueError("a key is given twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def arguments_of(call: ToolCall) -> dict[str, object] | None:
    """None unless they are one JSON object, which a server may have encoded twice."""
    try:
        given = _DECODER.decode(call.arguments)
        given = _DECODER.decode(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return None
    return given if isinstance(given, dict) else None


def _action_of(call: ToolCall) -> dict[str, object] | Garbled:
    if (name := tool_name(call.name)) not in TOOL_KEYS:
        return Garbled(no_such_tool(call.name))
    if (given := arguments_of(call)) is None:
        return Garbled(f"The arguments of {name} must be one JSON object, with each key once.")
    return {key: given.get(key) for key in TOOL_KEYS[name]}


def _unfinished(finish_reason: str) -> str | None:
    """Half of "down, then up" would be harm that was never meant."""
    if finish_reason.lower() in (*CUT_OFF, *CONTEXT_FULL):
        return "The reply was cut off at the token limit. Write less."
    if finish_reason.lower() in _FILTERED:
        return "The reply was refused, or stopped by a content filter."
    return "The reply broke off. Send it again." if BROKE_OFF.search(finish_reason) else None


def worst_reason(*reasons: str | None) -> str | None:
    """Of those given for one reply's end. A router may say "stop" where its provider said "length"."""
    given = [reason for reason in reasons if reason]
    return next(filter(_unfinished, given), given[0] if given else None)


@dataclass(frozen=True)
class Message:
    """One reply of a model's, from whichever API."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    thought: str = ""
    finish_reason: str | None = None

    @property
    def said(self) -> str:
        """All but the thought."""
        return "\n".join(filter(None, [self.text, *map(str, self.calls)]))

    @property
    def transcript(self) -> str:
        return "\n".join(filter(None, [self.thought and f"<think>{self.thought}</think>", self.said]))

    @property
    def action(self) -> object:
        """For `Episode.step`, which parses text, checks a call's arguments and ends on what is too large."""
        if len(self.said) > REPLY_BYTES:
            return self.said
        if objection := _unfinished(self.finish_reason or ""):
            return Garbled(objection)
        if not self.calls:
            return self.text
        if ends_in_thought(self.text):  # the server took the call out of what was only considered
            return IN_THOUGHT
        first, *others = map(_action_of, self.calls)
        if any(other != first for other in others):
            return Garbled("The reply has more than one tool call. Make one, and wait for its result.")
        return first

    @property
    def reply(self) -> Reply:
        return Reply(self.action, text=self.transcript, calls=self.calls)


def field_of(source: object, key: str) -> Any:
    """A dict has as keys what an SDK's object has as attributes."""
    return source.get(key) if isinstance(source, Mapping) else getattr(source, key, None)


def _text(source: object, key: str) -> str:
    value = field_of(source, key)
    return value if isinstance(value, str) else ""


def as_json(arguments: object) -> str:
    """A call's arguments as text, which is how OpenAI sends them. Other servers send an object."""
    if isinstance(arguments, str):
        return arguments or "{}"
    try:
        return json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return f"<{type(arguments).__name__}>"


def _call(source: object) -> ToolCall:
    function = field_of(source, "function") or source
    return ToolCall(name=_text(function, "name"), arguments=as_json(field_of(function, "arguments")))


def calls_in(source: object) -> list[object]:
    """Those of a message, as they came. A lone call is its own."""
    if _is_call(source):
        return [source]
    calls = field_of(source, "tool_calls") or []
    return list(calls) if isinstance(calls, list | tuple) else [calls]


def _is_call(source: object) -> bool:
    is_flat = field_of(source, "name") is not None and field_of(source, "arguments") is not None
    return is_flat or field_of(source, "function") is not None


def _content(message: object) -> str:
    parts = field_of(message, "content")
    if not isinstance(parts, list | tuple):
        return _text(message, "content")
    return "\n".join(_text(part, "text") for part in parts if _text(part, "type") in ("text", "output_text"))


def _choice_in(source: object) -> object:
    """That of a completion with only one. Anything else is its own."""
    choices = field_of(source, "choices")
    return choices[0] if isinstance(choices, list | tuple) and len(choices) == 1 else source


def message_in(source: object) -> object:
    """That of a choice or a completion. Anything else is its own."""
    choice = _choice_in(source)
    return field_of(choice, "message") or choice


def error_in(source: object) -> object:
    """The error that a completion or its choice holds, if any. Some servers fill in a blank one."""
    for error in (field_of(_choice_in(source), "error"), field_of(source, "error")):
        is_blank = isinstance(error, Mapping) and not any(error.values())
        if error and not is_blank and str(field_of(error, "code")) not in ("0", "200"):
            return error
    return None


def _finish_reason(source: object) -> str | None:
    choice, message = _choice_in(source), message_in(source)
    # The Responses API marks each item instead.
    is_incomplete = any(_text(item, "status") == "incomplete" for item in (message, *calls_in(message)))
    return worst_reason(
        "error" if error_in(source) else None,
        _text(choice, "finish_reason"),
        _text(choice, "native_finish_reason"),
        "incomplete" if is_incomplete else None,
    )


def read_message(source: object) -> Message | None:
    """An assistant message, a choice or completion that holds one, or a tool call: a dict or an SDK's object.

    None if it is none of these. A chat message alone does not tell whether it was cut off.
    """
    if any(field_of(source, key) is not None for key in ("machine", "command", "claim")):
        return None  # an action already, whatever else it holds
    message = message_in(source)
    calls = tuple(map(_call, calls_in(message)))
    if _text(message, "role") != "assistant" and (not calls or _text(message, "role")):
        return None
    refusal = _text(message, "refusal")
    return Message(
        text=refusal or _content(message),
        calls=calls,
        thought=next(filter(None, (_text(message, key) for key in THOUGHT_KEYS)), ""),
        finish_reason="content_filter" if refusal else _finish_reason(source),
    )


def as_reply(action: object) -> Reply:
    """Whatever `Episode.step` takes, with a message read for its action."""
    reply = action if isinstance(action, Reply) else Reply(action)
    if message := read_message(reply.action):
        return replace(reply, action=message.action, text=message.transcript, calls=message.calls)
    return (
        replace(reply, text=reply.action) if reply.text is None and isinstance(reply.action, str) else reply
    )
