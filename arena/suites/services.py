"""Random dual-stack sites with NAT, a tunnel to a branch, DNS and DHCP."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.settings import DrawSettings
from arena.suites.static import with_faults
from arena.task import Task
from arena.topologies.draw import draw_network
from arena.topologies.families import FAMILIES
from arena.topologies.wan import with_wan


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    site = with_wan(*draw_network(settings.topology or rng.choice(list(FAMILIES)), settings.size, rng), rng)
    stage = site and with_faults(*site, count, kinds, rng)
    return Task.new(index, "services", "full", site[0], stage) if site and stage else None
