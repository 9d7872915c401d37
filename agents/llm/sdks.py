"""Each API's SDK behind pydantic-ai, on our bounded HTTP client and without retries of its own.

An SDK takes a second or two to import, so only the one in use is.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile, merge_profile

from arena.agents.http_client import http_client
from arena.agents.llm.providers import Api, Endpoint
from arena.errors import InputError

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_NO_KEY = "none"  # given nothing, an SDK would send the key from the environment
# Tags that never occur leave the text to our parser, which runs nothing from an unclosed thought.
_WHOLE_TEXT = ModelProfile(thinking_tags=("<\0think>", "</\0think>"))


def _with_whole_text(usual: ModelProfile) -> ModelProfile:
    return merge_profile(usual, _WHOLE_TEXT)


def _compatible(usual: ModelProfile) -> ModelProfile:
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    ours = OpenAIModelProfile(
        deprecation=None,  # it may only share a name with OpenAI's model
        supports_thinking=True,  # for the server to judge
        # Only OpenAI's reasoning models need the newer name, and some servers ignore it.
        openai_chat_supports_max_completion_tokens=usual.get("supports_thinking", False),
        openai_supports_strict_tool_definition=False,
    )
    return merge_profile(usual, ours, _WHOLE_TEXT)


def _openai_sdk(endpoint: Endpoint) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    return AsyncOpenAI(
        base_url=endpoint.url, api_key=endpoint.key or _NO_KEY, http_client=http_client(), max_retries=0
    )


def _openai(endpoint: Endpoint) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from arena.agents.llm.lenient import LenientChatModel

    provider = OpenAIProvider(openai_client=_openai_sdk(endpoint))
    if endpoint.api == "responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider)
    return LenientChatModel(endpoint.model, provider=provider, profile=_compatible)


def _openrouter(endpoint: Endpoint) -> Model:
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from arena.agents.llm.lenient import LenientOpenRouterModel

    if "/" not in endpoint.model:
        raise InputError(f"{endpoint.spec} must name the model's maker too, as in openai/{endpoint.model}")
    provider = OpenRouterProvider(openai_client=_openai_sdk(endpoint))
    return LenientOpenRouterModel(
        endpoint.model, provider=provider, profile=_with_whole_text, settings={"cache": True}
    )


def _azure(endpoint: Endpoint) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.azure import AzureProvider

    from arena.agents.llm.lenient import LenientChatModel

    # The v1 API needs no dated version.
    url = endpoint.url.rstrip("/")
    url = url if url.endswith("/v1") else f"{url.removesuffix('/openai')}/openai/v1"
    provider = AzureProvider(azure_endpoint=url, api_key=endpoint.key or _NO_KEY, http_client=http_client())
    if endpoint.api == "azure-responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider, settings={"max_retries": 0})
    return LenientChatModel(
        endpoint.model, provider=provider, profile=_with_whole_text, settings={"max_retries": 0}
    )


def _bedrock(endpoint: Endpoint, reply_seconds: float) -> Model:
    """boto3 has an HTTP client of its own, so a body's size is not bounded here."""
    import boto3  # type: ignore[import-untyped]
    from botocore import UNSIGNED  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]
    from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    config = Config(
        signature_version="v4" if endpoint.signs else UNSIGNED,  # which looks for no credentials
        retries={"total_max_attempts": 1},
        connect_timeout=15,
        read_timeout=reply_seconds + 1,  # only to end the thread of a try that was given up
        max_pool_connections=64,
    )
    try:
        session = boto3.Session(region_name=endpoint.region)
        sdk = session.client("bedrock-runtime", endpoint_url=endpoint.url, config=config)
    except BotoCoreError as error:
        raise InputError(f"{endpoint.spec}: {error}") from None
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    provider = BedrockProvider(bedrock_client=sdk)
    return BedrockConverseModel(
        endpoint.model, provider=provider, settings={"cache": True, "extra_headers": headers}
    )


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


def open_model(endpoint: Endpoint, reply_seconds: float) -> Model:
    openers: dict[Api, Callable[[Endpoint], Model]] = {
        "anthropic": _anthropic,
        "google": _google,
        "openrouter": _openrouter,
        "azure": _azure,
        "azure-responses": _azure,
        "bedrock": partial(_bedrock, reply_seconds=reply_seconds),
    }
    try:
        return openers.get(endpoint.api, _openai)(endpoint)
    except UserError as error:
        raise InputError(f"{endpoint.spec}: {error.message}") from None
