"""Notices a server that drops the start of a history that is too long, and says nothing, as Ollama does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from pydantic_ai.messages import ModelMessage, ModelResponse

from arena.agents.llm.messages import message_of
from arena.protocol.chat import Message, arguments_of
from arena.protocol.thoughts import past_thoughts

_LETTER, _MARK = r"[A-Za-z\x80-\U0010ffff]", r"[!-/:-@\[-`{-~]"
# Each is at least one token. Tokenizers join marks to the word after them, and to the ends of lines.
_PIECE = re.compile(rf"{_MARK}*+{_LETTER}++(?:'{_LETTER}++)*+|[0-9]++|(?:{_MARK}|\n)++(?:\s*\n)?")
_CONTROL_TOKEN = re.compile(r"<[^\s<>]{1,40}>|\[/?[A-Z_]{1,40}\]")  # or so it may be
_SLACK = 100  # tokens by which the chat templates behind one address may differ


def _text(message: ModelMessage) -> str:
    return "\n".join(str(getattr(part, "content", "")) for part in message.parts)


def _fewest_tokens(text: str) -> int:
    return len(_PIECE.findall(_CONTROL_TOKEN.sub("x", text)))


def _replayed_tokens(reply: Message) -> int:
    """The fewest, without its thought. Some templates show only the text, and some only the first call."""
    text = _fewest_tokens(past_thoughts(reply.text))
    if not reply.calls:
        return text
    values = (arguments_of(reply.calls[0]) or {}).values()
    call = sum(_fewest_tokens(value) for value in values if isinstance(value, str))
    return min(text, call) if reply.text else call


def _forgettable(messages: Sequence[ModelMessage]) -> int:
    """Tokens that may go without loss: a template keeps the thoughts behind calls until a reply has none."""
    last, *earlier = (each for each in reversed(messages) if isinstance(each, ModelResponse))
    if last.tool_calls:
        return 0
    return sum(each.usage.output_tokens for each in takewhile(lambda each: each.tool_calls, earlier))


@dataclass
class Habits:
    """What a server has shown of its chat template, in any episode."""

    counts_thoughts: bool = False  # those behind calls; a user's message ends the others


class InputCounts:
    """What a server counted in one episode's requests."""

    def __init__(self, habits: Habits) -> None:
        self._habits = habits
        self._messages: Sequence[ModelMessage] = ()
        self._tokens = 0
        self._has_moved = False  # some servers make up one number for every request

    def shortfall(self, messages: Sequence[ModelMessage], tokens: int) -> str | None:
        """In words, if this request only adds to the one before it, and its tokens do not show that."""
        earlier, before = self._messages, self._tokens
        self._messages, self._tokens = messages, tokens
        self._has_moved |= bool(earlier) and tokens != before
        has_grown = earlier and len(messages) == len(earlier) + 2 and _text(messages[0]) == _text(earlier[0])
        if not has_grown or not self._has_moved:
            return None
        said, seen = messages[-2], _text(messages[-1])
        reply = message_of(said) if isinstance(said, ModelResponse) else Message()
        least = before + _replayed_tokens(reply) + _fewest_tokens(seen) - _forgettable(messages) - _SLACK
        if reply.calls and reply.thought:
            # No token is shorter than a byte, so nothing else can account for this much.
            if tokens - before > len(f"{reply.said}{seen}".encode(errors="replace")) + _SLACK:
                self._habits.counts_thoughts = True
            if self._habits.counts_thoughts:
                least += _fewest_tokens(reply.thought)
        return (
            f"it read {before:,} tokens, and then {tokens:,} of a longer history" if tokens < least else None
        )
