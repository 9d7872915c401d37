"""Finds the failures that come as a reply, in the reason that the server gives for its end."""

import re

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from arena.agents.conversation import reply_tokens
from arena.agents.http_client import Transient
from arena.agents.llm.failures import BadCall, Overflow, Refused, malformed
from arena.agents.llm.messages import message_of
from arena.agents.llm.prices import is_measured
from arena.agents.llm.providers import Endpoint
from arena.protocol import REPLY_BYTES
from arena.protocol.chat import BROKE_OFF, CONTEXT_FULL, CUT_OFF, Message
from arena.protocol.parse import holds_action

_BAD_CALL = re.compile(r"malformed_(function|tool|model)|(unexpected|too_many)_tool_call", re.IGNORECASE)


def _lacked_room(used: RequestUsage, max_tokens: int | None) -> bool:
    """In a context that is full. A reply that had its share of that was too long all the same."""
    return used.output_tokens < reply_tokens(used.input_tokens + used.output_tokens, max_tokens)


def _filled_the_context(used: RequestUsage) -> bool:
    """vLLM, llama.cpp and Ollama say only "length", but the tokens then add up to a context's round size."""
    total = used.input_tokens + used.output_tokens
    return is_measured(used) and any(-total % unit <= 1 for unit in (1000, 1024))


def _lost_its_call(message: Message) -> bool:
    if message.finish_reason != "tool_call" or message.calls or len(message.text) > REPLY_BYTES:
        return False
    return not holds_action(message.text)


def failure_in(
    response: ModelResponse, endpoint: Endpoint, max_tokens: int | None, with_tools: bool
) -> Exception | None:
    """A Transient or a Refused, unless it is the model's reply and can be judged."""
    details, used = response.provider_details or {}, response.usage
    message = message_of(response, endpoint.hide_key)
    given = str(details.get("finish_reason") or response.finish_reason or "")
    reason = endpoint.hide_key(given)[:60]
    is_hollow = not message.transcript.strip() and not is_measured(used)
    # Anthropic and Bedrock stream, and their SDKs take a stream that broke off for a whole reply.
    if not given and (is_hollow or endpoint.api in ("anthropic", "bedrock")):
        return malformed(endpoint)
    if _BAD_CALL.search(given):
        return BadCall(reason, used)
    is_cut_off = (message.finish_reason or "").lower() in CUT_OFF
    if given in CONTEXT_FULL or (is_cut_off and _filled_the_context(used)):
        if is_measured(used) and not _lacked_room(used, max_tokens):
            return None
        return Overflow(f"{endpoint.url} ran out of context during the reply ({reason})", used)
    if response.finish_reason == "error" or BROKE_OFF.search(given):
        return Transient(f"{endpoint.url} broke off its reply ({reason})")
    if response.finish_reason == "content_filter":
        if "block_reason" in details or (is_hollow and "refusal" not in details):
            return Refused(
                f"the content filter of {endpoint.url} stopped the request before the model saw it"
            )
    elif is_hollow:
        return Transient(f"{endpoint.url} sent an empty reply and counted no tokens ({reason})")
    if with_tools and _lost_its_call(message):
        return BadCall("the server announced a call, and sent none", used, message)
    return None
