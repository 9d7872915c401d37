"""The threads of daemons that carry or answer the probe's packets.

A packet wakes its reader as it is queued. So if all of them are on the probe's CPU and all are asleep, none
has any work left, however busy the machine is.
"""

import os
import resource
from collections.abc import Collection, Iterable
from contextlib import suppress

_IDLE = b"SZXT"


def _is_awake(stat: int) -> bool:
    try:
        return os.pread(stat, 128, 0).rpartition(b") ")[2][0] not in _IDLE
    except (OSError, IndexError):  # it has ended
        return False


def switches() -> int:
    """Grows whenever another thread has had this one's CPU."""
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_nvcsw + usage.ru_nivcsw


class Threads:
    file = "stat"  # of each one in /proc, which is kept open

    def __init__(self) -> None:
        self.files: dict[int, int] = {}
        self.owners: dict[int, int] = {}
        self._main: list[int] = []

    def __bool__(self) -> bool:
        return bool(self.files)

    def follow(self, processes: Iterable[int]) -> None:
        before, self.files, self.owners = self.files, {}, {}
        for file in before.values():
            os.close(file)
        for pid in processes:
            with suppress(OSError):
                for thread in map(int, os.listdir(f"/proc/{pid}/task")):  # noqa: PTH208
                    with suppress(OSError):
                        self.files[thread] = os.open(f"/proc/{pid}/task/{thread}/{self.file}", os.O_RDONLY)
                        self.owners[thread] = pid
        self._main = [self.files[thread] for thread, pid in self.owners.items() if thread == pid]

    def confine(self, cpus: Collection[int]) -> None:
        for thread in self.files:
            with suppress(OSError):
                os.sched_setaffinity(thread, cpus)

    def give_way(self) -> bool:
        """A quick look, which may miss work. Returns whether a daemon was found busy, and given the CPU."""
        if busy := any(map(_is_awake, self._main)):
            os.sched_yield()
        return busy

    def are_asleep(self) -> bool:
        return not any(map(_is_awake, self.files.values()))
