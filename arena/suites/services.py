"""Random dual-stack sites with NAT, a tunnel to a branch, DNS and DHCP."""

from collections.abc import Sequence
from random import Random

from arena.errors import InputError
from arena.faults.catalogue import Kind
from arena.jobs.fault_placement import with_faults
from arena.settings import DrawSettings
from arena.task import Task
from arena.topologies.designs.services import BRANCH, EDGE, ISP, OUTSIDE, REMOTE, with_wan
from arena.topologies.draw import draw_network
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.site.families import FAMILIES


def from_file(plan: Plan) -> Sketch:
    sketch = plan.bare_graph("services")
    if taken := [name for name in (EDGE, ISP, BRANCH, REMOTE, OUTSIDE) if name in sketch.machines]:
        where = sketch.machines[taken[0]].where
        raise InputError(f"{where}: the suite services adds a machine named {taken[0]}; rename yours")
    return sketch


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    site = with_wan(*draw_network(settings.topology or rng.choice(list(FAMILIES)), settings.size, rng), rng)
    stage = site and with_faults(*site, count, kinds, rng)
    return Task.new(index, "services", "full", site[0], stage) if site and stage else None
