"""`a2a:URL`: any A2A agent, on protocol 0.3 or 1.x."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

import httpx2
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.types import AgentCard, GetTaskRequest
from pydantic import Field, ValidationError, field_validator

from arena.agents.a2a.card import BINDINGS, can_finish, fetch_card
from arena.agents.a2a.exchange import exchange
from arena.agents.a2a.prompt import PromptType, Transcript
from arena.agents.agent import LoadedAgent
from arena.agents.http_client import (
    BUSY_STATUSES,
    RETRIES,
    Busy,
    Oversized,
    Transient,
    cause_of,
    check_url,
    http_client,
    persist,
    retry_after,
    wait_for,
)
from arena.agents.redaction import redact
from arena.errors import AgentError, ArenaError, InputError, NoAnswer, Unreachable, explain, unknown
from arena.protocol import Frozen, Observation, Reply

T = TypeVar("T")

_GREETING_SECONDS = 20
_SHORTEST_SECRET = 8  # hiding a shorter one would garble commands that happen to contain it


class Options(Frozen):
    key_env: str | None = None
    retries: Annotated[int, Field(ge=0, le=20)] = RETRIES
    prompt_type: PromptType = "zeroshot_base"

    @field_validator("retries", mode="before")
    @classmethod
    def _a_boolean_is_no_number(cls, retries: object) -> object:
        return str(retries) if isinstance(retries, bool) else retries


class _Refused(Unreachable):
    pass


def _blame(error: Exception) -> Exception:
    """Whether the service failed or the agent did. The SDK wraps both in the same types."""
    if isinstance(error, ArenaError | Transient):
        return error
    if oversized := cause_of(error, Oversized):
        return oversized
    if refusal := cause_of(error, httpx2.HTTPStatusError):
        code = refusal.response.status_code
        reason = f"HTTP {code} from {refusal.request.url}"
        if code in (408, 429) or code >= 500:
            sort = Busy if code in BUSY_STATUSES else Transient
            return sort(reason, retry_after(refusal.response.headers))
        if code in (401, 403):
            return _Refused(reason)
        return Unreachable(reason) if code < 400 or code in (404, 405) else AgentError(reason)
    if lost := cause_of(error, httpx2.TransportError):
        return Transient(f"the connection failed: {str(lost) or type(lost).__name__}")
    return AgentError(f"{type(error).__name__}: {error}")


def _token(variable: str | None) -> str:
    if variable is None:
        return ""
    # The message leaves the name out, in case the token itself was given in its place.
    if not (token := os.environ.get(variable, "").strip()):
        raise InputError("key_env must name an environment variable that is set to the agent's token")
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{variable} holds characters that no token has")
    return token


class Connection:
    """The line to one agent, which all of its episodes share."""

    def __init__(self, url: str, options: Options, reply_seconds: float) -> None:
        self._url = check_url(url, "an A2A agent's URL")
        self._options, self._seconds = options, reply_seconds
        self._token = _token(options.key_env)
        self._calls: set[asyncio.Task[Any]] = set()
        self._http: httpx2.AsyncClient | None = None
        self._is_closed = False

    def open(self) -> LoadedAgent:
        """Reads the card and tries the token, without giving the agent any work."""
        try:
            card, client = self._call(self._greet, _GREETING_SECONDS, min(self._options.retries, 1))[0]
        except _Refused as error:
            remedy = "name the variable that holds its token with key_env=NAME"
            remedy = f"check the token in {self._options.key_env}" if self._token else remedy
            raise InputError(f"the agent refused us ({error}); {remedy}") from None
        except (Unreachable, AgentError) as error:
            raise NoAnswer(f"no A2A agent answers at {self._url}: {error}") from None

        def ask(text: str) -> Reply:
            answer, waited = self._call(
                lambda: exchange(client, text, card.capabilities.streaming),
                self._seconds,
                self._options.retries,
            )
            return Reply(self._without_token(answer), waited_seconds=waited)

        return LoadedAgent(
            name=f"a2a:{urlsplit(self._url).netloc}{urlsplit(self._url).path.rstrip('/')}",
            make=lambda task: _Stateless(ask, Transcript(self._options.prompt_type)),
            waits=True,
            voice=lambda: ask,
            stop_on_fix=not can_finish(card),
        )

    async def _greet(self) -> tuple[AgentCard, Client]:
        if self._http is None:
            self._http = http_client({"Authorization": f"Bearer {self._token}"} if self._token else None)
        card = await fetch_card(self._http, self._url)
        config = ClientConfig(httpx_client=self._http, supported_protocol_bindings=list(BINDINGS))
        client = ClientFactory(config).create(card)
        try:
            await client.get_task(GetTaskRequest(id=str(uuid4())))  # a card is public, so it tests no token
        except Exception as error:
            # Anything else is the agent's way of saying that it has no such task.
            if isinstance(_blame(error), _Refused):
                raise
        return card, client

    def _without_token(self, text: str) -> str:
        return redact(text, self._token, "[token]") if len(self._token) >= _SHORTEST_SECRET else text

    def _call(self, work: Callable[[], Awaitable[T]], seconds: float, retries: int) -> tuple[T, float]:
        async def attempt() -> T:
            try:
                return await work()
            except Exception as error:  # an answer can be malformed in more ways than the SDK has names for
                raise _blame(error) from None

        try:
            return wait_for(self._unless_closed(persist(attempt, seconds, retries)))
        except ArenaError as error:
            raise type(error)(" ".join(self._without_token(str(error))[:1000].split())) from None

    async def _unless_closed(self, work: Coroutine[Any, Any, T]) -> T:
        call = asyncio.create_task(work)
        self._calls.add(call)
        if self._is_closed:
            call.cancel()
        try:
            return await call
        except asyncio.CancelledError:
            raise Unreachable("the call was cancelled") from None
        finally:
            self._calls.discard(call)

    def close(self) -> None:
        """From any thread. A call that is under way, or comes later, raises Unreachable at once."""

        async def hang_up() -> None:
            self._is_closed = True
            for call in self._calls:
                call.cancel()
            if self._http is not None:
                await self._http.aclose()

        wait_for(hang_up())


class _Stateless:
    def __init__(self, ask: Callable[[str], Reply], transcript: Transcript) -> None:
        self._ask, self._transcript = ask, transcript

    def act(self, observation: Observation) -> Reply:
        reply = self._ask(self._transcript.ask(observation))
        self._transcript.answered(str(reply.action))
        return reply


def connect(argument: str, options: Mapping[str, object], reply_seconds: float) -> LoadedAgent:
    for key in sorted(options.keys() - Options.model_fields.keys()):
        raise unknown("a2a: option", key, Options.model_fields, listed=True)
    try:
        checked = Options.model_validate(options)
    except ValidationError as error:
        raise InputError(f"a2a: option {explain(error)}") from None
    return Connection(argument, checked, reply_seconds).open()
