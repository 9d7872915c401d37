"""BGP. A session is named by its peer's address or, if it is unnumbered, by its interface."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from arena.lab.daemons.routing.router import Protocol, Router, Session, Timers, number
from arena.topologies.model.network import End, Node

_SPARE_SECONDS = 10  # for a second try, which follows within 2 s, and for the updates


def _peers(router: Router) -> dict[str, Any]:
    return router.json("bgpd", "show bgp neighbors")


class Bgp(Protocol):
    name, daemon = "BGP", "bgpd"
    spans_hops = True

    def sessions(self, router: Router) -> Iterator[Session]:
        for address, peer in _peers(router).items():
            hold = number(peer, "bgpTimerHoldTimeMsecs") / 1000
            leeway = hold * 2 / 3 if hold else math.inf
            if peer["bgpState"] == "Established":
                stats = peer["messageStats"]
                activity = peer["connectionsEstablished"], stats["updatesSent"], stats["updatesRecv"]
                silence = number(peer, "bgpTimerLastRead") / 1000 + 1  # it counts whole seconds
                yield Session("BGP", address, Timers(hold + _SPARE_SECONDS, leeway, silence), activity)
            elif "gracefulRestartTimerMsecs" in peer.get("gracefulRestartInfo", {}):  # its routes are kept
                yield Session("BGP", address, Timers(math.inf, leeway))
            elif not peer.get("adminShutDown"):
                retry = number(peer, "connectRetryTimer")
                yield Session("BGP", address, Timers(retry + _SPARE_SECONDS, leeway))

    def session_names(self, near: End, far: End, peer: Node) -> set[str | None]:
        if peer.is_scripted:  # two routers may have several sessions
            return {near.interface, *peer.addresses_on(far.interface)}
        return {near.interface, peer.loopback, *(port.ip for port in peer.interfaces if port.address)}

    def marks(self, router: Router) -> Mapping[str, object]:
        """The ports too, since a neighbour that is configured anew counts from the start."""
        return {
            address: (peer["connectionsEstablished"], peer.get("portLocal"), peer.get("portForeign"))
            for address, peer in _peers(router).items()
            if peer["bgpState"] == "Established"
        }

    def suspend(self, router: Router, session: str, wanted: bool) -> None:
        router.configure("bgpd", "router bgp", f"{'' if wanted else 'no '}neighbor {session} shutdown")

    def hurry(self, router: Router) -> None:
        """A refused session backs off for minutes, so a repair's effect would depend on its timing."""
        for address, peer in _peers(router).items():
            if number(peer, "nextStartTimerDueInMsecs") > 0:
                router.ask("bgpd", f"clear bgp {address}")
