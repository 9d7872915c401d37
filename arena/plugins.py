"""The supported interface for another package's faults. docs/plugins.md describes it."""

from collections.abc import Callable, Sequence

from arena.faults.catalogue import Incident, Maker, on
from arena.faults.site import Site

__all__ = ["Incident", "Site", "fault", "on"]

MARK = "_arena_fault"


def fault(*, layer: str, suite: str = "static", needs: Sequence[str] = ()) -> Callable[[Maker], Maker]:
    """Marks a function as a kind of fault. Its entry point registers it, and gives it its name."""

    def mark(make: Maker) -> Maker:
        setattr(make, MARK, (str(layer), str(suite), (needs,) if isinstance(needs, str) else tuple(needs)))
        return make

    return mark
