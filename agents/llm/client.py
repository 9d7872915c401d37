"""One model on one server, shared by all its episodes."""

from collections.abc import Sequence
from typing import cast

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from arena.agents.llm.failures import classify, malformed
from arena.agents.llm.messages import DEFINITIONS
from arena.agents.llm.options import Options
from arena.agents.llm.prices import Tariff, is_measured
from arena.agents.llm.providers import Endpoint
from arena.agents.llm.sdks import open_model
from arena.errors import InputError


class Client:
    def __init__(self, endpoint: Endpoint, options: Options, reply_seconds: float) -> None:
        self.endpoint, self.options, self.reply_seconds = endpoint, options, reply_seconds
        self.tariff = Tariff(endpoint, options)
        self._model = open_model(endpoint)
        sampling = options.model_dump(include={"temperature", "top_p", "max_tokens"}, exclude_none=True)
        self._settings = cast(ModelSettings, sampling)
        if options.reasoning:
            self._settings["thinking"] = False if options.reasoning == "off" else options.reasoning
            profile = self._model.profile
            thinks = profile.get("supports_thinking") or profile.get("thinking_always_enabled")
            if options.reasoning != "off" and not thinks:  # pydantic-ai would drop it without a word
                raise InputError(f"{endpoint.spec} is not known to take a reasoning setting; leave it out")

    async def request(self, messages: Sequence[ModelMessage], with_tools: bool) -> ModelResponse:
        """One try. It raises only what `classify` gives."""
        # A call is never forced: many servers refuse that, and it turns some models' reasoning off.
        parameters = ModelRequestParameters(function_tools=list(DEFINITIONS) if with_tools else [])
        try:
            response = await model_request(
                self._model,
                messages,
                model_settings=self._settings,
                model_request_parameters=parameters,
                instrument=False,
            )
        except Exception as error:  # on a body of the wrong shape, an SDK may raise anything
            raise classify(error, self.endpoint, with_tools) from None
        has_ended = response.finish_reason or (response.provider_details or {}).get("finish_reason")
        is_hollow = not response.parts and not is_measured(response.usage)
        # Anthropic streams, and its SDK takes a stream that broke off for a whole reply.
        if not has_ended and (is_hollow or self.endpoint.api == "anthropic"):
            raise malformed(self.endpoint)
        return response
