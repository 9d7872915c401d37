"""Stops a command at the system calls with which it waits, sends or writes, until the lab lets it go on.

This is seccomp's user notification. It is no wall: every call is let through in the end.
"""

import errno
import fcntl
import os
import resource
import socket
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from arena.errors import ArenaError
from arena.lab.kernel import linux
from arena.lab.sandbox.seccomp import exported

T = TypeVar("T")

SLEEPS = ("nanosleep", "clock_nanosleep")
SELECTS = ("select", "pselect6")
POLLS = ("poll", "ppoll")
TIMERS = ("alarm", "setitimer", "timer_settime")
# With the position of the path. A filter cannot read the flags of openat2, which bubblewrap calls 35 times.
OPENS = {"open": 0, "creat": 0, "openat": 1}
_ADDRESS_BYTES = (16, 28)  # of IPv4 and IPv6. Netlink's has 12.
_RECEIVE, _SEND, _IS_VALID = 0xC0502100, 0xC0182101, 0x40082102
_NOTICE, _RESPONSE, _CONTINUE = struct.Struct("=QI4xi12x6Q"), struct.Struct("=QqiI"), 1
_ROOM_FOR_FILES = 8191


class Filter(NamedTuple):
    program: bytes
    names: dict[int, str]  # of the system calls, by their numbers
    installer: int  # the number of seccomp(2)


@cache
def compiled() -> Filter:
    import pyseccomp  # only in the zygote: a client must start without it, to say what is missing
    from pyseccomp import EQ, MASKED_EQ, NE, Arg

    families = (socket.AF_INET, socket.AF_INET6, socket.AF_PACKET)
    modes = (os.O_WRONLY, os.O_RDWR)
    wanted = [
        *((call, ()) for call in (*SLEEPS, *TIMERS, "connect", "creat")),
        *((call, [Arg(4, NE, 0)]) for call in SELECTS),  # with a time-out
        *((call, [Arg(1, EQ, 0)]) for call in POLLS),  # of nothing
        *(("socket", [Arg(0, EQ, family)]) for family in families),
        *(("sendto", [Arg(5, EQ, size)]) for size in _ADDRESS_BYTES),
        *(
            (call, [Arg(OPENS[call] + 1, MASKED_EQ, os.O_ACCMODE, mode)])
            for call in ("open", "openat")
            for mode in modes
        ),
    ]
    rules, names = pyseccomp.SyscallFilter(pyseccomp.ALLOW), {}
    for call, conditions in wanted:
        if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, call)) >= 0:  # ARM lacks the old ones
            rules.add_rule(pyseccomp.NOTIFY, call, *conditions)
            names[number] = call
    return Filter(exported(rules), names, pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, "seccomp"))


class Trap(NamedTuple):
    number: int
    thread: int
    call: str
    arguments: tuple[int, ...]

    def memory(self, position: int, size: int) -> bytes:
        """What an argument points to. Empty if that cannot be read."""
        with suppress(OSError, OverflowError), open(f"/proc/{self.thread}/mem", "rb", 0) as memory:  # noqa: PTH123
            return os.pread(memory.fileno(), size, self.arguments[position])
        return b""


class Traps:
    """bubblewrap cannot hand a listener back, so one thread takes the filter, and passes it on to the
    commands that it starts. That thread must make none of the trapped calls itself.
    """

    def __init__(self) -> None:
        # Once there are two threads, the kernel takes tens of milliseconds to grow their table of files.
        highest = min(_ROOM_FOR_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 1)
        with suppress(OSError):
            os.close(fcntl.fcntl(0, fcntl.F_DUPFD, highest))
        self._thread = ThreadPoolExecutor(1)
        try:
            self._listener = self.launch(lambda: linux.listen_to(compiled().program, compiled().installer))
        except OSError as error:
            is_taken = error.errno == errno.EBUSY
            why = "a program around the arena already traps system calls" if is_taken else error.strerror
            raise ArenaError(f"cannot watch a command for waits ({why}); use vagrant/Vagrantfile") from None

    def launch(self, start: Callable[[], T]) -> T:
        return self._thread.submit(start).result()

    def fileno(self) -> int:
        """Readable when a thread has been stopped."""
        return self._listener

    def receive(self) -> Trap | None:
        """None if a signal has taken the thread away meanwhile."""
        notice = bytearray(_NOTICE.size)
        try:
            fcntl.ioctl(self._listener, _RECEIVE, notice)
        except OSError:
            return None
        number, thread, call, *arguments = _NOTICE.unpack(notice)
        return Trap(number, thread, compiled().names[call], tuple(arguments))

    def holds(self, trap: Trap) -> bool:
        try:
            fcntl.ioctl(self._listener, _IS_VALID, struct.pack("=Q", trap.number))
        except OSError:
            return False
        return True

    def release(self, trap: Trap) -> None:
        with suppress(OSError):  # a signal has taken it away
            fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(trap.number, 0, 0, _CONTINUE))
