"""Tasks like those of NetArena's routing benchmark."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.faults.model import Fault
from arena.faults.site import Site
from arena.protocol import Command
from arena.settings import DrawSettings
from arena.task import Stage, Task
from arena.topologies.designs import netarena
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network

# The ranges of subnets, and of hosts on each.
_SIZES = {"small": ((3, 4), (2, 2)), "medium": ((5, 6), (4, 5)), "large": ((10, 11), (8, 9))}


def task_of(index: int, network: Network, intent: Intent, faults: Sequence[Fault]) -> Task:
    # One step, since half of a pair's repair can take away what the other fault happened to leave working.
    repair = "; ".join(command.command for fault in faults for command in fault.repair)
    stage = Stage(intent=intent, faults=tuple(faults), reference=(Command(netarena.ROUTER, repair),))
    return Task.new(index, "netarena", "netarena", network, stage)


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    network, intent = netarena.build(*(rng.randint(*bounds) for bounds in _SIZES[str(settings.size)]))
    site = Site(network, intent, rng)
    types = list(dict.fromkeys(kind.layer for kind in kinds))
    if count > len(types):
        return None
    faults = []
    for fault_type in rng.sample(types, count):
        kind = rng.choice([kind for kind in kinds if kind.layer == fault_type])
        incident = kind.make(site, rng)
        assert incident
        faults.append(incident.of_kind(kind.name))
    return task_of(index, network, intent, faults)
