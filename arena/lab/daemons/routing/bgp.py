"""BGP. A session is a peer's address."""

import time
from collections.abc import Mapping

from arena.lab.daemons.routing.router import Protocol, Router, RouterState, Session, number
from arena.topologies.model.network import End, Node


class Bgp(Protocol):
    name, daemon = "BGP", "bgpd"
    routine = "bgp_(start|connect|holdtime|startup)_timer|bgp_config_finish"

    def read(self, router: Router, reading: RouterState) -> list[str]:
        for address, peer in router.json("bgpd", "show bgp neighbors").items():
            if peer["bgpState"] == "Established":
                stats = peer["messageStats"]
                reading.state.append(
                    (peer["connectionsEstablished"], stats["updatesSent"], stats["updatesRecv"])
                )
                has_timer = number(peer, "bgpTimerHoldTimeMsecs") > 0
                reading.sessions.append(
                    Session("BGP", address, "up", stats["totalRecv"] if has_timer else time.monotonic())
                )
            else:
                # It cycles through its states for as long as it is down. A second try follows within 2 s.
                patience = 0 if peer.get("adminShutDown") else number(peer, "connectRetryTimer") + 2.3
                reading.sessions.append(Session("BGP", address, "down", 0, patience))
        originates = "default-originate" in str(reading.state)
        return [] if originates else ["update_group_refresh_default_originate_route_map"]

    def session_names(self, near: End, peer: Node) -> set[str | None]:
        return {peer.loopback, *(port.ip for port in peer.interfaces if port.address)}

    def marks(self, router: Router) -> Mapping[str, object]:
        """The ports too, since a neighbour that is configured anew counts from the start."""
        return {
            address: (peer["connectionsEstablished"], peer.get("portLocal"), peer.get("portForeign"))
            for address, peer in router.json("bgpd", "show bgp neighbors").items()
            if peer["bgpState"] == "Established"
        }

    def suspend(self, router: Router, session: str, wanted: bool) -> None:
        router.configure("bgpd", "router bgp", f"{'' if wanted else 'no '}neighbor {session} shutdown")

    def hurry(self, router: Router) -> None:
        """A refused session backs off for minutes, so a repair's effect would depend on its timing."""
        for address, peer in router.json("bgpd", "show bgp neighbors").items():
            if number(peer, "nextStartTimerDueInMsecs") > 0:
                router.ask("bgpd", f"clear bgp {address}")
