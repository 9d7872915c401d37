"""The supported interface for faults in a file or in another package. docs/how-to/plugins.md describes it."""

from collections.abc import Callable, Sequence
from random import Random

from arena.faults.catalogue import Incident, Maker, on, together
from arena.faults.site import Site
from arena.topologies.model.network import Node

__all__ = ["Incident", "Site", "fault", "on", "together"]

MARK = "_arena_fault"


def fault(
    *,
    layer: str,
    suite: str = "static",
    needs: Sequence[str] = (),
    category: str = "",
    other_repair: Callable[[Node, Random], str] | None = None,
) -> Callable[[Maker], Maker]:
    """Marks a function as a kind of fault. Its name is that of its entry point, or in a file its own.

    `layer` keeps two faults that could undo each other off one machine. `suite` names the network that it
    is for, or is "hard" for a trap. `needs` are kernel features. `category` has those by which it may be
    reported, with spaces between; without it, any is right. `other_repair` gives bash that mends the faulty
    machine in another way than the incident's own repair.
    """

    def mark(make: Maker) -> Maker:
        features = (needs,) if isinstance(needs, str) else tuple(needs)
        setattr(make, MARK, (str(layer), str(suite), features, str(category), other_repair))
        return make

    return mark
