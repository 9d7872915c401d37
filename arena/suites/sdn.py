"""Random fabrics of Open vSwitch under an OpenFlow controller."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.settings import DrawSettings
from arena.suites.static import with_faults
from arena.task import Task
from arena.topologies.draw import SIZES, draw_network
from arena.topologies.families import FAMILIES
from arena.topologies.intent import Intent
from arena.topologies.network import Network
from arena.topologies.openflow import over_openflow


def network_of(family: str, size: str, rng: Random) -> tuple[Network, Intent]:
    graph = FAMILIES[family](rng.randint(*SIZES[size][1]), rng).graph
    site, intent = draw_network("star", size, rng)
    return over_openflow(site, intent, graph, family, rng), intent


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    network, intent = network_of(settings.topology or rng.choice(list(FAMILIES)), settings.size, rng)
    stage = with_faults(network, intent, count, kinds, rng)
    return Task.new(index, "sdn", "full", network, stage) if stage else None
