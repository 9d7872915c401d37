"""Netlink sockets in a node for the occasional request, and for events."""

import socket
from collections.abc import Sequence
from contextlib import suppress

from arena.lab.kernel.encoding import DONE, DUMP, ERROR, SOL_NETLINK, message
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import waiting

_ADD_MEMBERSHIP = 1
_BUFFER_BYTES = 2**22  # as far as the host allows


def listen(namespace: Namespace, protocol: int, groups: Sequence[int]) -> socket.socket:
    """For the events of those groups, by their numbers, that this kernel has."""
    channel = namespace.open_socket(socket.SOCK_RAW, protocol, socket.AF_NETLINK)
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    channel.bind((0, 0))
    for group in groups:
        with suppress(OSError):
            channel.setsockopt(SOL_NETLINK, _ADD_MEMBERSHIP, group)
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
            found for answer, found in self._ask(message(kind, body, DUMP)) if answer not in (ERROR, DONE)
        ]

    def tell(self, *messages: bytes) -> bool:
        """Whether the kernel did it all."""
        try:
            return not any(kind == ERROR and any(body[:4]) for kind, body in self._ask(b"".join(messages)))
        except OSError:  # too long to send
            return False
