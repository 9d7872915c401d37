"""RIP and RIPng. They have no sessions, so they only say how long their timers need."""

import re
from collections.abc import Iterator

from arena.lab.daemons.routing.router import Protocol, Router, Session, Timers

_UPDATE, _TIMEOUT = 30, 180  # FRR's defaults
_JITTER = 1.5  # an update may come this much later


def _timers(protocol: Protocol, router: Router) -> Iterator[Session]:
    """A silent neighbour's routes time out, and then another's come with its next update."""
    config = router.ask(protocol.daemon, "show running-config")
    if re.search(r"^router rip", config, re.MULTILINE):
        found = re.search(r"^ timers basic (\d+) (\d+)", config, re.MULTILINE)
        update, timeout = map(int, found.groups()) if found else (_UPDATE, _TIMEOUT)
        yield Session(protocol.name, "", Timers(timeout + _JITTER * update, update))


class Rip(Protocol):
    name, daemon = "RIP", "ripd"

    def sessions(self, router: Router) -> Iterator[Session]:
        return _timers(self, router)


class Ripng(Protocol):
    name, daemon = "RIPng", "ripngd"

    def sessions(self, router: Router) -> Iterator[Session]:
        return _timers(self, router)
