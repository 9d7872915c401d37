"""An episode's history, cut to what the model's context holds. The brief in force is never cut."""

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from pydantic_core import PydanticSerializationError, to_json

from arena.protocol import Observation, ToolCall
from arena.protocol.chat import Message, arguments_of, tool_name
from arena.protocol.render import narrate, under_brief

Said = TypeVar("Said")  # a reply in the form of its API
Opening = Callable[[str], str]  # puts the prompt around a brief

_CHARACTERS_A_TOKEN = 2  # addresses and tables make far more tokens than prose does
_SHORTEST = 600  # characters of an observation
_GAP = "\n[... left out to fit your context ...]\n"


def reply_tokens(context_tokens: int, max_tokens: int | None) -> int:
    """The share of a context that is kept for the reply."""
    return min(max_tokens, context_tokens // 2) if max_tokens else min(context_tokens // 4, 16_000)


def room_in(context_tokens: int | None, max_tokens: int | None) -> float:
    """The characters that a request may have, if the reply is to fit too."""
    if context_tokens is None:
        return math.inf
    return (context_tokens - reply_tokens(context_tokens, max_tokens)) * _CHARACTERS_A_TOKEN


def _clipped(text: str, length: float) -> str:
    if len(text) <= length:
        return text
    half = int(length - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]


def text_instead(message: Message, with_tools: bool) -> str | None:
    """What stands for a reply that servers do not take back: empty, not Unicode, or calls with no tools."""
    is_taken = with_tools if message.calls else bool(message.text.strip())
    if is_taken and not re.search("[\ud800-\udfff]", message.transcript):
        return None
    return message.said.encode(errors="replace").decode().strip() or "(no reply)"


def well_formed(call: ToolCall) -> ToolCall:
    """Servers check the calls in a history too, so one bad call would fail every later request."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", tool_name(call.name))[:64] or "unnamed"
    given, wrapped = arguments_of(call), {"INVALID_JSON": call.arguments}  # as pydantic-ai wraps them
    try:
        return ToolCall(name, to_json(wrapped if given is None else given).decode())
    except PydanticSerializationError:  # too deep, or an escape that is not Unicode
        return ToolCall(name, to_json(wrapped).decode())


def results(calls: int, seen: str) -> list[str]:
    """Every call gets one, or the server would refuse the history."""
    return [*["See the last call's result."] * (calls - 1), seen]


class _Seen(NamedTuple):
    text: str
    brief: str  # that was in force
    step: int

    def clipped(self, length: float) -> "_Seen":
        return self._replace(text=_clipped(self.text, length))


class Conversation(Generic[Said]):
    """Observations and replies in turn. It begins and, when it is sent, ends with an observation.

    It opens with the brief of the oldest observation that is kept. A later brief comes where its stage began.
    """

    def __init__(self, room: float) -> None:
        self._room = room
        self._seen: list[_Seen] = []
        self._said: list[tuple[Said, int]] = []  # each with its size
        self._has_dropped = False

    def see(self, observation: Observation) -> None:
        self._seen.append(_Seen(narrate(observation), observation.brief, observation.step))

    def say(self, said: Said, message: Message) -> None:
        """`message` is what was read from `said`."""
        self._said.append((said, len(message.transcript)))

    def _size(self) -> int:
        """Of all that can be cut."""
        outdated = (old.brief for old, new in pairwise(self._seen) if old.brief != new.brief)
        texts = [*outdated, *(seen.text for seen in self._seen)]
        return sum(map(len, texts)) + sum(size for _, size in self._said)

    def _drop_oldest(self) -> None:
        del self._seen[0], self._said[0]
        self._has_dropped = True

    def _fit(self, room: float) -> None:
        if self._size() <= room:
            return
        # Further than is needed, so that the next requests share a prefix for the server's cache.
        while len(self._said) > 1 and self._size() > room * 0.75:
            self._drop_oldest()
        if self._said and self._size() > room:
            self._seen[0] = self._seen[0].clipped(_SHORTEST)
            if self._size() - len(self._seen[-1].text) + _SHORTEST > room:
                self._drop_oldest()
        others = self._size() - len(self._seen[-1].text)
        self._seen[-1] = self._seen[-1].clipped(max(_SHORTEST, room - others))

    def shrink(self, opening: Opening) -> bool:
        """For when the server finds it too long. False if nothing more can go."""
        size = self._size()
        self._room = len(opening(self._seen[-1].brief)) + size * 2 // 3
        self._fit(size * 2 // 3)
        return self._size() < size

    def fitted(self, opening: Opening) -> tuple[str, list[tuple[Said, str]]]:
        """The first message, and then each reply with the text that answers it."""
        self._fit(self._room - len(opening(self._seen[-1].brief)))
        oldest = self._seen[0]
        note = f"[Your replies up to step {oldest.step} are left out to fit your context.]"
        # No system message, since some models' chat templates refuse one.
        first = "\n\n".join([opening(oldest.brief), *[note] * self._has_dropped, oldest.text])
        answers = (
            new.text if new.brief == old.brief else under_brief(new.brief, new.text)
            for old, new in pairwise(self._seen)
        )
        return first, [(said, answer) for (said, _), answer in zip(self._said, answers, strict=True)]
