"""`arena serve a2a`."""

from pathlib import Path
from typing import Annotated

from arena.cli.options import option
from arena.extras import needs_extra


def a2a(
    host: Annotated[str, option("The address to listen on (default 127.0.0.1).", "ADDRESS")] = "127.0.0.1",
    port: Annotated[int, option("The port to listen on, or 0 for any (default 9999).", "N")] = 9999,
    card_url: Annotated[
        str | None,
        option(
            "The URL to name in the agent card, as behind a proxy (default: the one that the client used).",
            "URL",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option("The folder for results. No path in a request leads out of it (default runs).", "DIR"),
    ] = None,
) -> None:
    """Assess A2A agents and judge debates, on request.

    It stands in for NetArena's evaluator, the green agent. If ARENA_TOKEN is set, clients must send it as a
    bearer token.
    """
    with needs_extra("a2a", "arena serve a2a"):
        from arena.agents.http_client import check_url
        from arena.serve.a2a.app import serve
        from arena.transport import http
    from arena.lab import features
    from arena.serve.a2a.folder import ServerFolder

    if card_url is not None:
        check_url(card_url, "--card-url")
    token, folder = http.read_token(), ServerFolder(out or Path("runs"))
    with http.Listener(host, port) as listener:
        features.require_basics()
        http.announce(listener, token)
        serve(listener, folder, card_url, token)
