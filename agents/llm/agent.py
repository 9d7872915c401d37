"""One model in one episode, or in one exchange."""

import time
from functools import partial

from pydantic_ai.messages import ModelRequest

from arena.agents.http_client import persist, wait_for
from arena.agents.llm.client import Client
from arena.agents.llm.conversation import Conversation, room_in
from arena.agents.llm.failures import Overflow, ToolsRefused
from arena.agents.llm.prompts import Prompt
from arena.agents.llm.reading import action_of, transcript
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
        self._conversation = Conversation(room_in(context_tokens, client.options.max_tokens))

    def act(self, observation: Observation) -> Reply:
        client, conversation = self._client, self._conversation
        conversation.see(observation)
        began = time.monotonic()
        while True:
            lost = time.monotonic() - began
            opening = partial(self._prompt.render, with_tools=self._with_tools)
            attempt = partial(
                client.request, conversation.messages(opening, self._with_tools), self._with_tools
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
        conversation.say(response)
        hide_key = client.endpoint.hide_key
        return Reply(
            action_of(response, hide_key),
            text=hide_key(transcript(response)),
            usage=client.tariff.usage(response.usage),
            waited_seconds=lost + waited,
        )
