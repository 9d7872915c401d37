"""One model on one server, shared by all its episodes."""

import logging
import threading
from collections.abc import Sequence
from typing import cast

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from arena.agents.llm.endings import failure_in
from arena.agents.llm.failures import OneCallRefused, Refused, classify
from arena.agents.llm.messages import DEFINITIONS
from arena.agents.llm.options import Options
from arena.agents.llm.prices import Tariff
from arena.agents.llm.providers import Endpoint
from arena.agents.llm.sdks import open_model
from arena.agents.llm.truncation import Habits
from arena.errors import InputError


class Client:
    def __init__(self, endpoint: Endpoint, options: Options, reply_seconds: float) -> None:
        self.endpoint, self.options, self.reply_seconds = endpoint, options, reply_seconds
        self.tariff = Tariff(endpoint, options)
        self._model = open_model(endpoint, reply_seconds)
        self.asks_for_one_call = "parallel_tool_calls" not in self._model.unsupported_settings
        self.habits = Habits()
        self._remarked: set[str] = set()
        self._remarking = threading.Lock()
        sampling = options.model_dump(include={"temperature", "top_p", "max_tokens"}, exclude_none=True)
        self._settings = cast(ModelSettings, sampling)
        if options.reasoning:
            self._settings["thinking"] = False if options.reasoning == "off" else options.reasoning
            profile = self._model.profile
            thinks = profile.get("supports_thinking") or profile.get("thinking_always_enabled")
            if options.reasoning != "off" and not thinks:  # pydantic-ai would drop it without a word
                raise InputError(f"{endpoint.spec} is not known to take a reasoning setting; leave it out")

    def remark(self, topic: str, words: str) -> None:
        """Tell the user, once for each topic however many episodes meet it."""
        with self._remarking:
            if topic not in self._remarked:
                self._remarked.add(topic)
                logging.getLogger(__name__).warning("%s: %s", self.endpoint.spec, words)

    def remark_on_text(self, failure: Refused) -> None:
        self.remark("text", f"falling back to JSON in text, without tools: {failure}")

    async def request(self, messages: Sequence[ModelMessage], with_tools: bool) -> ModelResponse:
        """One try. It raises only what `classify` and `failure_in` give."""
        if with_tools and self.asks_for_one_call:
            try:
                return await self._send(messages, True, self._settings | {"parallel_tool_calls": False})
            except OneCallRefused:
                self.asks_for_one_call = False
        return await self._send(messages, with_tools, self._settings)

    async def _send(
        self, messages: Sequence[ModelMessage], with_tools: bool, settings: ModelSettings
    ) -> ModelResponse:
        # A call is never forced: many servers refuse that, and it turns some models' reasoning off.
        parameters = ModelRequestParameters(function_tools=list(DEFINITIONS) if with_tools else [])
        try:
            response = await model_request(
                self._model,
                messages,
                model_settings=settings,
                model_request_parameters=parameters,
                instrument=False,
            )
        except Exception as error:  # on a body of the wrong shape, an SDK may raise anything
            raise classify(error, self.endpoint, with_tools) from None
        if failure := failure_in(response, self.endpoint, self.options.max_tokens, with_tools):
            raise failure
        return response
