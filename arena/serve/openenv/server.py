"""OpenEnv's own app, behind the arena's guard."""

from asyncio import CancelledError
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from openenv.core.env_server import ConcurrencyConfig, create_fastapi_app
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arena.serve.openenv.environment import NAME, ArenaAction, ArenaEnvironment, ArenaObservation, ArenaState
from arena.training import Environment
from arena.transport import http

_UNCLAIMED_SECONDS = 60  # for a session that was opened over HTTP, and that no WebSocket took up


def _quietly(app: ASGIApp) -> ASGIApp:
    """OpenEnv raises if the client leaves or the server stops during a step, and neither is a fault."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_if_there(message: Message) -> None:
            with suppress(OSError):  # the next `receive` tells the app
                await send(message)

        with suppress(CancelledError):
            await app(scope, receive, send_if_there)

    return call


def serve(make: Callable[[], Environment], sessions: int, listener: http.Listener, token: str | None) -> None:
    """Until a signal comes. `make` gives each of at most `sessions` connections its environment."""
    app = create_fastapi_app(
        partial(ArenaEnvironment, make),
        ArenaAction,
        ArenaObservation,
        concurrency_config=ConcurrencyConfig(
            max_concurrent_envs=sessions, session_timeout=_UNCLAIMED_SECONDS
        ),
        env_name=NAME,
        state_cls=ArenaState,
        # The other mode adds POST /reset and /step, which forget the episode between requests.
        mode="production",
    )
    http.announce(listener, token)
    http.serve(http.Guard(_quietly(app), listener, token, public=["/health"]), listener, websockets=True)
