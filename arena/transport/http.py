"""What the HTTP interfaces share: the listening socket, a guard before the app, and the server."""

import errno
import hmac
import os
import socket
import sys
import threading
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arena.errors import ArenaError, InputError

LOOPBACK = "127.0.0.1"
BODY_BYTES = 4 * 2**20
TOKEN_VARIABLE = "ARENA_TOKEN"
_GRACE_SECONDS = 2  # for open streams, which would otherwise hold up the exit for ever


def read_token() -> str | None:
    """From the environment, since any user of the machine can read a command line."""
    token = os.environ.get(TOKEN_VARIABLE)
    if token is not None and not (token and all("!" <= character <= "~" for character in token)):
        raise InputError(f"{TOKEN_VARIABLE} must be printable ASCII without spaces; unset it to ask for none")
    return token


def _is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


class Listener(AbstractContextManager["Listener"]):
    """An open port. Clients that connect before `serve` starts wait for it."""

    def __init__(self, host: str = LOOPBACK, port: int = 0) -> None:
        if not 0 <= port <= 65535:
            raise InputError(f"--port must be from 0 to 65535, not {port}")
        try:
            found = socket.getaddrinfo(host.removeprefix("[").removesuffix("]"), port, 0, socket.SOCK_STREAM)
            family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4 first
            self.socket = socket.create_server(address, family=family)
        except (socket.gaierror, UnicodeError):
            raise InputError(f"--host {host!r} is neither an address nor a known name") from None
        except OSError as error:
            if error.errno == errno.EADDRNOTAVAIL:
                raise InputError(f"--host {host} is not an address of this machine") from None
            reason = os.strerror(error.errno or 0).lower()
            raise ArenaError(
                f"cannot listen on {host} port {port}: {reason}; choose another --port, or 0 for any"
            ) from None
        # Accepted sockets inherit this. asyncio sets it only on sockets that were made with IPPROTO_TCP.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.name = host.lower()
        self.host: str = self.socket.getsockname()[0]
        self.port: int = self.socket.getsockname()[1]
        self.is_loopback = _is_loopback(self.host)
        self.url = f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def __exit__(self, *exception: object) -> None:
        self.socket.close()


class Guard:
    """Refuses a request before the app sees it. Paths in `public` need no token.

    On loopback, Host and Origin must name this machine or one of `hosts`, or any web page that the user
    opens could reach the port, directly or by DNS rebinding. A WebSocket is checked as it is opened.
    """

    def __init__(
        self,
        app: ASGIApp,
        listener: Listener,
        token: str | None,
        *,
        public: Collection[str] = (),
        hosts: Collection[str] = (),
        body_bytes: int = BODY_BYTES,
    ) -> None:
        self._app, self._token, self._public, self._body_bytes = app, token, public, body_bytes
        self._on_loopback, self._hosts = listener.is_loopback, {listener.name, *hosts}
        self._too_large = PlainTextResponse(f"The request is larger than {body_bytes} bytes.\n", 413)

    def _is_ours(self, url: str) -> bool:
        with suppress(ValueError):
            return (host := urlsplit(url).hostname) in self._hosts or _is_loopback(host)
        return False

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        expected = (self._token or "").encode()
        return hmac.compare_digest(offered.strip().encode(), expected) and scheme.lower() == "bearer"

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        named = [*(f"//{host}" for host in headers.getlist("host")), *headers.getlist("origin")]
        if self._on_loopback and not all(map(self._is_ours, named)):
            return PlainTextResponse("The Host and Origin headers must name this machine.\n", 403)
        if self._token and scope["path"] not in self._public and not self._has_token(headers):
            challenge = {"WWW-Authenticate": "Bearer"}
            return PlainTextResponse("Send the header `Authorization: Bearer TOKEN`.\n", 401, challenge)
        return self._too_large if int(headers.get("content-length", 0)) > self._body_bytes else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send)
        if scope["type"] == "websocket":  # it has no body, and the server bounds each message
            return await self._app(scope, receive, send)
        # Read whole, since a chunked body states no length and the app must not act on a part.
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > self._body_bytes:
                return await self._too_large(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


def announce(listener: Listener, token: str | None, path: str = "") -> None:
    print(f"listening on {listener.url}{path}", file=sys.stderr, flush=True)
    if not listener.is_loopback and not token:
        print(f"anyone who reaches this port can use it; set {TOKEN_VARIABLE}", file=sys.stderr, flush=True)


def serve(
    app: ASGIApp, listener: Listener, stop: threading.Event | None = None, *, websockets: bool = False
) -> None:
    """Until `stop` is set. On the main thread, Ctrl-C and SIGTERM stop it too, and are then raised again."""

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or bool(stop and stop.is_set())

    config = uvicorn.Config(
        app,
        ws="websockets-sansio" if websockets else "none",
        ws_max_size=BODY_BYTES,
        ws_ping_timeout=None,  # a trainer's client may answer no ping for as long as its model computes
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    Server(config).run([listener.socket])
