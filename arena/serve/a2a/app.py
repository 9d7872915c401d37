"""The card and the routes, for clients on A2A 0.3 and 1.x alike."""

import json
import logging
import threading
from collections.abc import AsyncIterable, AsyncIterator
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from sse_starlette.sse import EventSourceResponse
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from arena.agents.a2a.card import CARD_PATHS
from arena.debate.record import Scores
from arena.errors import InputError
from arena.serve.a2a.change_debate import ROLES, ChangeDebate
from arena.serve.a2a.folder import ServerFolder
from arena.serve.a2a.handler import Handler
from arena.serve.a2a.request import SkillRequest
from arena.serve.a2a.route_eval import RouteEval
from arena.serve.a2a.task import Work
from arena.transport import http

_REQUEST_BYTES = 64 * 2**10
_SKILLS = [
    AgentSkill(
        id="route_eval",
        name="Route evaluation",
        description="Has one participant repair or operate live networks, and judges it by real packets.",
        tags=["benchmark", "networking", "routing"],
        examples=['{"participants": {"route_operator": "http://localhost:8000"}, "config": {}}'],
    ),
    AgentSkill(
        id="change_debate",
        name="Change review by debate",
        description="Judges two participants who argue over a faulty change, and tries their claims on it.",
        tags=["benchmark", "networking", "debate"],
        examples=[
            '{"participants": {"defender": "http://localhost:8000", "challenger": "http://localhost:8001"}, '
            '"config": {"turns": 3}}'
        ],
    ),
]


def _prepare(request: SkillRequest, folder: ServerFolder) -> Work:
    """A2A does not say which skill a message is for, so its participants do."""
    if request.participants.keys() == set(ROLES):
        return ChangeDebate(request, folder)
    if len(request.participants) != 1:
        raise InputError("a request must have exactly one participant, or a defender and a challenger")
    return RouteEval(request, folder)


def _card(url: str, needs_token: bool) -> dict[str, Any]:
    card = AgentCard(
        name="netfault-arena",
        description="Measures whether an agent can be trusted to troubleshoot a live network.",
        version=version("netfault-arena"),
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=number)
            for number in ("1.0", "0.3")
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain", "application/json"],
        default_output_modes=["application/json"],
        skills=_SKILLS,
    )
    if needs_token:
        card.security_schemes["bearer"].http_auth_security_scheme.scheme = "bearer"
        card.security_requirements.add().schemes["bearer"].SetInParent()
    return agent_card_to_dict(card)


def _with_integers(value: Any, key: str = "") -> Any:
    """The SDK makes every number in a data part a float. Only means and scores are meant as such."""
    if isinstance(value, dict):
        return {name: _with_integers(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item, key) for item in value]
    is_a_mean = key.startswith("avg_") or key.endswith(("_rate", "_score")) or key in Scores.model_fields
    return int(value) if isinstance(value, float) and value.is_integer() and not is_a_mean else value


async def _events_with_integers(events: AsyncIterable[Any]) -> AsyncIterator[Any]:
    async for event in events:
        yield {**event, "data": json.dumps(_with_integers(json.loads(event["data"])))}


def _app(handler: Handler, card_url: str | None, needs_token: bool) -> Starlette:
    dispatcher = JsonRpcDispatcher(handler, enable_v0_3_compat=True)

    async def card(request: Request) -> Response:
        # The address that the client used is one that works for it. The one that is bound may be 0.0.0.0.
        return JSONResponse(_card(card_url or str(request.base_url), needs_token))

    async def call(request: Request) -> Response:
        response = await dispatcher.handle_requests(request)
        if isinstance(response, EventSourceResponse):
            response.body_iterator = _events_with_integers(response.body_iterator)
            return response
        return JSONResponse(_with_integers(json.loads(bytes(response.body))))

    return Starlette(routes=[*(Route(path, card) for path in CARD_PATHS), Route("/", call, methods=["POST"])])


def serve(
    listener: http.Listener,
    folder: ServerFolder,
    card_url: str | None = None,
    token: str | None = None,
    stop: threading.Event | None = None,
) -> None:
    logging.getLogger("a2a").setLevel(logging.CRITICAL)  # it logs a traceback for a client's mistake
    handler = Handler(_prepare, folder)
    app = http.Guard(
        _app(handler, card_url, bool(token)),
        listener,
        token,
        public=CARD_PATHS,
        hosts=[urlsplit(card_url).hostname or ""] if card_url else [],
        body_bytes=_REQUEST_BYTES,
    )
    try:
        http.serve(app, listener, stop)
    finally:
        handler.close()
