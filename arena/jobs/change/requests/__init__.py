"""Change requests. Each takes the network as the reference has left it, and gives the stage that asks."""

from collections.abc import Callable
from random import Random

from arena.jobs.change.data import ChangeStage
from arena.jobs.change.requests.access import isolate_group, publish_service
from arena.jobs.change.requests.drain import drain_link
from arena.jobs.change.requests.subnets import attach_subnet, renumber
from arena.topologies.designs.base import Design
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network

REQUESTS: dict[str, Callable[[Design, Network, Intent, Random], ChangeStage | None]] = {
    each.__name__: each for each in (attach_subnet, publish_service, isolate_group, drain_link, renumber)
}
