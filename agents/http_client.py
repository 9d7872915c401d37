"""Calls to a model or an agent on another server: bounded in time, in size and in retries."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential_jitter

from arena.errors import AgentError, InputError, Unreachable
from arena.protocol import REPLY_BYTES

T = TypeVar("T")

RETRIES = 5
BUSY_STATUSES = (429, 529)
_BUSY_TRIES = 3  # for the price of one retry, so that the usual five last five minutes
_SECONDS_A_RETRY = 120  # a service that asks for more waiting than this, in all, is as good as down
_RESPONSE_BYTES = 8 * REPLY_BYTES  # with its envelope, escapes and reasoning
_EVENT_BYTES, _STREAM_BYTES = 512, 64 * 2**20
_BACKOFF = wait_exponential_jitter(initial=0.5, max=30, jitter=0.5)


class Transient(Exception):
    """A failure of the service that a later try may not meet."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Busy(Transient):
    """A rate limit or an overload, which often takes minutes to pass."""


class _Silent(Transient):
    pass


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date (RFC 9110, 10.2.3)."""
    value = headers.get("retry-after", "").strip()
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(value)
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
    return None


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


_starting = threading.Lock()


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run it on the one loop that all episodes share, since a client's connections belong to a loop."""
    with _starting:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop).result()


async def persist(attempt: Callable[[], Awaitable[T]], seconds: float, retries: int) -> tuple[T, float]:
    """The result, and the seconds lost before the try that gave it. Raises Unreachable in the end."""
    began, silences, busy = time.monotonic(), 0, 0

    async def once() -> tuple[T, float]:
        nonlocal silences, busy
        waited = time.monotonic() - began
        try:
            async with asyncio.timeout(seconds):
                return await attempt(), waited
        except Busy:
            busy += 1
            raise
        except TimeoutError:
            silences += 1
            raise _Silent(f"no reply within {seconds:g} s") from None

    def asked_wait(state: RetryCallState) -> float:
        return getattr(state.outcome and state.outcome.exception(), "retry_after", None) or 0

    def give_up(state: RetryCallState) -> bool:
        spent = state.attempt_number - busy + busy / _BUSY_TRIES
        asks_too_much = asked_wait(state) and state.idle_for + asked_wait(state) > retries * _SECONDS_A_RETRY
        # A time-out costs minutes, so it gets one more try and not five.
        return spent > retries or silences > 1 or bool(asks_too_much)

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(Transient),
        wait=lambda state: max(_BACKOFF(state), asked_wait(state)),
        stop=give_up,
        reraise=True,
    )
    try:
        return await retrying(once)
    except Transient as failure:
        tries = retrying.statistics["attempt_number"]
        raise Unreachable(f"{failure} ({tries} {'try' if tries == 1 else 'tries'})") from None


class Oversized(AgentError):
    """An SDK may wrap it, so look for it with `cause_of`."""


def cause_of(error: BaseException | None, kind: type[T]) -> T | None:
    seen = set()  # a chain can be a ring
    while error is not None and id(error) not in seen:
        if isinstance(error, kind):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


async def _bound(response: httpx2.Response) -> None:
    """Counts the bytes as they are decoded, so that compression hides nothing."""
    chunks = response.aiter_bytes
    is_stream = response.headers.get("content-type", "").startswith("text/event-stream")

    async def counted(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        size = total = 0
        async with aclosing(chunks(chunk_size)) as source:
            async for chunk in source:
                # An honest stream of single tokens is nearly all envelopes.
                size += max(0, len(chunk) - _EVENT_BYTES * chunk.count(b"data:")) if is_stream else len(chunk)
                if size > _RESPONSE_BYTES or (total := total + len(chunk)) > _STREAM_BYTES:
                    if not response.is_success:
                        return  # an error page is the service's failure, however long, and not the agent's
                    raise Oversized(f"the reply is larger than {_RESPONSE_BYTES // 2**20} MiB")
                yield chunk

    response.aiter_bytes = counted  # type: ignore[method-assign, assignment]


def http_client(headers: Mapping[str, str] | None = None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=headers,
        timeout=httpx2.Timeout(None, connect=15),  # `persist` bounds the rest
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64),
        event_hooks={"response": [_bound]},
    )


def check_url(url: str, what: str) -> str:
    """A URL goes into the run folder, so it may hold no secret."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if "@" in (parts.netloc if is_valid else url) or "?" in url or "#" in url:
        raise InputError(f"{what} may hold no password or query; name a variable with key_env=NAME instead")
    if not is_valid or not url.isprintable() or " " in url:
        raise InputError(f"{what} must be like http://localhost:8000, not {url!r:.100}")
    return url
