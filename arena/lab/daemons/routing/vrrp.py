"""VRRP. A session is a group on an interface. No command resets one, so it has no marks."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, cast

from arena.lab.daemons.routing.router import Protocol, Router, Session, Timers, number


class _Role(NamedTuple):
    group: int
    status: str
    transitions: int


class Vrrp(Protocol):
    name, daemon = "VRRP", "vrrpd"

    def sessions(self, router: Router) -> Iterator[Session]:
        for group in router.json_list("vrrpd", "show vrrp"):
            state = group["v4"]
            if state["status"] != "Initialize":
                # A backup keeps to its master's interval, and gives up on it after three and a bit.
                interval = number(group, "advertisementInterval") / 1000
                patience = max(4 * interval, number(state, "masterDownInterval") / 1000) + interval
                role = _Role(group["vrid"], state["status"], state["stats"]["transitions"])
                yield Session("VRRP", group["interface"], Timers(patience, 2 * interval), role)

    def agree(self, near: Collection[object], far: Collection[object]) -> bool:
        """They share a group, and in each such group exactly one is master."""
        ours, theirs = ({r.group: r.status for r in cast(Collection[_Role], end)} for end in (near, far))
        shared = ours.keys() & theirs.keys()
        return bool(shared) and all({ours[group], theirs[group]} == {"Master", "Backup"} for group in shared)
