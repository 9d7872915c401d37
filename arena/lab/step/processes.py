"""What a jail's processes are doing, and how to keep them out of a round of the probe."""

import os
import re
import signal
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from arena.lab.kernel import linux
from arena.lab.sandbox.jail import census

_STATUS = re.compile(rb"\nState:\t(.).*\nvoluntary_ctxt_switches:\t(\d+)", re.DOTALL)
_STOPPED, _ENDED = b"Tt", b"ZX"
_AT_REST = b"S" + _STOPPED + _ENDED
_STOP_SECONDS = 5  # the parent of a vfork cannot stop before its child has gone on


class Thread(NamedTuple):
    process: int
    parent: int
    state: bytes
    sleeps: int  # grows whenever it has run and blocked again


Threads = dict[int, Thread]


def _threads_of(pid: int, parent: int) -> Threads:
    """Empty if any ends while they are read."""
    with suppress(OSError):
        tasks = Path(f"/proc/{pid}/task").iterdir()
        read = ((int(task.name), _STATUS.search((task / "status").read_bytes())) for task in tasks)
        return {thread: Thread(pid, parent, found[1], int(found[2])) for thread, found in read if found}
    return {}


def threads_below(root: int) -> Threads:
    """Those of the process and its descendants. Parents come first.

    One that ends during the look counts as running, or its parent would seem to wait for nothing.
    """
    children, processes = census(), [(root, 0)]
    found: Threads = {}
    for pid, parent in processes:
        processes += [(child, pid) for child, _ in children.get(pid, [])]
        found |= _threads_of(pid, parent) or {pid: Thread(pid, parent, b"R", -1)}
    return found


def _only_seems_asleep(thread: int) -> bool:
    """A thread is marked as asleep before it checks whether it need be, and may lose its CPU in between.
    Reading its system call waits until it has really left the CPU's queue, or has gone on.

    Queueing in /sys for the lock on all networks' devices, which any lab may hold, looks like sleep too.
    """
    with suppress(OSError):
        if Path(f"/proc/{thread}/syscall").read_bytes() == b"running\n":
            return True
    with suppress(OSError):
        return b"rtnl" in Path(f"/proc/{thread}/wchan").read_bytes()
    return False


def are_blocked(root: int, threads: Threads) -> bool:
    """One look is not made in an instant, and could miss work that is handed on.

    The last look shows that no thread has blocked anew. So each that is really asleep has been since the
    first, and the look between them can have missed none of its children.
    """
    return (
        all(each.state in _AT_REST for each in threads.values())
        and threads_below(root) == threads
        and not any(map(_only_seems_asleep, threads))
        and threads_below(root) == threads
    )


def has_children(threads: Threads, thread: int) -> bool:
    own = threads.get(thread)
    return bool(own and any(t.parent == own.process and t.state not in _ENDED for t in threads.values()))


def cpu_seconds(threads: Threads) -> float:
    """Those of children that have ended count too."""
    ticks = 0
    for pid in {each.process for each in threads.values()}:
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def words_of(thread: int) -> list[str]:
    """Its program's name and arguments. A script is named for itself, and not for its shell."""
    with suppress(OSError):
        words = Path(f"/proc/{thread}/cmdline").read_bytes().decode(errors="replace").split("\0")[:-1]
        words = words[1:] if words[:1] == ["/bin/bash"] else words
        if words:
            return [words[0].rpartition("/")[2], *words[1:]]
    return [""]


@contextmanager
def borrowed(thread: int, descriptor: int) -> Iterator[int]:
    """A copy of one of its open files."""
    status = Path(f"/proc/{thread}/status").read_bytes()
    process = linux.open_process(int(status.partition(b"\nTgid:")[2].split()[0]))
    try:
        copy = linux.file_of(process, descriptor)
    finally:
        os.close(process)
    try:
        yield copy
    finally:
        os.close(copy)


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def sockets_of(pid: int) -> Iterator[socket.socket]:
    """A copy of each that it has open, for the caller to close."""
    for file in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if str(file.readlink()).startswith("socket:"):
                with borrowed(pid, int(file.name)) as copy:
                    found = socket.socket(fileno=os.dup(copy))
                yield found


def _deafen(pid: int, stack: ExitStack) -> None:
    """Its captures and raw sockets, which would fill with the probe's packets."""
    for tap in map(stack.enter_context, sockets_of(pid)):
        is_raw = tap.type == socket.SOCK_RAW and tap.family != socket.AF_NETLINK
        if is_raw or tap.family == socket.AF_PACKET:
            with suppress(OSError):
                stack.enter_context(linux.deaf(tap))


@contextmanager
def frozen(root: int, spared: Collection[int]) -> Iterator[None]:
    """Stops the processes below `root`, but for those with a thread in `spared`.

    A parent stops before its child and goes on after it, so that no shell sees a job stop.
    """
    with ExitStack() as stack:
        stopped: set[int] = set()
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            threads = threads_below(root)
            left = {root, *(threads[thread].process for thread in spared if thread in threads)}
            running = [
                t for t in threads.values() if t.process not in left and t.state not in _STOPPED + _ENDED
            ]
            if not running:
                break
            for pid in dict.fromkeys(each.process for each in running if each.process not in stopped):
                _signal(pid, signal.SIGSTOP)
                stack.callback(_signal, pid, signal.SIGCONT)
                stopped.add(pid)
            time.sleep(0.0002)
        for pid in {each.process for each in threads.values()}:
            with suppress(OSError):
                _deafen(pid, stack)
        yield
