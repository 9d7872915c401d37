"""Change requests. Each takes the network as the reference has left it, and gives the stage that asks."""

from collections.abc import Callable
from random import Random

from arena.suites.requests.access import isolate_group, publish_service
from arena.suites.requests.drain import drain_link
from arena.suites.requests.subnets import attach_subnet, renumber
from arena.task import Stage
from arena.topologies.intent import Intent
from arena.topologies.network import Network

REQUESTS: dict[str, Callable[[Network, Intent, Random], Stage | None]] = {
    each.__name__: each for each in (attach_subnet, publish_service, isolate_group, drain_link, renumber)
}
