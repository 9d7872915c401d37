"""Sorts what an SDK raises by what can be done about it."""

import re

import httpx2
from pydantic_ai import exceptions

from arena.agents.http_client import Oversized, Transient, cause_of, retry_after
from arena.agents.llm.providers import Endpoint
from arena.errors import Unreachable

# Compatible servers have no codes for these, only words.
_OVERFLOW = re.compile(r"context[ _](length|size|window)|(prompt|input) is too long|model length", re.I)
_TOOLS = re.compile(r"\btools?(\b|_)|function[ _]call", re.I)


class NotListening(Transient):
    pass


class Refused(Unreachable):
    """The same request would be refused again."""


class Overflow(Refused):
    pass


class ToolsRefused(Refused):
    pass


def _words(error: exceptions.ModelAPIError) -> str:
    body = error.body if isinstance(error, exceptions.ModelHTTPError) else error.message
    while isinstance(body, dict) and (
        inner := body.get("error") or body.get("message") or body.get("detail")
    ):
        body = inner
    return str(body or "no reason given")


def _key_advice(endpoint: Endpoint) -> str:
    if endpoint.key_variable:
        return f"refused the key in {endpoint.key_variable}"
    return "wants a key; name its variable with key_env=NAME"


def _of_status(error: exceptions.ModelAPIError, endpoint: Endpoint, with_tools: bool) -> Exception:
    status = error.status_code if isinstance(error, exceptions.ModelHTTPError) else None
    words = " ".join(endpoint.hide_key(_words(error))[:300].split())

    def saying(what: str) -> str:
        return f"{endpoint.url} {what} ({f'HTTP {status}: ' if status else ''}{words})"

    if isinstance(error, exceptions.ModelAuthenticationError):
        return Refused(saying(_key_advice(endpoint)))
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return Refused(saying("says that the quota or credit is spent"))
    if isinstance(error, exceptions.ModelContextWindowExceededError) or status == 413:
        return Overflow(saying("finds the request too long"))
    if status in (None, 400, 404, 422, 500, 501):  # llama.cpp says both with a 500
        if _OVERFLOW.search(words):
            return Overflow(saying("finds the request too long"))
        if with_tools and _TOOLS.search(words):
            return ToolsRefused(saying("refused the tools; try tools=text"))
    if isinstance(error, exceptions.ModelNotFoundError):
        return Refused(saying(f"has no model {endpoint.model}, or is not the API's address"))
    if status and (status >= 500 or status in (408, 409, 429)):
        # pydantic-ai drops a wait with a fraction, but finds the one that Google puts in the body.
        asked = retry_after(getattr(error, "headers", None) or {})
        return Transient(saying("failed"), asked or error.retry_after)
    return Refused(saying("refused the request"))


def malformed(endpoint: Endpoint) -> Transient:
    """The body is not quoted: an SDK's excerpt of it could hold a part of the key."""
    return Transient(f"{endpoint.url} sent something that is not a model's reply")


def classify(error: Exception, endpoint: Endpoint, with_tools: bool) -> Exception:
    """Oversized, a Transient or a Refused."""
    if oversized := cause_of(error, Oversized):
        return oversized
    if broken := cause_of(error, httpx2.TransportError):
        if isinstance(broken, httpx2.ConnectError):
            return NotListening(f"cannot connect to {endpoint.url} ({broken}); is its server running?")
        return Transient(f"the connection to {endpoint.url} failed ({type(broken).__name__})")
    # Each SDK has its own class for this, and all keep the response.
    status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", 0)
    if 300 <= status < 400:
        return Refused(f"{endpoint.url} redirects (HTTP {status}); give the final address as base_url")
    if isinstance(error, exceptions.ModelHTTPError | exceptions.ModelRequestRejectedError):
        return _of_status(error, endpoint, with_tools)
    if isinstance(error, exceptions.UserError):
        return Refused(endpoint.hide_key(error.message))
    return malformed(endpoint)
