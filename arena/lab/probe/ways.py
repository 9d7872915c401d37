"""Sees by which machines and cables a flow's packets go, with a tap at each place that the intent names."""

import select
import socket
from collections.abc import Mapping

from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.taps import EVERY_PROTOCOL, frames_at, open_tap
from arena.lab.probe.flows import Exchanges
from arena.protocol import Flow
from arena.topologies.model.intent import Way
from arena.topologies.model.network import End
from arena.topologies.model.trials import Reach


class Ways:
    def __init__(self, namespaces: Mapping[str, Namespace], indexes: Mapping[str, Mapping[str, int]]) -> None:
        self._namespaces, self._indexes = namespaces, indexes
        self._taps: dict[str | End, socket.socket] = {}  # kept, since closing one takes milliseconds

    def _tap(self, place: str | End) -> socket.socket:
        if place not in self._taps:
            machine, index = (
                (place, 0)
                if isinstance(place, str)
                else (place.node, self._indexes[place.node][place.interface])
            )
            self._taps[place] = open_tap(self._namespaces[machine], EVERY_PROTOCOL, index)
        return self._taps[place]

    def holds(self, exchanges: Exchanges, way: Way, flow: Flow) -> bool:
        taps = {tap.fileno(): tap for tap in map(self._tap, way.places)}
        unused, watch = set(taps), select.poll()
        for tap in taps.values():
            frames_at(tap)
            watch.register(tap, select.POLLIN)
        for reach, request, answer in exchanges.sweep.datagrams(exchanges.call(flow)):
            has_arrived = reach >= (Reach.ANSWERED if way.of_answers else Reach.ARRIVED)
            mark = answer if way.of_answers else request
            used = {number for number, _ in watch.poll(0) if mark in b"".join(frames_at(taps[number]))}
            is_wrong = {
                "crosses": has_arrived and not used,
                "avoids": used,
                "prefers": not (has_arrived and used),
                # Even if the rest would spread: whether ARP crosses a stretched LAN would then be luck.
                "spreads": reach is not Reach.ANSWERED,
            }
            if is_wrong[way.rule]:
                return False
            unused -= used
        return way.rule != "spreads" or not unused
