"""Sets the daemons' clock. It runs while a command does, and otherwise stands or jumps.

It jumps only when every daemon sleeps and no packet is on its way, and only as far as the next timer. So no
timer can overtake work that is still to be done, however busy the machine is.
"""

import ctypes
import mmap
import time
from collections.abc import Iterable

from arena.lab.clock.library import LIBRARY, SETTING
from arena.lab.clock.sleepers import Sleepers
from arena.lab.sandbox.rootfs import SYSTEM
from arena.lab.settle.in_flight import Quiet

_SECOND = 10**9
# So that many timers share one jump, each may fire late by half of its wait, within these bounds. Protocols
# count their longer intervals in whole seconds, so no hello is ever late enough to be missed.
_LEAST_DELAY, _MOST_DELAY = _SECOND // 100, _SECOND // 2
_MOST_LEEWAY = 3.5  # from 4 s, FRR logs that it is starved


def install(library: bytes) -> None:
    (file := SYSTEM / LIBRARY.lstrip("/")).parent.mkdir()
    file.write_bytes(library)


class Clock:
    def __init__(self, quiet: Quiet) -> None:
        self._quiet, self._sleepers = quiet, Sleepers()
        (file := SYSTEM / SETTING.lstrip("/")).parent.mkdir(exist_ok=True)
        file.write_bytes(bytes(8))
        with file.open("r+b") as opened:
            self._setting = ctypes.c_int64.from_buffer(mmap.mmap(opened.fileno(), 8))  # see preload.c
        self._setting.value = 1

    def _now(self) -> int:
        setting = self._setting.value
        return setting + time.monotonic_ns() if setting & 1 else setting

    def now(self) -> float:
        return self._now() / _SECOND

    def _set(self, nanoseconds: int) -> None:
        self._setting.value = nanoseconds & ~1

    def stop(self, processes: Iterable[int]) -> None:
        """`processes` are all that keep its time. No other may start until `resume`."""
        self._sleepers.follow(processes)
        self._set(self._now())

    def resume(self) -> None:
        if not self._setting.value & 1:
            self._setting.value = (self._now() - time.monotonic_ns()) | 1
            self._sleepers.wake(self._sleepers.files)

    def advance(self, seconds: float, leeway: float = 0) -> None:
        """While it is stopped. Any timer may be late by `leeway` seconds.

        Raises Disturbed if the machine may have dropped a packet meanwhile.
        """
        least = max(_LEAST_DELAY, int(min(leeway, _MOST_LEEWAY) * _SECOND))
        sleepers, end = self._sleepers, self._now() + int(seconds * _SECOND) & ~1
        with self._quiet.among(sleepers), self._quiet.round(0):
            while (now := self._now()) < end:
                self._quiet.wait_while_queues_move()
                self._quiet.check_budget()
                first = min(sleepers.deadlines.values(), default=end)
                then = min(first + max(least, min((first - now) // 2, _MOST_DELAY)), end)
                self._set(then := max(then, now + 2))
                sleepers.wake(thread for thread, due in sleepers.deadlines.items() if due <= then)
