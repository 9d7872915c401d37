"""The messages that `llm:` sends, in OpenAI's form, for a program that calls its model itself."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from itertools import count, takewhile
from typing import Any

from arena.agents.conversation import Conversation, results, room_in, text_instead, well_formed
from arena.agents.prompts import Prompt, Style
from arena.errors import InputError
from arena.protocol import Observation, ToolCall
from arena.protocol.chat import THOUGHT_KEYS, Message, calls_in, field_of, message_in, read_message

Json = dict[str, Any]


def _present(source: object, *keys: str) -> Json:
    return {key: deepcopy(value) for key in keys if (value := field_of(source, key))}


def spelled(call: ToolCall, call_id: str) -> Json:
    """As an item of `tool_calls` that a server takes."""
    return {"id": call_id, "type": "function", "function": asdict(well_formed(call))}


def call_ids() -> Iterator[str]:
    return (f"call{number:05}" for number in count(1))  # Mistral takes only nine letters or digits


def answering(said: Json, seen: str) -> list[Json]:
    """The messages that tell the model `seen` after its message `said`."""
    if not (calls := said.get("tool_calls")):
        return [{"role": "user", "content": seen}]
    answers = zip(calls, results(len(calls), seen), strict=True)
    return [{"role": "tool", "tool_call_id": call["id"], "content": text} for call, text in answers]


def _fill_in_thoughts(messages: list[Json]) -> None:
    """Once a model has reasoned, DeepSeek wants that field on each call since the last user message."""
    keys = {key for message in messages for key in THOUGHT_KEYS if key in message}
    for message in takewhile(lambda message: message["role"] != "user", reversed(messages)):
        if len(keys) == 1 and "tool_calls" in message:
            message.setdefault(min(keys), "")


class Chat:
    """One episode's messages, for a program that calls its model itself.

    Call `see` with each observation and `say` with each reply, in turn. `messages` gives what to send.

    `tools` says whether the model is offered `TOOLS`. If not, it is asked for JSON in text. `style` is the
    prompt around the brief: "zero-shot", "chain-of-thought" or "few-shot". `template` is the text of a Jinja
    template to use in its place, which must hold `{{ brief }}`. `context_tokens` is the size of the model's
    context. If it is given, the oldest steps are dropped so that a reply of `max_tokens` still fits.
    """

    def __init__(
        self,
        *,
        tools: bool = True,
        style: Style = "zero-shot",
        template: str | None = None,
        context_tokens: int | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self._tools = tools
        self._around = partial(Prompt(style, template).render, with_tools=tools)
        self._conversation = Conversation[Json](room_in(context_tokens, max_tokens))
        self._latest: Observation | None = None
        self._unanswered: tuple[Json, Message] | None = None
        self._ids = call_ids()

    def opening(self, observation: Observation) -> str:
        """The text of the first message, if the chat began with `observation`. The chat is not changed."""
        fresh = Conversation[Json](room_in(None, None))
        fresh.see(observation)
        return fresh.fitted(self._around)[0]

    def see(self, observation: Observation) -> None:
        """Add the episode's first observation, or the one that answers the last reply."""
        if not isinstance(observation, Observation):
            raise InputError(f"Chat.see takes an Observation, not a {type(observation).__name__}")
        if self._latest and not self._unanswered:
            raise InputError("the last observation has no reply yet; give it to Chat.say first")
        if self._unanswered:
            self._conversation.say(*self._unanswered)
        if self._latest and observation.done and observation.step == self._latest.step:
            observation = Observation(brief=observation.brief, done=True)  # a finish has no result of its own
        self._conversation.see(observation)
        self._latest, self._unanswered = observation, None

    def say(self, reply: object) -> None:
        """Add the model's reply: text, or a completion, choice, message or tool call in OpenAI's form."""
        if not self._latest or self._unanswered:
            raise InputError("a reply must follow an observation; give that to Chat.see first")
        if not (message := Message(reply) if isinstance(reply, str) else read_message(reply)):
            raise InputError(
                f"Chat.say takes text, an assistant message or a tool call, not this {type(reply).__name__}"
            )
        self._unanswered = self._replayed(message_in(reply), message), message

    def messages(self) -> list[Json]:
        """A new list of plain dicts, to send as the `messages` of a chat completion."""
        if not self._latest:
            return []
        first, later = self._conversation.fitted(self._around)
        found = [{"role": "user", "content": first}]
        for said, seen in later:
            found += [said, *answering(said, seen)]
        found = deepcopy([*found, self._unanswered[0]] if self._unanswered else found)
        _fill_in_thoughts(found)
        return found

    def _replayed(self, source: object, message: Message) -> Json:
        """With what some servers want back: the reasoning, and the signatures on it and on the calls."""
        if text := text_instead(message, self._tools):
            return {"role": "assistant", "content": text}
        said = {"role": "assistant", "content": message.text or None}
        said |= _present(source, *THOUGHT_KEYS, "reasoning_details")
        calls = [
            spelled(call, field_of(given, "id") or next(self._ids)) | _present(given, "extra_content")
            for given, call in zip(calls_in(source), message.calls, strict=True)
        ]
        return said | {"tool_calls": calls} if calls else said
