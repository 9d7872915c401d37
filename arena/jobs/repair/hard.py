"""Large networks in which faults of several layers pile up on one host, and one is a trap."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind
from arena.jobs.fault_placement import any_network, with_faults
from arena.settings import DrawSettings
from arena.task import Task


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    shuffled = sorted(rng.sample(kinds, len(kinds)), key=lambda kind: kind.suite != "hard")
    by_theme: dict[str, Kind] = {}
    for kind in shuffled:
        by_theme.setdefault(kind.theme, kind)
    if len(chosen := list(by_theme.values())[:count]) < count:
        return None
    network, intent = any_network(settings, rng)
    stage = with_faults(network, intent, count, chosen, rng, piling=1)
    if not stage or len({fault.kind for fault in stage.faults}) < count:
        return None
    return Task.new(index, "hard", "masking", network, stage).model_copy(update={"observe": "complaint"})
