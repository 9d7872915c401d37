"""Labs that have overflowed the neighbour table take turns at their rounds, or they could do so for ever."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from arena.lab.kernel import linux

_LONGEST_WAIT_SECONDS = 15  # an agent can make its own lab's round last for minutes


@cache
def baton() -> int:
    """Made by the zygote, so that all its labs share it. The kernel takes it from one that dies."""
    return linux.memory_file("baton")


@contextmanager
def turn() -> Iterator[None]:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.lockf(baton(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            time.sleep(0.01)
    try:
        yield
    finally:
        fcntl.lockf(baton(), fcntl.LOCK_UN)
