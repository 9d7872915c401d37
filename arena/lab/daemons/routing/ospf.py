"""OSPF. A session is a neighbour on an interface."""

import re
import time
from collections.abc import Mapping

from arena.lab.daemons.routing.router import Protocol, Router, RouterState, Session, number

_COUNTERS = re.compile(r"lsa\w*(Number|Counter|Checksum)")
_CLEAR = re.compile(r"\bcl(?:e|ea|ear)?\s+ip\s+o")


def _checksums(value: object) -> list[object]:
    if not isinstance(value, dict):
        return []
    return [
        item if _COUNTERS.fullmatch(key) else _checksums(item)
        for key, item in value.items()
        if _COUNTERS.fullmatch(key) or isinstance(item, dict)
    ]


class Ospf(Protocol):
    name, daemon, hears_by_clock = "OSPF", "ospfd", True
    routine = r"ospf_((hello|inactivity|ls_\w{3}|db_desc|wait)_timer|lsa_(refresh|maxage)_walker|maxage_lsa)"
    # `area N stub` withdraws for good whatever an earlier `redistribute` has announced by then, which is a
    # race. FRR itself saves the lines in that order.
    after_loading = r"""
    timeout 5 grep -qE '^\s*area .* (stub|nssa)' /etc/frr/frr.conf &&
        timeout 30 vtysh -d ospfd -c 'show running-config' | grep '^ redistribute ' | while read -r line; do
            timeout 30 vtysh -c configure -c 'router ospf' -c "no $line" -c "$line"
        done"""

    def read(self, router: Router, reading: RouterState) -> list[str]:
        overview = router.json("ospfd", "show ip ospf")
        reading.state.append(_checksums(overview))
        asked = time.monotonic()  # so that a slow answer can only make a hello look older
        found = router.json("ospfd", "show ip ospf neighbor").get("neighbors", {})
        neighbours = [each for entries in found.values() for each in entries]
        for name, port in router.json("ospfd", "show ip ospf interface").get("interfaces", {}).items():
            if (
                name in router.stub_ports
                or port.get("timerPassiveIface")
                or not port.get("ifUp")
                or "timerDeadSecs" not in port
            ):
                continue
            interval, next_hello = (number(port, key) / 1000 for key in ("timerMsecs", "timerHelloInMsecs"))
            patience = 2 * interval + 0.2
            if next_hello > interval + 0.1:  # on an interval that it had before
                reading.due.append(next_hello)
            if port["state"] == "Waiting":  # for a designated router
                reading.sessions.append(
                    Session("OSPF", name, "Waiting", 0, number(port, "timerWaitSecs") + 1)
                )
            here = [each for each in neighbours if each["ifaceName"].partition(":")[0] == name]
            # A neighbour heard one way carries no route, so its coming and going is no move.
            two_way = [each for each in here if each["converged"] != "Init"]
            patience += number(port, "timerRetransmitSecs") if here else 0
            for each in two_way:
                state = each["converged"]
                heard = asked - number(port, "timerDeadSecs") + number(each, "deadTimeMsecs") / 1000
                if state == "Full":
                    reading.sessions.append(Session("OSPF", name, "up", heard))
                else:
                    reading.sessions.append(Session("OSPF", name, state, 0, patience))
            if not two_way:
                reading.sessions.append(Session("OSPF", name, "down", 0, patience))
        has_nssa = any(area.get("lsaNssaNumber") for area in overview.get("areas", {}).values())
        return [] if has_nssa or overview.get("lsaExternalCounter") else ["ospf_ase_calculate_timer"]

    def marks(self, router: Router) -> Mapping[str, tuple[float, float]]:
        """It counts no resets. Each has the time of asking, and the latest time at which it came up."""
        asked = time.monotonic()
        found = router.json("ospfd", "show ip ospf neighbor").get("neighbors", {})
        return {
            each["ifaceName"].partition(":")[0]: (
                asked,
                time.monotonic() - number(each, "upTimeInMsec") / 1000,
            )
            for entries in found.values()
            for each in entries
            if each["converged"] == "Full"
        }

    def was_reset(self, before: tuple[float, float], now: tuple[float, float] | None, said: str) -> bool:
        """Only by `clear`. Other changes form an adjacency anew, or not, by their timing."""
        return bool(_CLEAR.search(said)) and (now is None or now[1] > before[0])

    def suspend(self, router: Router, session: str, wanted: bool) -> None:
        router.configure("ospfd", f"interface {session}", f"{'' if wanted else 'no '}ip ospf passive")
