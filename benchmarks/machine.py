"""What the benchmarks read of the machine, and of their own processes."""

import ctypes
import os
import platform
from contextlib import suppress
from pathlib import Path
from time import sleep


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores, "
        f"load {os.getloadavg()[0]:.1f}, Linux {platform.release()}, Python {platform.python_version()}"
    )


def descendants(pid: int) -> list[int]:
    """The warm process, the labs and their daemons."""
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def field(file: str, name: str) -> float:
    """In MB, from a file of /proc that gives it in KiB."""
    return int(Path(file).read_text().split(f"\n{name}:")[1].split()[0]) * 1024 / 1e6


def megabytes(pids: list[int]) -> float:
    """Their proportional set size."""
    total = 0.0
    for pid in pids:
        with suppress(OSError, IndexError):
            total += field(f"/proc/{pid}/smaps_rollup", "Pss")
    return total


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("in_heaps", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def malloc_in_use() -> float:
    """In MB, in this process: what glibc has handed out, without the free room that it keeps."""
    read = ctypes.CDLL(None).mallinfo2
    read.restype = _MallocInfo
    info = read()
    return (info.in_heaps + info.mapped) / 1e6


def all_memory() -> float:
    """In MB: this process and its descendants, and what the kernel holds for the whole machine."""
    kernel = ("Slab", "KernelStack", "PageTables", "Percpu", "VmallocUsed", "Shmem")
    own = megabytes([os.getpid(), *descendants(os.getpid())])
    return own + sum(field("/proc/meminfo", name) for name in kernel)


def memory_at_rest() -> float:
    """An idle kernel may put off freeing the namespaces of labs that have ended for ten seconds."""
    seen = [all_memory()]
    while len(seen) < 13 or seen[-13] - seen[-1] > 2:
        sleep(1)
        seen.append(all_memory())
    return seen[-1]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
