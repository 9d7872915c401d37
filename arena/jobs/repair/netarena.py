"""Tasks like those of NetArena's routing benchmark."""

from collections.abc import Sequence
from random import Random

from arena.faults.model import Fault
from arena.faults.site import Site
from arena.jobs.drawing import Draft, Drawing, NoRoom
from arena.protocol import Command
from arena.task import Stage, Task
from arena.topologies.designs import netarena
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network


def task_of(index: int, network: Network, intent: Intent, faults: Sequence[Fault]) -> Task:
    # One step, since half of a pair's repair can take away what the other fault happened to leave working.
    repair = "; ".join(command.command for fault in faults for command in fault.repair)
    stage = Stage(intent=intent, faults=tuple(faults), reference=(Command(netarena.ROUTER, repair),))
    return Task.new(index, "netarena", "netarena", network, stage)


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft._replace(rules=1).network(rng)
    site = Site(network, intent, rng)
    types = list(dict.fromkeys(kind.layer for kind in draft.kinds))
    if draft.faults > len(types):
        raise NoRoom
    faults = []
    for fault_type in rng.sample(types, draft.faults):
        kind = rng.choice([kind for kind in draft.kinds if kind.layer == fault_type])
        incident = kind.make(site, rng)
        assert incident
        faults.append(incident.of_kind(kind.name))
    return task_of(draft.number, network, intent, faults)


DRAWING = Drawing(draw, objection=lambda design: "its faults are for NetArena's own network")
