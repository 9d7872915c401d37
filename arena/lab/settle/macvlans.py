"""A macvlan leaves its broadcasts to a kernel worker, on any CPU and out of the probe's sight.

An ARP request for a virtual gateway would then seem lost while it was only late. From Linux 6.4, a macvlan
can be told to deliver them at once. Before that, a marker is sent after each request, and waited for.
"""

import os
import select
import socket
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from arena.lab.kernel import linux
from arena.lab.kernel.encoding import attributes, packed
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import Request
from arena.lab.kernel.taps import EVERY_PROTOCOL, frames_at, open_tap

_NEWLINK, _LINK, _LINKINFO, _KIND, _DATA, _BROADCAST_CUTOFF, _UP = 16, 5, 18, 1, 2, 9, 0x1
_MACVLAN, _NEVER_QUEUE = b"macvlan\0", struct.pack("=i", -1)
_ARP = 0x0806
_BROADCAST = b"\xff" * 6
_MARKER = _BROADCAST + bytes.fromhex("020000000001") + _ARP.to_bytes(2) + bytes(28)  # which ARP discards
_WORKER_MILLISECONDS = 5000


class Late(Exception):
    """The kernel's worker has not come round to a marker."""


def _links(space: Namespace) -> dict[int, bytes]:
    return {struct.unpack_from("=i", body, 4)[0]: body for body in space.netlink.links()}


def _queueing(links: Mapping[int, bytes]) -> Iterator[int]:
    for index, body in links.items():
        if _MACVLAN in body and struct.unpack_from("=I", body, 8)[0] & _UP:
            info = attributes(attributes(body, 16).get(_LINKINFO, b""))
            if info.get(_KIND) == _MACVLAN and attributes(info[_DATA]).get(_BROADCAST_CUTOFF) != _NEVER_QUEUE:
                yield index


def _stop_queueing(space: Namespace, index: int) -> None:
    wanted = packed({_KIND: _MACVLAN, _DATA: packed({_BROADCAST_CUTOFF: _NEVER_QUEUE})})
    change = struct.pack("=4xi8x", index) + packed({_LINKINFO: wanted})
    with suppress(ValueError):  # it is gone
        space.netlink.apply([Request("a macvlan", _NEWLINK, 0, change)])


def _below(links: Mapping[int, bytes], index: int) -> int:
    """A macvlan's port, or the far end of a port's cable. It is 0 if there is none."""
    return int(struct.unpack("=i", attributes(links.get(index, b""), 16).get(_LINK, bytes(4)))[0])


class _Queue(NamedTuple):
    before: socket.socket  # a tap on the port
    after: socket.socket  # and one on the macvlan
    sender: socket.socket  # at the cable's far end
    far_index: int


class Macvlans:
    def __init__(self, namespaces: Sequence[Namespace]) -> None:
        self._namespaces, self._can_stop_queueing = namespaces, True
        self._queues: list[_Queue] = []
        self._sockets = ExitStack()

    def find(self) -> None:
        """Once the namespaces' `devices` are up to date."""
        self._sockets.close()
        self._queues = []
        if not any(device.is_macvlan for space in self._namespaces for device in space.devices.values()):
            return
        links = {space: _links(space) for space in self._namespaces}
        for space, own in links.items():
            if (queueing := list(_queueing(own))) and self._can_stop_queueing:
                for index in queueing:
                    _stop_queueing(space, index)
                queueing = list(_queueing(_links(space)))
                self._can_stop_queueing = not queueing  # an older kernel ignores the request
            for index in queueing:
                far = _below(own, port := _below(own, index))
                for other in (each for each in links if _below(links[each], far) == port != 0):
                    taps = self._tap(space, _ARP, port), self._tap(space, EVERY_PROTOCOL, index)
                    self._queues.append(_Queue(*taps, self._tap(other, 0, far), far))

    def _tap(self, space: Namespace, protocol: int, index: int) -> socket.socket:
        return self._sockets.enter_context(open_tap(space, protocol, index))

    def have_been_asked(self) -> bool:
        """Whether one that queues has had an ARP request since the last call."""
        frames = [frame for queue in self._queues for frame in frames_at(queue.before)]
        return any(frame.startswith(_BROADCAST) for frame in frames)

    def pass_markers(self, drain: Callable[[], None]) -> int:
        """Returns how many were sent. `drain` empties this CPU's queue. Raises Late."""
        sent = 0
        for queue in self._queues:
            marker, watch = _MARKER + os.urandom(18), select.poll()
            watch.register(queue.after, select.POLLIN)
            for tap in (queue.before, queue.after):
                frames_at(tap)
            with suppress(OSError):
                linux.send_frame(queue.sender, marker, queue.far_index)
                sent += 1
            drain()
            is_queued = marker in frames_at(queue.before)
            while is_queued and marker not in frames_at(queue.after):
                if not watch.poll(_WORKER_MILLISECONDS):
                    raise Late
        return sent
