"""Finds the failures that come as a reply, in the reason that the server gives for its end."""

import re

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from arena.agents.conversation import reply_tokens
from arena.agents.http_client import Transient
from arena.agents.llm.failures import BadCall, Overflow, Refused, malformed
from arena.agents.llm.prices import is_measured
from arena.agents.llm.providers import Endpoint
from arena.protocol.chat import BROKE_OFF, CONTEXT_FULL

_BAD_CALL = re.compile(r"malformed_(function|tool|model)|(unexpected|too_many)_tool_call", re.IGNORECASE)


def _filled_the_context(used: RequestUsage, max_tokens: int | None) -> bool:
    """vLLM, llama.cpp and Ollama say only "length", but the tokens then add up to a context's round size.

    A reply that had its share of that was too long all the same.
    """
    total = used.input_tokens + used.output_tokens
    is_round = any(-total % unit <= 1 for unit in (1000, 1024))
    return is_measured(used) and is_round and used.output_tokens < reply_tokens(total, max_tokens)


def failure_in(response: ModelResponse, endpoint: Endpoint, max_tokens: int | None) -> Exception | None:
    """A Transient or a Refused, unless it is the model's reply and can be judged."""
    details, used = response.provider_details or {}, response.usage
    given = str(details.get("finish_reason") or response.finish_reason or "")
    reason = endpoint.hide_key(given)[:60]
    is_hollow = not response.parts and not is_measured(used)
    # Anthropic and Bedrock stream, and their SDKs take a stream that broke off for a whole reply.
    if not given and (is_hollow or endpoint.api in ("anthropic", "bedrock")):
        return malformed(endpoint)
    if _BAD_CALL.search(given):
        return BadCall(reason, used)
    if given in CONTEXT_FULL or (
        response.finish_reason == "length" and _filled_the_context(used, max_tokens)
    ):
        return Overflow(f"{endpoint.url} ran out of context during the reply ({reason})", used)
    if response.finish_reason == "error" or BROKE_OFF.search(given):
        return Transient(f"{endpoint.url} broke off its reply ({reason})")
    is_unread = "block_reason" in details or (is_hollow and "refusal" not in details)
    if response.finish_reason == "content_filter" and is_unread:
        return Refused(f"the content filter of {endpoint.url} stopped the request before the model saw it")
    return None
