"""Each API's SDK behind pydantic-ai, on our bounded HTTP client and without retries of its own.

An SDK takes a second or two to import, so only the one in use is.
"""

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile, merge_profile

from arena.agents.http_client import http_client
from arena.agents.llm.providers import Endpoint

_NO_KEY = "none"  # given nothing, an SDK would send the key from the environment


def _compatible(usual: ModelProfile) -> ModelProfile:
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    ours = OpenAIModelProfile(
        deprecation=None,  # it may only share a name with OpenAI's model
        supports_thinking=True,  # for the server to judge
        # Only OpenAI's reasoning models need the newer name, and some servers ignore it.
        openai_chat_supports_max_completion_tokens=usual.get("supports_thinking", False),
        openai_supports_strict_tool_definition=False,
        # Tags that never occur leave the text to our parser, which runs nothing from an unclosed thought.
        thinking_tags=("<\0think>", "</\0think>"),
    )
    return merge_profile(usual, ours)


def _openai(endpoint: Endpoint) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    sdk = AsyncOpenAI(
        base_url=endpoint.url, api_key=endpoint.key or _NO_KEY, http_client=http_client(), max_retries=0
    )
    provider = OpenAIProvider(openai_client=sdk)
    if endpoint.api == "responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider)
    return OpenAIChatModel(endpoint.model, provider=provider, profile=_compatible)


def _anthropic(endpoint: Endpoint) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(
        base_url=endpoint.url, api_key=endpoint.key or _NO_KEY, http_client=http_client(), max_retries=0
    )
    provider = AnthropicProvider(anthropic_client=sdk)
    return AnthropicModel(endpoint.model, provider=provider, settings={"cache": True})


def _google(endpoint: Endpoint) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    http = HttpOptions(base_url=endpoint.url, api_version="v1beta", httpx_async_client=http_client())
    sdk = Client(vertexai=False, api_key=endpoint.key or _NO_KEY, http_options=http)
    return GoogleModel(endpoint.model, provider=GoogleProvider(client=sdk))


def open_model(endpoint: Endpoint) -> Model:
    return {"anthropic": _anthropic, "google": _google}.get(endpoint.api, _openai)(endpoint)
