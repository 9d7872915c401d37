"""OSPFv3. A session is an interface with a full neighbour."""

import re
from collections.abc import Iterator

from arena.lab.daemons.routing.router import Protocol, Router, Session, Timers

_TIMERS = re.compile(r"Hello (\d+)\S*, Dead (\d+), Retransmit (\d+)")


class Ospf6(Protocol):
    name, daemon = "OSPFv3", "ospf6d"

    def sessions(self, router: Router) -> Iterator[Session]:
        for each in router.json("ospf6d", "show ipv6 ospf6 neighbor").get("neighbors", ()):
            if each["state"] == "Full":
                yield Session(self.name, each["interfaceName"], None, each["neighborId"])
        for found in _TIMERS.findall(router.ask("ospf6d", "show ipv6 ospf6 interface")):
            hello, dead, again = map(int, found)
            yield Session(self.name, "", Timers(dead + again + 2 * hello, dead - hello))
