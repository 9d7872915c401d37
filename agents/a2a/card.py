"""An A2A agent's card: where it is, and what to believe of it."""

from urllib.parse import urlsplit

import httpx2
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from google.protobuf.json_format import ParseError

from arena.errors import InputError

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
FINISHES = "urn:netfault-arena:finish:1"
BINDINGS = ("JSONRPC", "HTTP+JSON")


def _endpoint(base: str, advertised: str) -> str:
    """Always at the origin that the user named.

    Cards often give the address that their server binds, and none may lead a token elsewhere.
    """
    named, own = urlsplit(base), urlsplit(advertised)
    path = "/" + own.path.lstrip("/")
    knows_its_place = own[:2] == named[:2] or f"{path}/".startswith(f"{named.path}/")
    return f"{named.scheme}://{named.netloc}{'' if knows_its_place else named.path}{path}"


def _read(response: httpx2.Response, base: str) -> AgentCard:
    try:
        written = response.json()
        if isinstance(written, dict) and "supportedInterfaces" not in written:
            written["protocolVersion"] = "0.3.0"  # its shape says so, and this field often has another number
        card = parse_agent_card(written)
        usable = [way for way in card.supported_interfaces if way.protocol_binding in BINDINGS]
        for way in usable:
            way.url = _endpoint(base, way.url)
    except (ValueError, ParseError, RecursionError):
        raise InputError(f"{response.url} is not an agent card; check the agent's URL") from None
    if not usable:
        raise InputError(f"the card at {response.url} offers neither {' nor '.join(BINDINGS)}")
    return card


async def fetch_card(http: httpx2.AsyncClient, url: str) -> AgentCard:
    base = url.partition("/.well-known/")[0].rstrip("/")
    for path in CARD_PATHS:
        if (response := await http.get(base + path)).status_code != 404:
            return _read(response.raise_for_status(), base)
    raise InputError(f"there is no agent card at {base}{CARD_PATHS[0]}; check the agent's URL")


def can_finish(card: AgentCard) -> bool:
    return any(extension.uri == FINISHES for extension in card.capabilities.extensions)
