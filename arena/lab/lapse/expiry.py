"""What becomes of the things on one node that would run out."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from arena.lab.lapse import addresses, elements, ipsec, ipsets, routes, rules, shapers
from arena.lab.lapse.base import Event, Fleeting, Place
from arena.lab.messages import Failures

_KINDS = (addresses.find, routes.find, ipsec.find, rules.find, elements.find, ipsets.find, shapers.find)
_MOST_TRIED_BOTH_WAYS, _MOST_NAMED = 16, 8


class Expiry:
    def __init__(self, place: Place, of_daemons: Callable[[], Iterable[Fleeting]]) -> None:
        self.place, self._of_daemons = place, of_daemons
        self._accepted: set[Hashable] = set()
        self._running: set[Hashable] = set()  # in the kernel, at the last reading inside a step

    def _in_kernel(self, events: Sequence[Event]) -> list[Fleeting]:
        return [
            each for find in _KINDS for each in find(self.place, events) if each.key not in self._accepted
        ]

    def _find(self, events: Sequence[Event]) -> list[Fleeting]:
        return [*self._in_kernel(events), *(e for e in self._of_daemons() if e.key not in self._accepted)]

    def accept(self) -> None:
        """What is there now is the task's own, and is left alone from now on."""
        self._accepted |= {each.key for each in self._find(())}

    @contextmanager
    def paused(self, events: list[Event]) -> Iterator[None]:
        """For a reading inside a step, which must neither race with them nor use them up.

        `events` show what has run out before it could be seen. That is brought back for this one reading.
        """
        found = self._find(events)
        events.clear()
        for each in found:
            each.hold()
        yield
        for each in found:
            each.restore()
        self._running = {each.key for each in self._in_kernel(())} if found else set()

    def has_run_out(self) -> bool:
        """Whether anything has, since the last reading. The kernel reports little of that."""
        return bool(self._running) and not self._running <= {each.key for each in self._in_kernel(())}

    def end(
        self, events: Sequence[Event], measure: Callable[[], Failures]
    ) -> tuple[list[Failures], tuple[str, ...]]:
        """Ends them all. Returns the reading from before that, if there were any, and their names."""
        self._running = set()
        if not (found := self._find(events)):
            return [], ()
        for each in found:
            each.hold()
        before = measure()
        for each in found:
            each.end()
        _keep_the_worse([each for each in found if each.is_reversible][:_MOST_TRIED_BOTH_WAYS], measure)
        for each in found:
            each.tidy()
        names = sorted({each.name for each in found})
        more = [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
        return [before], (*names[:_MOST_NAMED], *more)


def _keep_the_worse(ended: Sequence[Fleeting], measure: Callable[[], Failures]) -> None:
    """The intent must hold whether such a rule matches or not, so ending one must not mend a flow."""
    worst = set(measure().violated) if ended else set()
    for each in ended:
        each.hold()
        if (violated := set(measure().violated)) > worst:
            worst = violated
        else:
            each.end()
