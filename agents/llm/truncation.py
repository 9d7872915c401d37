"""Notices a server that drops the start of a history that is too long, and says nothing, as Ollama does."""

import re
from collections.abc import Sequence
from itertools import takewhile

from pydantic_ai.messages import ModelMessage, ModelResponse

_PIECE = re.compile(r"[A-Za-z]+|[0-9]+")  # each is at least one token
_SLACK = 100  # tokens by which the chat templates behind one address may differ


def _text(message: ModelMessage) -> str:
    return "\n".join(str(getattr(part, "content", "")) for part in message.parts)


def _forgettable(messages: Sequence[ModelMessage]) -> int:
    """Tokens that may go without loss: a template keeps the thoughts behind calls until a reply has none."""
    last, *earlier = (each for each in reversed(messages) if isinstance(each, ModelResponse))
    if last.tool_calls:
        return 0
    return sum(each.usage.output_tokens for each in takewhile(lambda each: each.tool_calls, earlier))


class InputCounts:
    """What a server counted in one episode's requests."""

    def __init__(self) -> None:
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
        least = before + len(_PIECE.findall(_text(messages[-1]))) - _forgettable(messages) - _SLACK
        return (
            f"it read {before:,} tokens, and then {tokens:,} of a longer history" if tokens < least else None
        )
