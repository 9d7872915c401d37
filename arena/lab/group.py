"""The labs that one piece of work starts, so that another thread can end that work."""

import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from arena.errors import ArenaError

Result = TypeVar("Result")

CURRENT: "ContextVar[LabGroup | None]" = ContextVar("lab_group", default=None)


class LabGroup:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: set[socket.socket] = set()  # to the labs that are open
        self.has_ended = False

    def run(self, work: Callable[[], Result]) -> Result:
        """Each lab that it starts on this thread is one of the group."""
        token = CURRENT.set(self)
        try:
            return work()
        finally:
            CURRENT.reset(token)

    def add(self, line: socket.socket) -> None:
        with self._lock:
            if self.has_ended:
                raise ArenaError("the work that needed this lab was ended")
            self._lines.add(line)

    def remove(self, line: socket.socket) -> None:
        """Before it is closed, since its descriptor may then become another's."""
        with self._lock:
            self._lines.discard(line)

    def has_lost_a_lab(self) -> bool:
        """Asked while none is at work, when only its death gives a lab's line something to read."""
        with self._lock:
            watch = select.poll()
            for line in self._lines:
                watch.register(line, select.POLLIN)
            return bool(watch.poll(0))

    def end(self) -> None:
        """Whoever uses one of its labs, or starts another, gets an ArenaError."""
        with self._lock:
            self.has_ended = True
            for line in self._lines:
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)
