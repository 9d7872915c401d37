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

    The function takes a `Site` and a `random.Random`. It returns an `Incident`, or None if the network has no
    place for the fault.

    Args:
        layer: Any name for what the fault changes, such as "routes". Two faults of one layer could undo each
            other, so they are never put on one machine.
        suite: The type of network that the fault is for, or "hard" for a trap.
        needs: The kernel features that it needs, by the names that `arena doctor` prints.
        category: The categories by which an agent may report it, with spaces between. Without it, any is
            right.
        other_repair: Takes the faulty machine and a `random.Random`, and returns bash that mends the machine
            in another way than the incident's own repair.
    """

    def mark(make: Maker) -> Maker:
        features = (needs,) if isinstance(needs, str) else tuple(needs)
        setattr(make, MARK, (str(layer), str(suite), features, str(category), other_repair))
        return make

    return mark
