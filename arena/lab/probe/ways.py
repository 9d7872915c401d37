"""Sees by which machines and cables a flow's packets go, with a tap at each place that the intent names."""

import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.probe.flows import Exchanges, Manner
from arena.protocol import Flow
from arena.topologies.model.intent import Way
from arena.topologies.model.network import End
from arena.topologies.model.trials import Reach

_EVERY_PROTOCOL = 0x0003
_MOST_FRAMES = 2000  # that are read at a time, since a storm has no end


def _frames(tap: socket.socket) -> list[bytes]:
    frames: list[bytes] = []
    tap.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # left by an interface that went down
    with suppress(OSError):
        while len(frames) < _MOST_FRAMES:
            frames.append(tap.recv(512))
    return frames


class Ways:
    def __init__(
        self,
        namespaces: Mapping[str, Namespace],
        indexes: Mapping[str, Mapping[str, int]],
        source_ports: Sequence[int],
    ) -> None:
        self._namespaces, self._indexes, self._source_ports = namespaces, indexes, source_ports
        self._taps: dict[str | End, socket.socket] = {}  # kept, since closing one takes milliseconds

    def _tap(self, place: str | End) -> socket.socket:
        if place not in self._taps:
            machine, index = (
                (place, 0)
                if isinstance(place, str)
                else (place.node, self._indexes[place.node][place.interface])
            )
            tap = self._namespaces[machine].open_socket(socket.SOCK_RAW, 0, socket.AF_PACKET)
            with suppress(OSError):  # the interface is gone, and so nothing goes by it
                linux.bind_to_device(tap, _EVERY_PROTOCOL, index)
            self._taps[place] = tap
        return self._taps[place]

    def holds(self, exchanges: Exchanges, number: int, way: Way, flow: Flow) -> bool:
        taps = [self._tap(place) for place in way.places]
        unused, flow = set(taps), replace(flow, expected="reachable")
        for tap in taps:
            _frames(tap)
        for port in self._source_ports:
            reach = exchanges.attempt(number, flow, Manner(source_port=port))
            has_arrived = reach >= (Reach.ANSWERED if way.of_answers else Reach.ARRIVED)
            mark = exchanges.payloads[way.of_answers]
            used = {tap for tap in taps if any(mark in frame for frame in _frames(tap))}
            is_wrong = {
                "crosses": has_arrived and not used,
                "avoids": used,
                "prefers": not (has_arrived and used),
            }
            if is_wrong.get(way.rule):
                return False
            if way.rule == "spreads" and has_arrived and not (unused := unused - used):
                return True
        return way.rule != "spreads"
