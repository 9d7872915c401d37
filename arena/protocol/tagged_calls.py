"""A tool call in a model's own markup, which a server without the right parser passes on as text."""

import re
from typing import NamedTuple


class _Markup(NamedTuple):
    """Regular expressions. An argument is its `key`, its value and `value_end`.

    `opening` captures the name of the tool, and `key` that of the argument.
    """

    opening: str
    key: str
    value_end: str
    closing: str


_TOOL = r"([\w.:-]{1,64})"
_MARKUPS = (
    # Qwen
    _Markup(rf"<function={_TOOL}>", r"<parameter=(\w{1,64})>", "</parameter>", "</function>|</tool_call>"),
    # MiniMax
    _Markup(rf'<invoke name="{_TOOL}">', r'<parameter name="(\w{1,64})">', "</parameter>", "</invoke>"),
    # GLM
    _Markup(
        rf"<tool_call>\s{{0,9}}{_TOOL}",
        r"<arg_key>(\w{1,64})</arg_key>\s{0,99}<arg_value>",
        "</arg_value>",
        "</tool_call>",
    ),
    # Gemma
    _Markup(rf"<\|tool_call>call:{_TOOL}\{{", r'(\w{1,64}):<\|"\|>', r'<\|"\|>,?', r"\}"),
)
# With its first key, since Llama puts JSON after the same opening as Qwen's.
_STARTS = {re.compile(rf"{each.opening}(?=\s{{0,99}}{each.key})"): each for each in _MARKUPS}
# Llama and Kimi name the tool in a tag, and give its arguments as JSON.
_NAMING = re.compile(rf"(?:<function=|<\|tool_call_begin\|>){_TOOL}(?:>|<\|tool_call_argument_begin\|>)\s*\Z")
# Not <tool_call> alone, which some models write for the closing tag.
_BEGUN = re.compile(
    r"(?<!`)(?:<function=|<invoke name=|<\|tool_call>call:|<\|tool_call_begin\|>"
    rf"|<tool_call>\s*+(?:\{{|<func|{_TOOL}\s*+(?:<|\Z)))"
)
_SPACE = re.compile(r"\s*")

START = "|".join(start.pattern for start in _STARTS)


def _past_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def tool_named_before(text: str, at: int) -> str | None:
    """The tool whose arguments are the JSON at `at`, if a tag says."""
    found = _NAMING.search(text, max(0, at - 200), at)
    return found[1] if found else None


def begins_a_call(text: str) -> bool:
    return bool(_BEGUN.search(text))


def tagged_call(text: str, at: int) -> tuple[str, list[tuple[str, object]], int] | None:
    """The tool and arguments of the call that `START` found at `at`, and its end. None unless it is whole.

    Nothing in a value is escaped, so one that seems to hold a tag may be two values, or half of one.
    """
    start, markup = next((found, each) for start, each in _STARTS.items() if (found := start.match(text, at)))
    key, value_end, closing = map(re.compile, markup[1:])
    arguments: list[tuple[str, object]] = []
    at = _past_space(text, start.end())
    while name := key.match(text, at):
        end = value_end.search(text, name.end())
        if not end or key.search(text, name.end(), end.start()):
            return None
        arguments.append((name[1], text[name.end() : end.start()].strip()))
        at = _past_space(text, end.end())
    closed = closing.match(text, at)
    return (start[1], arguments, closed.end()) if closed else None
