"""One model in one episode, or in one exchange."""

import time
from dataclasses import replace
from functools import partial

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse

from arena.agents.conversation import Conversation, room_in
from arena.agents.http_client import Transient, persist, wait_for
from arena.agents.llm.client import Client
from arena.agents.llm.failures import LARGER_CONTEXT, BadCall, Overflow, Refused, ToolsRefused, Truncated
from arena.agents.llm.messages import history, message_of
from arena.agents.llm.prices import is_measured
from arena.agents.llm.truncation import InputCounts
from arena.agents.prompts import Prompt
from arena.errors import Unreachable
from arena.protocol import Garbled, Observation, Reply, Usage
from arena.protocol.chat import IN_THOUGHT, Message
from arena.protocol.parse import holds_action

_CHECK_PARSER = "if that is frequent, check the server's parsers for this model, or try tools=text"


def converse(client: Client, message: str) -> Reply:
    """One message, with no history and no tools."""

    async def attempt() -> ModelResponse:
        try:
            return await client.request([ModelRequest.user_text_prompt(message)], False)
        except BadCall as failure:  # there is no step to charge it to
            raise Transient(f"{client.endpoint.url} could not read its model's reply ({failure})") from None

    response, waited = wait_for(persist(attempt, client.reply_seconds, client.options.retries))
    said = client.endpoint.hide_key(response.text or "")
    return Reply(said, usage=client.tariff.usage(response.usage), waited_seconds=waited)


def _acts_only_in_thought(message: Message) -> bool:
    if message.said.strip():
        return message.action is IN_THOUGHT
    return message.action == message.text and holds_action(message.thought)


class ModelAgent:
    def __init__(self, client: Client, prompt: Prompt, with_tools: bool) -> None:
        self._client, self._prompt, self._with_tools = client, prompt, with_tools
        context_tokens = client.options.context_tokens or client.tariff.context_tokens
        self._conversation = Conversation[ModelResponse](room_in(context_tokens, client.options.max_tokens))
        self._counts = InputCounts(client.habits)

    def act(self, observation: Observation) -> Reply:
        self._conversation.see(observation)
        began = time.monotonic()
        billed: list[Usage] = []  # for replies that could not be used
        while True:
            lost = time.monotonic() - began
            try:
                reply = self._ask()
                break
            except Refused as failure:
                self._adapt(failure)
                if failure.used and is_measured(failure.used):
                    billed.append(self._client.tariff.usage(failure.used))
        return replace(
            reply,
            usage=Usage.total([*billed, *filter(None, [reply.usage])]) if billed else reply.usage,
            waited_seconds=lost + reply.waited_seconds,
            tools="native" if self._with_tools else "text",
        )

    def _opening(self, brief: str) -> str:
        return self._prompt.render(brief, self._with_tools)

    def _ask(self) -> Reply:
        client = self._client
        messages = history(self._conversation, self._opening, self._with_tools)
        attempt = partial(self._request, messages)
        response, waited = wait_for(persist(attempt, client.reply_seconds, client.options.retries))
        reply = self._refusal(response) if isinstance(response, BadCall) else self._read(messages, response)
        return replace(reply, waited_seconds=waited)

    async def _request(self, messages: list[ModelMessage]) -> ModelResponse | BadCall:
        """A bad call is the model's answer, and so is the time that it took."""
        try:
            return await self._client.request(messages, self._with_tools)
        except BadCall as failure:
            return failure

    def _adapt(self, failure: Refused) -> None:
        """Makes the next request one that the server may take, or raises."""
        if isinstance(failure, Overflow):
            if not self._conversation.shrink(self._opening):
                raise Unreachable(f"the brief alone fills the model's context: {failure}") from None
            self._client.remark("overflow", f"the oldest steps are left out of the history, since {failure}")
        elif isinstance(failure, ToolsRefused):
            if self._client.options.tools == "native":
                raise Unreachable(f"{failure}; try tools=text") from None
            self._with_tools = False
            self._client.remark_on_text(failure)
        else:
            if isinstance(failure, Truncated):
                self._client.remark("truncated", str(failure))
            raise failure

    def _refusal(self, failure: BadCall) -> Reply:
        """It costs a step, as it would on a server that passed the call on."""
        self._client.remark("bad call", f"a call that the server could not read cost a step; {_CHECK_PARSER}")
        self._conversation.say(ModelResponse([]), Message())
        usage = (
            self._client.tariff.usage(failure.used) if failure.used and is_measured(failure.used) else None
        )
        objection = Garbled(f"Your tool call could not be read ({failure}).")
        return Reply(objection, text=failure.rest.transcript or None, usage=usage)

    def _read(self, messages: list[ModelMessage], response: ModelResponse) -> Reply:
        client, used = self._client, response.usage
        is_watched = (
            client.options.truncation == "stop" and not client.endpoint.is_service and is_measured(used)
        )
        if is_watched and (shortfall := self._counts.shortfall(messages, used.input_tokens)):
            raise Truncated(f"{client.endpoint.url} has dropped the brief ({shortfall}); {LARGER_CONTEXT}")
        self._conversation.say(response, message_of(response))
        message = message_of(response, client.endpoint.hide_key)
        if _acts_only_in_thought(message):
            client.remark(
                "call in thought",
                "a reply's only action was in its reasoning, which is never run, so it cost a step; "
                "the server's reasoning parser looks wrong for this model",
            )
        return replace(message.reply, usage=client.tariff.usage(used))
