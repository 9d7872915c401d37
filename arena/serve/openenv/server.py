"""OpenEnv's own app, behind the arena's guard."""

from collections.abc import Callable
from functools import partial

from openenv.core.env_server import ConcurrencyConfig, create_fastapi_app

from arena.serve.openenv.environment import NAME, ArenaAction, ArenaEnvironment, ArenaObservation, ArenaState
from arena.training import Environment
from arena.transport import http

_UNCLAIMED_SECONDS = 60  # for a session that was opened over HTTP, and that no WebSocket took up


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
    http.serve(http.Guard(app, listener, token, public=["/health"]), listener, websockets=True)
