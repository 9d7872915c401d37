"""Waits until the routing protocols have nothing left to do, by watching their state and not the clock.

The network has settled when nothing has moved for a few looks, every session that is up has heard its peer
since the last move, every other has had its chance to come up, and no timer that may change a route is due.
Each look passes through every daemon's event loop, so a daemon that is starved of time holds it up.
"""

import time
from collections.abc import Mapping

from arena.lab.daemons.frr import Router, RouterState
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import CONVERGE_SECONDS
from arena.lab.sandbox.jail import Jail
from arena.lab.settle.in_flight import Overwhelmed
from arena.lab.settle.kernel_events import Watch
from arena.topologies.model.network import Adjacency, End, Network

_LOOK_SECONDS = 0.06
_STILL_SECONDS, _STILL_LOOKS = 0.35, 4
_OSCILLATION_MOVES = 8  # in the second half of the time allowed


class Convergence:
    def __init__(
        self, network: Network, namespaces: Mapping[str, Namespace], jails: Mapping[str, Jail]
    ) -> None:
        self._network = network
        self._watches = {name: Watch(namespace) for name, namespace in namespaces.items()}
        self._routers = {name: Router(jail, self._stub_ports(name)) for name, jail in jails.items()}
        self._readings: dict[str, RouterState] = {}
        self._stirred = True

    def _stub_ports(self, name: str) -> set[str]:
        ends = (pair for link in self._network.links for pair in ((link.a, link.b), (link.b, link.a)))
        return {"lo"} | {
            near.interface
            for near, far in ends
            if near.node == name and self._network[far.node].kind != "router"
        }

    def note_command(self, machine: str) -> None:
        self._stirred |= self._watches[machine].settings_changed()

    def has_moved(self) -> bool:
        """Takes a look."""
        before, self._readings = (
            self._readings,
            {name: router.read() for name, router in self._routers.items()},
        )
        moved = sum(watch.had_events() for watch in self._watches.values()) > 0
        moved |= any(
            name not in before or before[name].state != now.state for name, now in self._readings.items()
        )
        self._stirred |= moved
        return moved

    def _is_waiting(self, first: Mapping[str, RouterState], since: float) -> bool:
        still = time.monotonic() - since
        for name, reading in self._readings.items():
            for old, session in zip(first[name].sessions, reading.sessions, strict=True):
                mark = since if session.protocol == "OSPF" else old.heard
                if session.heard <= mark if session.state == "up" else still < session.patience:
                    return True
        return still < _STILL_SECONDS

    def settle(self) -> None:
        """Returns at once if nothing has changed. Raises Overwhelmed if the network never comes to rest."""
        is_boot = not self._readings
        self.has_moved()
        if not self._stirred:
            return
        for router in self._routers.values():
            router.hurry()
        first, since, looks = self._readings, time.monotonic(), 0
        deadline, late_moves = since + CONVERGE_SECONDS, 0
        while (room := deadline - time.monotonic()) > 0:
            time.sleep(_LOOK_SECONDS)
            moved = self.has_moved()
            late_moves += moved and room < CONVERGE_SECONDS / 2
            # A timer counts as a move until it has fired, since its effects get their time only then.
            if moved or any(due <= room for reading in self._readings.values() for due in reading.due):
                first, since, looks = self._readings, time.monotonic(), 0
            elif (looks := looks + 1) >= _STILL_LOOKS and not self._is_waiting(first, since):
                break
        else:
            if late_moves >= _OSCILLATION_MOVES:
                raise Overwhelmed
        if is_boot:  # the daemons' own doing is no step's
            for name in self._routers:
                self._watches[name].settings_changed()
        self._stirred = False

    def _sees(self, adjacency: Adjacency, near: End, far: End) -> bool:
        peer = self._network[far.node]
        names = (
            {near.interface}
            if adjacency.protocol == "OSPF"
            else {peer.loopback, *(port.ip for port in peer.interfaces)}
        )
        return any(
            s.protocol == adjacency.protocol and s.name in names and s.state == "up"
            for s in self._readings[near.node].sessions
        )

    def is_up(self, adjacency: Adjacency) -> bool:
        return self._sees(adjacency, adjacency.a, adjacency.b) and self._sees(
            adjacency, adjacency.b, adjacency.a
        )
