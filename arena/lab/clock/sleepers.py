"""The threads of the daemons on the lab's clock, and the time until which each one sleeps."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from arena.lab.clock.library import WAKE
from arena.lab.kernel import linux
from arena.lab.settle.daemon_threads import Threads


@cache
def waiting_calls() -> tuple[bytes, bytes]:
    """How /proc begins the line of a thread in ppoll, and of one that waits for another thread."""
    import pyseccomp  # only in the zygote: a client must start without it, to say what is missing

    ppoll, futex = (pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) for name in ("ppoll", "futex"))
    return b"%d " % ppoll, b"%d " % futex


def _is_stuck(thread: int) -> bool:
    """In a call that no clock will end, such as a write to a full pipe."""
    is_asleep = Path(f"/proc/{thread}/stat").read_bytes().rpartition(b") ")[2][0] in b"SZXT"
    return is_asleep and b"nanosleep" not in Path(f"/proc/{thread}/wchan").read_bytes()


class Sleepers(Threads):
    file = "syscall"

    def __init__(self) -> None:
        super().__init__()
        self.deadlines: dict[int, int] = {}  # in nanoseconds, once `are_asleep`
        self._processes: list[int] = []
        self._load, self._newest = os.open("/proc/loadavg", os.O_RDONLY), b""

    def _last_started(self) -> bytes:
        return os.pread(self._load, 128, 0).rpartition(b" ")[2]

    def is_current(self) -> bool:
        """Whether no thread has started in the lab since `follow`."""
        return self._last_started() == self._newest

    def follow(self, processes: Iterable[int]) -> None:
        self._newest, self._processes = self._last_started(), list(processes)
        super().follow(self._processes)

    def are_asleep(self) -> bool:
        if not self.is_current():  # zebra starts one for each client
            self.follow(self._processes)
        self.deadlines, (ppoll, futex) = {}, waiting_calls()
        for thread, file in self.files.items():
            try:
                call = os.pread(file, 256, 0)
                if call.startswith(ppoll):
                    if deadline := int(call.split()[6], 16):
                        self.deadlines[thread] = deadline
                elif call == b"running\n" or not (call.startswith(futex) or _is_stuck(thread)):
                    return False
            except (ProcessLookupError, FileNotFoundError):  # it has ended
                pass
        return True

    def wake(self, threads: Iterable[int]) -> None:
        for thread in threads:
            with suppress(ProcessLookupError):
                linux.signal_thread(self.owners[thread], thread, WAKE)
