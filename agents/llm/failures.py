"""Sorts what an SDK raises by whose fault it was, and by what can be done about it."""

import re

import httpx2
from botocore import exceptions as aws  # type: ignore[import-untyped]
from pydantic_ai import exceptions
from pydantic_ai.usage import RequestUsage

from arena.agents.http_client import BUSY_STATUSES, Busy, Oversized, Transient, cause_of, retry_after
from arena.agents.llm.providers import Endpoint
from arena.errors import Unreachable
from arena.protocol.chat import Message


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Compatible servers have no codes for these, only words.
_OVERFLOW = _any_of(
    r"context[ _](length|size|window|limit)",
    r"(prompt|input) is too long|too many (input )?tokens",
    r"model[ _](len|token limit)|maximum prompt length|range of input length",
    r"input (token count|length).{0,40} exceeds",  # Gemini, SGLang
    r"max_\w{0,20}tokens.{0,60}got (-\d|0\b)",  # vLLM gives the reply what the prompt has left
    r"`inputs` (tokens \+|must have less)",  # TGI, Together
)
_BAD_CALL = _any_of(
    r"tool_use_failed|output_parse_failed",  # Groq
    r"pars(e|ing) .{0,30}(tool|function)[ _]call|(tool|function)[ _]call (parsing|validation) failed",
    r"XML syntax error|expected element type <",  # Ollama
    r"failed to parse input at pos|output that does not match the expected",  # llama.cpp
    r"tokens remaining in message header|while expecting start token|unknown role: \w+<\|",  # gpt-oss
    r"invalid sequence as part of ToolUse",  # Bedrock
)
_BAD_REQUEST = _any_of(
    r"pars(e|ing) (the )?(\w+ )?(messages|request|history|tools|template)\b",  # llama.cpp
    r"\bmessages(\[|\.)\d",
)
_BRIEF_DROPPED = _any_of("no user query found")  # Qwen's template, on what Ollama has left of the history
_PARALLEL = _any_of("parallel[ _]tool")
_TOOLS = _any_of(r"\btools?(\b|_)", "function[ _]call")
_LACKING = _any_of("support|requires|enable|not allowed|unknown|unexpected role")

LARGER_CONTEXT = (
    "give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH=32768), "
    "and the agent that size as context_tokens"
)


class NotListening(Transient):
    pass


class Refused(Unreachable):
    """The same request would be refused again. `used` is what it was billed all the same."""

    def __init__(self, reason: str, used: RequestUsage | None = None) -> None:
        super().__init__(reason)
        self.used = used


class Overflow(Refused):
    pass


class Truncated(Refused):
    """The server dropped the start of the history, so the model no longer sees its brief."""


class ToolsRefused(Refused):
    pass


class OneCallRefused(ToolsRefused):
    """The server does not know the setting that switches parallel calls off."""


class BadCall(Refused):
    """The model's own call was malformed, and the server kept it back. The message is for the model."""

    def __init__(self, reason: str, used: RequestUsage | None = None, rest: Message | None = None) -> None:
        super().__init__(reason, used)
        self.rest = rest or Message()  # what the server did pass on


def _innermost(body: object) -> object:
    """The object that holds the message, or else the message."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("Error") or body.get("detail")):
        body = inner
    return body


def _words(body: object) -> str:
    if isinstance(found := _innermost(body), dict):
        metadata = found.get("metadata")
        upstream = metadata.get("raw") if isinstance(metadata, dict) else None  # OpenRouter's provider's own
        message = found.get("message") or found.get("Message") or found
        return f"{message}: {upstream}" if upstream else str(message)
    return str(found or "no reason given")


def _key_advice(endpoint: Endpoint) -> str:
    if endpoint.key_variable:
        return f"refused the key in {endpoint.key_variable}"
    if endpoint.signs:
        return "refused your AWS credentials"
    return "wants a key; name its variable with key_env=NAME"


def _status_of(error: exceptions.ModelAPIError) -> int | None:
    """An error inside HTTP 200 may give as its code the status that it would have had."""
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code >= 400:
        return error.status_code
    found = _innermost(error.body)
    code = str(found.get("code")) if isinstance(found, dict) else ""
    return int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else None


def _blames_the_call(clues: str) -> bool:
    """Not if it speaks of the request first. What follows may be a quotation of the model."""
    call, request = _BAD_CALL.search(clues), _BAD_REQUEST.search(clues)
    return call is not None and (request is None or request.start() >= call.end())


def _of_error(error: exceptions.ModelAPIError, endpoint: Endpoint, with_tools: bool) -> Exception:
    status = _status_of(error)
    body = error.body if error.body or isinstance(error, exceptions.ModelHTTPError) else error.message
    whole = endpoint.hide_key(_words(body))
    words = " ".join(whole[:300].split())
    found = _innermost(body)
    codes = f"{found.get('code')} {found.get('type')}" if isinstance(found, dict) else ""
    clues = f"{codes} {whole[:2000]}"

    def saying(what: str) -> str:
        return f"{endpoint.url} {what} ({f'HTTP {status}: ' if status else ''}{words})"

    # llama.cpp and Ollama say all these with a 500.
    is_about_content = status in (None, 400, 404, 422, 424, 500, 501, 502)
    if is_about_content and _blames_the_call(clues):  # first, since it quotes whatever the model wrote
        return BadCall(words)
    if isinstance(error, exceptions.ModelAuthenticationError) or status == 401:
        return Refused(saying(_key_advice(endpoint)))
    if isinstance(error, exceptions.ModelQuotaExceededError) or status == 402:
        return Refused(saying("says that the quota or credit is spent"))
    if isinstance(error, exceptions.ModelContextWindowExceededError) or status == 413:
        return Overflow(saying("finds the request too long"))
    # pydantic-ai drops a wait with a fraction, but finds the one that Google puts in the body.
    asked = retry_after(getattr(error, "headers", None) or {}) or error.retry_after
    if (
        isinstance(error, exceptions.ModelRateLimitError | exceptions.ModelOverloadedError)
        or status in BUSY_STATUSES
    ):
        return Busy(saying("is busy"), asked)
    is_rejected = status < 500 if status else isinstance(error, exceptions.ModelRequestRejectedError)
    if is_about_content:
        if _OVERFLOW.search(clues):
            return Overflow(saying("finds the request too long"))
        if _BRIEF_DROPPED.search(clues):
            return Truncated(f"{saying('has dropped the brief')}; {LARGER_CONTEXT}")
        if with_tools and _PARALLEL.search(whole):
            return OneCallRefused(saying("refused the request"))
        # A crash that only mentions tools may pass, and is no reason to go without them.
        if with_tools and _TOOLS.search(words) and (is_rejected or _LACKING.search(words)):
            return ToolsRefused(saying("refused the tools"))
    if isinstance(error, exceptions.ModelNotFoundError):
        return Refused(saying(f"has no model {endpoint.model}, or is not the API's address"))
    if not is_rejected or status in (408, 409, 424):
        return Transient(saying("failed"), asked)
    return Refused(saying("refused the request"))


def malformed(endpoint: Endpoint) -> Transient:
    """The body is not quoted: an SDK's excerpt of it could hold a part of the key."""
    return Transient(f"{endpoint.url} sent something that is not a model's reply")


def _is_told(error: exceptions.ModelAPIError) -> bool:
    """Whether the server said what is wrong, if only inside HTTP 200 or a stream."""
    if isinstance(error, exceptions.ModelHTTPError | exceptions.ModelRequestRejectedError):
        return True
    return bool(error.provider_error_code or (isinstance(error.body, dict) and error.body.get("error")))


def classify(error: Exception, endpoint: Endpoint, with_tools: bool) -> Exception:
    """Oversized, a Transient or a Refused."""
    if oversized := cause_of(error, Oversized):
        return oversized
    if unheard := cause_of(error, httpx2.ConnectError) or cause_of(error, aws.EndpointConnectionError):
        return NotListening(f"cannot connect to {endpoint.url} ({unheard}); is its server running?")
    if broken := cause_of(error, httpx2.TransportError):
        return Transient(f"the connection to {endpoint.url} failed ({type(broken).__name__})")
    if isinstance(error, aws.NoCredentialsError | aws.SSOError | aws.TokenRetrievalError):
        return Refused(f"no AWS credentials ({error}); log in, or set AWS_BEARER_TOKEN_BEDROCK")
    # Each SDK has its own class for this, and all but boto3 keep the response.
    response = getattr(error.__cause__ or error, "response", None)
    status = getattr(response, "status_code", None) or getattr(error, "status_code", 0)
    if 300 <= status < 400:
        return Refused(f"{endpoint.url} redirects (HTTP {status}); give the final address as base_url")
    if isinstance(error, exceptions.ModelAPIError) and _is_told(error):
        return _of_error(error, endpoint, with_tools)
    if isinstance(error, exceptions.ModelConnectionError):
        return Transient(f"the connection to {endpoint.url} failed ({type(error.__cause__).__name__})")
    if isinstance(error, exceptions.UserError):
        return Refused(endpoint.hide_key(error.message))
    return malformed(endpoint)
