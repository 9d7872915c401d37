"""One request on a healthy network."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.settings import DrawSettings
from arena.suites.requests import REQUESTS
from arena.suites.static import any_network
from arena.task import Stage, Task
from arena.topologies.intent import Intent
from arena.topologies.lans import with_spare
from arena.topologies.network import Network
from arena.topologies.paths import SubnetFull

_NETWORKS = 6  # for one kind of request, since few have a link to drain


def wanted_requests(settings: DrawSettings) -> list[str]:
    return [name for name in REQUESTS if name in settings.kinds] or list(REQUESTS)


def requested(name: str, network: Network, intent: Intent, rng: Random) -> Stage | None:
    try:
        return REQUESTS[name](network, intent, rng)
    except SubnetFull:
        return None


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    name = rng.choice(wanted_requests(settings))
    for _ in range(1 if settings.topology else _NETWORKS):
        network, intent = any_network(settings, rng)
        network = with_spare(network, rng) if name == "attach_subnet" else network
        if stage := requested(name, network, intent, rng):
            return Task.new(index, "change", "full", network, stage, job="change", before=intent)
    return None
