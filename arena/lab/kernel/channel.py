"""Netlink sockets in a node for the occasional request, and for events."""

import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import waiting

NETLINK_XFRM = 6
CREATE, REPLACE = 0x400, 0x100
NESTED = 0x8000
_REQUEST, _DUMP = 0x1, 0x300
_ERROR, _DONE = 2, 3
_SOL_NETLINK, _ADD_MEMBERSHIP = 270, 1
_BUFFER_BYTES = 2**22  # as far as the host allows


def attribute(kind: int, data: bytes) -> bytes:
    return struct.pack("=HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def listed(data: bytes, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    """The attributes in their order, with their flags. A list has many of one kind."""
    while offset + 4 <= len(data):
        length, kind = struct.unpack_from("=HH", data, offset)
        yield kind, data[offset + 4 : offset + length]
        offset += (length + 3) & ~3 or 4


def message(kind: int, body: bytes, flags: int = 0) -> bytes:
    return struct.pack("=IHH8x", 16 + len(body), kind, _REQUEST | flags) + body + bytes(-len(body) % 4)


def listen(namespace: Namespace, protocol: int, groups: Sequence[int]) -> socket.socket:
    """For the events of those groups, by their numbers, that this kernel has."""
    channel = namespace.open_socket(socket.SOCK_RAW, protocol, socket.AF_NETLINK)
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    channel.bind((0, 0))
    for group in groups:
        with suppress(OSError):
            channel.setsockopt(_SOL_NETLINK, _ADD_MEMBERSHIP, group)
    return channel


class Channel:
    """A kernel that lacks the protocol lists nothing."""

    def __init__(self, namespace: Namespace, protocol: int) -> None:
        self._socket = None
        with suppress(OSError):
            self._socket = namespace.open_socket(socket.SOCK_RAW, protocol, socket.AF_NETLINK)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            self._socket.connect((0, 0))  # so it takes nothing from an agent's process

    def _ask(self, messages: bytes) -> list[tuple[int, bytes]]:
        if not self._socket:
            return []
        self._socket.send(messages)
        return [(kind, body) for kind, body, _ in waiting(self._socket)]

    def dump(self, kind: int, body: bytes) -> list[bytes]:
        return [
            found for answer, found in self._ask(message(kind, body, _DUMP)) if answer not in (_ERROR, _DONE)
        ]

    def tell(self, *messages: bytes) -> bool:
        """Whether the kernel did it all."""
        try:
            return not any(kind == _ERROR and any(body[:4]) for kind, body in self._ask(b"".join(messages)))
        except OSError:  # too long to send
            return False
