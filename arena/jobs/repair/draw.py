"""A network, and faults in it."""

from random import Random

from arena.jobs.drawing import Draft, Drawing
from arena.jobs.fault_placement import place_several, repairs
from arena.task import Stage, Task


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    faults = tuple(each.fault for each in place_several(network, intent, draft.faults, draft.kinds, rng))
    return draft.task(network, Stage(intent=intent, faults=faults, reference=repairs(faults)))


DRAWING = Drawing(draw)
