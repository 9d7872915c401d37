"""One model in one episode, or in one exchange."""

import time
from dataclasses import replace
from functools import partial

from pydantic_ai.messages import ModelRequest, ModelResponse

from arena.agents.conversation import Conversation, room_in
from arena.agents.http_client import persist, wait_for
from arena.agents.llm.client import Client
from arena.agents.llm.failures import Overflow, ToolsRefused
from arena.agents.llm.messages import history, message_of
from arena.agents.prompts import Prompt
from arena.errors import Unreachable
from arena.protocol import Observation, Reply


def converse(client: Client, message: str) -> Reply:
    """One message, with no history and no tools."""
    attempt = partial(client.request, [ModelRequest.user_text_prompt(message)], False)
    response, waited = wait_for(persist(attempt, client.reply_seconds, client.options.retries))
    said = client.endpoint.hide_key(response.text or "")
    return Reply(said, usage=client.tariff.usage(response.usage), waited_seconds=waited)


class ModelAgent:
    def __init__(self, client: Client, prompt: Prompt, with_tools: bool) -> None:
        self._client, self._prompt, self._with_tools = client, prompt, with_tools
        context_tokens = client.options.context_tokens or client.tariff.context_tokens
        self._conversation = Conversation[ModelResponse](room_in(context_tokens, client.options.max_tokens))

    def act(self, observation: Observation) -> Reply:
        client, conversation = self._client, self._conversation
        conversation.see(observation)
        began = time.monotonic()
        while True:
            lost = time.monotonic() - began
            opening = partial(self._prompt.render, with_tools=self._with_tools)
            attempt = partial(
                client.request, history(conversation, opening, self._with_tools), self._with_tools
            )
            try:
                response, waited = wait_for(persist(attempt, client.reply_seconds, client.options.retries))
                break
            except ToolsRefused:
                if client.options.tools == "native":
                    raise
                self._with_tools = False
            except Overflow as failure:
                if not conversation.shrink(opening):
                    raise Unreachable(f"the brief alone fills the model's context: {failure}") from None
        conversation.say(response, message_of(response))
        reply = message_of(response, client.endpoint.hide_key).reply
        return replace(reply, usage=client.tariff.usage(response.usage), waited_seconds=lost + waited)
