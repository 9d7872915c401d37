"""Packet sockets that show which frames pass a machine, or one of its devices."""

import socket
from contextlib import suppress

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace

EVERY_PROTOCOL = 0x0003
_MOST_FRAMES = 2000  # that are read at a time, since a storm has no end


def open_tap(namespace: Namespace, protocol: int, device: int) -> socket.socket:
    """`device` is an index, or 0 for all."""
    tap = namespace.open_socket(socket.SOCK_RAW, 0, socket.AF_PACKET)
    with suppress(OSError):  # the interface is gone, and so nothing goes by it
        linux.bind_to_device(tap, protocol, device)
    return tap


def frames_at(tap: socket.socket) -> list[bytes]:
    """The start of each that has come since the last call."""
    frames: list[bytes] = []
    tap.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # left by an interface that went down
    with suppress(OSError):
        while len(frames) < _MOST_FRAMES:
            frames.append(tap.recv(512))
    return frames
