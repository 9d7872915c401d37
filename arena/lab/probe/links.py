"""Tests each link, used or idle, with a frame in each direction."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.settle.in_flight import Quiet
from arena.topologies.model.network import End, Link

_ETHERTYPE = 0x88B5  # IEEE 802's type for local experiments
# To LLDP's address, which a bridge takes in and never forwards.
_HEADER = bytes.fromhex("0180c200000e 020000000001") + _ETHERTYPE.to_bytes(2)


class CableTester:
    def __init__(
        self, namespaces: Mapping[str, Namespace], indexes: Mapping[str, Mapping[str, int]], quiet: Quiet
    ) -> None:
        self._namespaces, self._indexes, self._quiet = namespaces, indexes, quiet
        # Kept for the lab's life: closing one takes milliseconds, and `ss -K` cannot.
        self._taps = {
            name: space.open_socket(socket.SOCK_RAW, socket.htons(_ETHERTYPE), socket.AF_PACKET)
            for name, space in namespaces.items()
        }

    def passes(self, link: Link) -> bool:
        return self._crosses(link.a, link.b) and self._crosses(link.b, link.a)

    def sends(self, start: End, *frames: bytes) -> bool:
        """Whether any of these, or else a blank one, leaves the machine and is not dropped on its way out."""
        before = self._namespaces[start.node].packets_sent()
        for frame in frames or [_HEADER + bytes(46)]:
            self._send(start, frame)
        if self._namespaces[start.node].packets_sent() == before:
            self._quiet.wait()  # a queue may hold it
        return self._namespaces[start.node].packets_sent() > before

    def _send(self, start: End, frame: bytes) -> bool:
        # The socket may hold one error from an interface that went down earlier.
        self._taps[start.node].getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        try:
            linux.send_frame(self._taps[start.node], frame, self._indexes[start.node][start.interface])
        except OSError:
            return False
        return True

    def _crosses(self, start: End, end: End) -> bool:
        frame = _HEADER + os.urandom(46)
        self._received(end)
        if not self._send(start, frame):
            return False
        if frame in self._received(end):
            return True
        self._quiet.wait()
        return frame in self._received(end)

    def _received(self, end: End) -> list[bytes]:
        frames: list[bytes] = []
        with suppress(OSError):
            while True:
                frames.append(self._taps[end.node].recv(128))
                self._quiet.check_strays(len(frames))
        return frames
