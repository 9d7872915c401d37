"""Waits for one packet, for as long as it may still come and no longer."""

import socket
from collections.abc import Callable
from typing import TypeVar

from arena.lab.settle.in_flight import Quiet

T = TypeVar("T")

_QUICK_LOOKS = 50  # then the thorough wait, which also knows a storm


class Listener:
    def __init__(self, quiet: Quiet) -> None:
        self._quiet = quiet
        self.crowded = False  # other packets came, and may have cost the wanted one its place

    def expect(self, receive: Callable[[], T], wanted: Callable[[T], object]) -> T | None:
        """The first thing received that is wanted, or None once nothing more can come."""
        waited, strays, looks = False, 0, 0
        while True:
            try:
                received = receive()
            except OSError:
                if waited:
                    return None
                if (looks := looks + 1) > _QUICK_LOOKS or not self._quiet.threads.give_way():
                    self._quiet.wait()
                    waited = True
                continue
            if wanted(received):
                return received
            if not received:  # the peer has closed
                return None
            self.crowded = True
            self._quiet.check_strays(strays := strays + 1)

    def carries(self, sender: socket.socket, receiver: socket.socket, payload: bytes) -> bool:
        """Whether a connection does, in however many pieces."""
        sender.send(payload)
        received = bytearray()

        def completes(chunk: bytes) -> bool:
            received.extend(chunk)
            return received == payload

        return self.expect(lambda: receiver.recv(2048), completes) is not None
