"""An episode's history, cut to what the model's context holds. The brief in force is never cut."""

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, ToolReturnPart

from arena.agents.llm.reading import transcript
from arena.protocol import Observation
from arena.protocol.render import narrate, under_brief

Opening = Callable[[str], str]  # puts the prompt around a brief

_CHARACTERS_A_TOKEN = 2  # addresses and tables make far more tokens than prose does
_SHORTEST = 600  # characters of an observation
_GAP = "\n[... left out to fit your context ...]\n"


def room_in(context_tokens: int | None, max_tokens: int | None) -> float:
    """The characters that a request may have, if the reply is to fit too."""
    if context_tokens is None:
        return math.inf
    reply = min(max_tokens, context_tokens // 2) if max_tokens else min(context_tokens // 4, 16_000)
    return (context_tokens - reply) * _CHARACTERS_A_TOKEN


def _clipped(text: str, length: float) -> str:
    if len(text) <= length:
        return text
    half = int(length - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]


def _replayed(response: ModelResponse, with_tools: bool) -> ModelResponse:
    """In a form that servers take back: not empty, valid Unicode, and with calls only if they have tools."""
    is_taken = with_tools if response.tool_calls else bool((response.text or "").strip())
    if is_taken and not re.search("[\ud800-\udfff]", transcript(response)):
        return response
    said = transcript(response, with_thoughts=False).encode(errors="replace").decode()
    return ModelResponse([TextPart(said.strip() or "(no reply)")])


def _answering(response: ModelResponse, seen: str) -> ModelRequest:
    """Every call gets an answer, or the server would refuse the history."""
    if not response.tool_calls:
        return ModelRequest.user_text_prompt(seen)
    *earlier, last = response.tool_calls
    answers = [*((call, "See the last call's result.") for call in earlier), (last, seen)]
    return ModelRequest([ToolReturnPart(call.tool_name, text, call.tool_call_id) for call, text in answers])


class _Seen(NamedTuple):
    text: str
    brief: str  # that was in force
    step: int

    def clipped(self, length: float) -> "_Seen":
        return self._replace(text=_clipped(self.text, length))


class Conversation:
    """Observations and responses in turn. It begins and, when it is sent, ends with an observation.

    It opens with the brief of the oldest observation that is kept. A later brief comes where its stage began.
    """

    def __init__(self, room: float) -> None:
        self._room = room
        self._seen: list[_Seen] = []
        self._said: list[ModelResponse] = []
        self._has_dropped = False

    def see(self, observation: Observation) -> None:
        self._seen.append(_Seen(narrate(observation), observation.brief, observation.step))

    def say(self, response: ModelResponse) -> None:
        self._said.append(response)

    def _size(self) -> int:
        """Of all that can be cut."""
        outdated = (old.brief for old, new in pairwise(self._seen) if old.brief != new.brief)
        return sum(map(len, [*outdated, *(seen.text for seen in self._seen), *map(transcript, self._said)]))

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

    def messages(self, opening: Opening, with_tools: bool) -> list[ModelMessage]:
        self._fit(self._room - len(opening(self._seen[-1].brief)))
        oldest = self._seen[0]
        note = f"[Your replies up to step {oldest.step} are left out to fit your context.]"
        # No system message, since some models' chat templates refuse one.
        first = "\n\n".join([opening(oldest.brief), *[note] * self._has_dropped, oldest.text])
        messages: list[ModelMessage] = [ModelRequest.user_text_prompt(first)]
        for response, (old, new) in zip(self._said, pairwise(self._seen), strict=True):
            replayed = _replayed(response, with_tools)
            text = new.text if new.brief == old.brief else under_brief(new.brief, new.text)
            messages += [replayed, _answering(replayed, text)]
        return messages
