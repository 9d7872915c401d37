"""One request on a healthy network."""

from operator import attrgetter
from random import Random

from arena.jobs.change.data import ChangeStage
from arena.jobs.change.requests import REQUESTS
from arena.jobs.drawing import Draft, Drawing, NoRoom
from arena.settings import DrawSettings
from arena.task import Task
from arena.topologies.designs.base import Design
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network
from arena.topologies.model.paths import SubnetFull
from arena.topologies.site.lans import with_spare

_NETWORKS = 12  # for one kind of request, since few have a link to drain


def wanted_requests(settings: DrawSettings) -> list[str]:
    allowed = [name for name in REQUESTS if name not in settings.without]
    return [name for name in allowed if name in settings.kinds] or allowed


def requested(name: str, design: Design, network: Network, intent: Intent, rng: Random) -> ChangeStage | None:
    try:
        return REQUESTS[name](design, network, intent, rng)
    except SubnetFull:
        return None


def draw(draft: Draft, rng: Random) -> Task:
    name = rng.choice(wanted_requests(draft.settings))
    # A file may have no place for such a request, and protocols move unlisted traffic by themselves.
    is_choosy = (
        draft.rules > 1 and not draft.settings.topology and (draft.design.is_traced or name != "drain_link")
    )
    for _ in range(1 if draft.settings.topology else _NETWORKS):
        network, intent = draft.network(rng)
        network = with_spare(network, rng) if name == "attach_subnet" else network
        stage = requested(name, draft.design, network, intent, rng)
        if stage and stage.request and (stage.request.needs_a_look or not is_choosy):
            return draft.task(network, stage, before=intent)
    raise NoRoom


DRAWING = Drawing(draw, lambda kind, design: False, (), list(REQUESTS), attrgetter("why_no_requests"))
