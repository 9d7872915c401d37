"""Random networks under OSPF, or under BGP between several systems."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.jobs.fault_placement import with_faults
from arena.settings import DrawSettings
from arena.task import Task
from arena.topologies.draw import draw_network
from arena.topologies.site.families import FAMILIES


def topologies() -> list[str]:
    return [name for name in FAMILIES if name != "star"]  # one router has nobody to talk to


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    theme = rng.choice(kinds).theme
    protocol = theme if theme in ("ospf", "bgp") else rng.choice(("ospf", "bgp"))
    network, intent = draw_network(
        settings.topology or rng.choice(topologies()), settings.size, rng, protocol
    )
    stage = with_faults(network, intent, count, kinds, rng)
    return Task.new(index, "routing", "full", network, stage) if stage else None
