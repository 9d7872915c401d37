"""OSPF. A session is a neighbour on an interface."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from arena.lab.daemons.routing.router import Protocol, Router, Session, Timers, number
from arena.topologies.model.network import End, Node

_CLEAR = re.compile(r"\bcl(?:e|ea|ear)?\s+ip\s+o")


def _neighbours(router: Router, *states: str) -> list[dict[str, Any]]:
    found = router.json("ospfd", "show ip ospf neighbor detail").get("neighbors", {})
    return [each for entries in found.values() for each in entries if each["nbrState"].startswith(states)]


def _age(neighbour: dict[str, Any]) -> float:
    return number(neighbour, "lastPrgrsvChangeMsec") / 1000


class Ospf(Protocol):
    name, daemon = "OSPF", "ospfd"
    # `area N stub` withdraws for good whatever an earlier `redistribute` has announced by then, which is a
    # race. FRR itself saves the lines in that order.
    after_loading = r"""
    timeout 5 grep -qE '^\s*area .* (stub|nssa)' /etc/frr/frr.conf &&
        timeout 30 vtysh -d ospfd -c 'show running-config' | grep '^ redistribute ' | while read -r line; do
            timeout 30 vtysh -c configure -c 'router ospf' -c "no $line" -c "$line"
        done"""

    def sessions(self, router: Router) -> Iterator[Session]:
        heard = _neighbours(router, "Full", "2-Way")
        full = [each for each in heard if each["nbrState"].startswith("Full")]
        for each in full:
            yield Session("OSPF", each["ifaceName"], None, each["stateChangeCounter"], _age(each))
        # On a shared segment, only the elected routers have full neighbours, and any may be elected.
        for each in heard:
            if any(other["ifaceName"] == each["ifaceName"] for other in full):
                yield Session("OSPF", f"{each['ifaceName']} {each['ifaceAddress']}", None, True)
        for name, port in router.json("ospfd", "show ip ospf interface").get("interfaces", {}).items():
            if (
                "timerDeadSecs" in port
                and name not in router.stub_ports
                and not port.get("timerPassiveIface")
            ):
                dead, hello = number(port, "timerDeadSecs"), number(port, "timerMsecs") / 1000
                # The next hello may be on an interval that it had before.
                hellos = hello + max(hello, number(port, "timerHelloInMsecs") / 1000)
                longest = max(dead, number(port, "timerWaitSecs")) + number(port, "timerRetransmitSecs")
                yield Session("OSPF", name, Timers(longest + hellos, dead - hello))

    def session_names(self, near: End, far: End, peer: Node) -> set[str | None]:
        addresses = peer.addresses_on(far.interface) if peer.is_scripted else ()
        return {f"{near.interface} {address}" for address in addresses} or {near.interface}

    def marks(self, router: Router) -> Mapping[str, tuple[float, float]]:
        """It counts no resets. Each has the time of asking, and the latest time at which it came up."""
        asked = router.now()
        return {each["ifaceName"]: (asked, router.now() - _age(each)) for each in _neighbours(router, "Full")}

    def was_reset(self, before: tuple[float, float], now: tuple[float, float] | None, said: str) -> bool:
        """Only by `clear`. Other changes form an adjacency anew, or not, by their timing."""
        return bool(_CLEAR.search(said)) and (now is None or now[1] > before[0])

    def suspend(self, router: Router, session: str, wanted: bool) -> None:
        router.configure("ospfd", f"interface {session}", f"{'' if wanted else 'no '}ip ospf passive")
