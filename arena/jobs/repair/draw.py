"""A network, and faults in it."""

from collections.abc import Sequence
from random import Random

from arena.evidence import Evidence
from arena.faults.catalogue import KINDS, Kind
from arena.faults.site import Site
from arena.jobs.drawing import Draft, Drawing, NoRoom, is_of
from arena.jobs.fault_placement import Placed, place, place_several, place_with_one_to_find, repairs
from arena.jobs.monitoring.draw import Touched, draw_records, with_history
from arena.task import Stage, Task
from arena.topologies.model.editing import with_monitor

_INNOCENT_CHANGES, _RECORDED = 30, 0.7


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    faults = tuple(each.fault for each in place_with_one_to_find(draft, network, intent, draft.kinds, rng))
    return draft.task(network, Stage(intent=intent, faults=faults, reference=repairs(faults)))


def _history(guilty: Sequence[Placed], site: Site, kinds: Sequence[Kind], rng: Random) -> list[Touched]:
    """Most of the faults, among changes that are where other faults could have been."""
    innocent = filter(None, (place(kind, site, rng) for kind in rng.choices(kinds, k=_INNOCENT_CHANGES)))
    recorded = [*(each for each in guilty if rng.random() < _RECORDED), *innocent]
    # A plug-in's theme is its origin, which would give it away.
    subjects = (each.kind.theme if each.kind.name in KINDS else each.kind.layer for each in recorded)
    return [[(each.incident.inject[0].machine, s)] for each, s in zip(recorded, subjects, strict=True)]


def draw_hard(draft: Draft, rng: Random) -> Task:
    """Faults of several layers pile up on one host of a large network, and one is a trap."""
    shuffled = sorted(rng.sample(draft.kinds, len(draft.kinds)), key=lambda kind: kind.suite != "hard")
    by_theme: dict[str, Kind] = {}
    for kind in shuffled:
        by_theme.setdefault(kind.theme, kind)
    if len(chosen := list(by_theme.values())[: draft.faults]) < draft.faults:
        raise NoRoom
    network, intent = draft.network(rng)
    placed = place_several(network, intent, draft.faults, chosen, rng, piling=1)
    faults = tuple(each.fault for each in placed)
    if len({fault.kind for fault in faults}) < draft.faults:
        raise NoRoom
    stage = Stage(intent=intent, faults=faults, reference=repairs(faults))
    if draft.rules > 1 and not network.monitor:  # the first rules judge no state inside a step
        changes = _history(placed, Site(network, intent, rng), draft.kinds, rng)
        records = with_history(draw_records(network, intent, Evidence(), rng), changes, rng)
        stage = stage.model_copy(update={"records": records})
        network = with_monitor(network)
    return draft.task(network, stage, gating="masking", observe="complaint")


DRAWING = Drawing(draw)
HARD = Drawing(
    draw_hard,
    lambda kind, design: kind.suite == "hard" or is_of(kind, design),
    (0, 0, 1, 1, 1),
    objection=lambda design: (
        None if design.is_traced else "it needs a trap, and those are set in static routes"
    ),
)
