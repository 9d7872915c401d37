"""One request on a healthy network."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.jobs.change.requests import REQUESTS
from arena.jobs.fault_placement import any_network
from arena.settings import DrawSettings
from arena.task import Stage, Task
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network
from arena.topologies.model.paths import SubnetFull
from arena.topologies.site.lans import with_spare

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
