"""Decides when a command waits, by what it does and not by how long that takes.

It waits when all its threads are blocked, unless one of them is blocked on a daemon's answer. A thread that
is about to sleep or to send is held until then, so that the shortest wait is seen on the busiest machine.
"""

import os
import select
import socket
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from arena.lab.kernel import linux
from arena.lab.limits import BUSY_CPU_SECONDS
from arena.lab.read_only import is_look
from arena.lab.sandbox.jail import Launch
from arena.lab.sandbox.traps import OPENS, SELECTS, TIMERS, Trap, Traps
from arena.lab.step import processes
from arena.lab.step.processes import Threads
from arena.lab.step.readings import Readings

_TICK_SECONDS, _SOONEST_SECONDS = 0.05, 0.0005
_IDLE_SECONDS = 1  # for which a daemon must be seen to sleep before its client counts as waiting
_REQUESTS = "/usr/local/run/requests"
_HERE = -100  # AT_FDCWD
# They start a clock of their own soon after their first socket, which a probe would run down.
_IMPATIENT = ("curl", "dig", "host", "iperf3", "nc", "nslookup", "ping", "ping6", "traceroute", "tracepath")


def _path(trap: Trap) -> str:
    """Of the file that it opens, as the jail sees it and without links. Empty if it does not exist."""
    position, own = OPENS[trap.call], Path(f"/proc/{trap.thread}")
    path = os.fsdecode(trap.memory(position, 4096).partition(b"\0")[0])
    if path in ("/dev/null", "/dev/tty"):  # most are, and bash tries the second whenever it starts
        return path
    with suppress(OSError):
        if not path.startswith("/"):
            folder = struct.unpack("=i4x", struct.pack("=Q", trap.arguments[0]))[0] if position else _HERE
            path = f"{(own / ('cwd' if folder == _HERE else f'fd/{folder}')).readlink()}/{path}"
        with os.fdopen(linux.open_within(own / "root", path, linux.O_PATH), "rb", 0) as place:
            return str(Path(f"/proc/self/fd/{place.fileno()}").readlink())
    return ""


def _would_return(trap: Trap) -> bool:
    """Whether a `select` has no time to wait, or a file that is ready."""
    if not any(trap.memory(4, 16)):
        return True
    count, watch = min(trap.arguments[0] & 0xFFFFFFFF, 1024), select.poll()
    with ExitStack() as stack, suppress(OSError):
        for position, event in ((1, select.POLLIN), (2, select.POLLOUT)):
            chosen = int.from_bytes(trap.memory(position, (count + 7) // 8), "little")
            for descriptor in (each for each in range(count) if chosen >> each & 1):
                watch.register(stack.enter_context(processes.borrowed(trap.thread, descriptor)), event)
        return bool(watch.poll(0))
    return True


class Waits:
    """The `shell.Warden` of one command."""

    def __init__(self, traps: Traps, readings: Readings) -> None:
        self._traps, self.readings = traps, readings
        self.launch: Launch = traps.launch
        self.lost_seconds, self.next_look = 0.0, time.monotonic() + _TICK_SECONDS
        self.reason = ""
        self._pause = _TICK_SECONDS
        self._held: dict[int, Trap] = {}  # by thread, as the sets are
        self._passes: set[int] = set()  # released while they were stopped, so they make their call again
        self._senders: set[int] = set()
        self._clients: set[int] = set()  # of a daemon or the service manager
        self._of_manager: set[int] = set()
        self._writers: dict[int, int] = {}  # clients that may do more than look, with their `sleeps`
        self._still: tuple[Threads, float] = ({}, 0)  # and for how long the daemons have slept beside them
        self._cpu_seconds = 0.0
        self._is_sampled = False

    def fileno(self) -> int:
        return self._traps.fileno()

    def answer(self) -> None:
        if not (trap := self._traps.receive()):
            return
        if trap.thread in self._passes or not self._must_hold(trap):
            self._passes.discard(trap.thread)
            self._traps.release(trap)
        else:
            self._held[trap.thread], self._pause = trap, _SOONEST_SECONDS
            self.next_look = min(self.next_look, time.monotonic() + self._pause)

    def _must_hold(self, trap: Trap) -> bool:
        if trap.call in OPENS:
            self._note_open(trap)
            return False
        if trap.call in SELECTS:
            return not _would_return(trap)
        if trap.call == "connect":
            address = trap.memory(1, 110)
            if int.from_bytes(address[:2], "little") not in (socket.AF_INET, socket.AF_INET6):
                if address[:2] == struct.pack("=H", socket.AF_UNIX) and b"/nscd/" not in address:
                    self._note_client(trap.thread)
                return False
        if trap.call == "socket":
            family, _, protocol = (each & 0xFFFFFFFF for each in trap.arguments[:3])
            # ip, iptables and their like open one only to speak to the kernel. Traffic shows when it is sent.
            is_vague = family != socket.AF_PACKET and protocol in (0, socket.IPPROTO_RAW)
            if is_vague and processes.words_of(trap.thread)[0] not in _IMPATIENT:
                return False
        if trap.call in ("socket", "connect", "sendto"):
            is_known = trap.thread in self._senders  # holding each packet would add to the delay it reports
            self._senders.add(trap.thread)
            return not is_known or self.readings.is_stale()
        return True

    def _note_open(self, trap: Trap) -> None:
        with self.readings.namespace.entered():  # /proc/sys/net is that of whoever looks
            path = _path(trap)
        if path == _REQUESTS:
            self._of_manager.add(trap.thread)
            self._note_client(trap.thread)
        elif path.startswith("/proc/sys/net/"):
            self.readings.writes.note_setting(path)

    def _note_client(self, thread: int) -> None:
        if self.readings.manager:
            self._clients.add(thread)
            if not is_look(words := processes.words_of(thread)):
                began = time.monotonic()
                self._writers[thread] = -1
                self.readings.note_talk(words)
                self.lost_seconds += time.monotonic() - began

    def look(self, root: int, has_input: Callable[[], bool]) -> None:
        threads = processes.threads_below(root)
        self._release_needless(threads)
        # What the lab has yet to read or answer blocks a thread too.
        if processes.are_blocked(root, threads) and not has_input() and not self._is_served(root, threads):
            self._release_needless(threads)
            if processes.threads_below(root) == threads:
                self._cpu_seconds, self._is_sampled = processes.cpu_seconds(threads), False
                self._measure(root, threads, is_busy=False)
                self._release_all()
        elif (spent := processes.cpu_seconds(threads)) >= self._cpu_seconds + BUSY_CPU_SECONDS / 2:
            self._measure(root, threads, is_busy=True)
            self._cpu_seconds, self._is_sampled = spent, not self._is_sampled
            if not self._is_sampled:
                self._release_all()
        self._pause = min(self._pause * 1.5, _TICK_SECONDS)
        self.next_look = time.monotonic() + self._pause

    def _release_needless(self, threads: Threads) -> None:
        """A timer is held only while there is a child for it to end, whose time a probe must not use up."""
        for thread, trap in list(self._held.items()):
            if (
                not self._traps.holds(trap)
                or (trap.call in TIMERS and thread in threads and not processes.has_children(threads, thread))
                or (trap.call in SELECTS and _would_return(trap))
            ):
                self._traps.release(self._held.pop(thread))

    def _release_all(self) -> None:
        for thread, trap in self._held.items():
            if not self._traps.holds(trap):
                self._passes.add(thread)
            self._traps.release(trap)
        self._held = {}
        if self.readings.manager:
            self.readings.manager.release()

    def _is_served(self, root: int, threads: Threads) -> bool:
        """Whether a daemon owes a thread an answer. One that only listens is told by the daemon's sleep."""
        manager = self.readings.manager
        if not manager:
            return False
        clients = self._clients - self._held.keys() - (self._of_manager if manager.is_held() else set())
        if all(each not in threads or processes.has_children(threads, each) for each in clients):
            return False
        own = {thread: threads[thread] for thread in clients if thread in threads}
        before, idle = self._still
        self._still = own, idle * (own == before) + self._pause * self.readings.daemons_sleep()
        if self._still[1] < _IDLE_SECONDS:
            return True
        manager.state()  # it sleeps while it waits for a daemon to stop
        return processes.threads_below(root) != threads

    def _measure(self, root: int, threads: Threads, is_busy: bool) -> None:
        """A busy command is caught at no point in particular, so only what two samples share has stood."""
        began = time.monotonic()
        has_run = any(t not in threads or threads[t].sleeps != sleeps for t, sleeps in self._writers.items())
        if has_run or (self.readings.manager and self.readings.manager.is_held()):
            self.readings.note_talk(())
        if self.readings.is_stale():
            # Stopping a client would count as its having run. It cannot while all that feed it are stopped.
            with processes.frozen(root, () if is_busy else self._writers):
                self.readings.take()
                now = processes.threads_below(root)
                self._writers = {thread: now[thread].sleeps for thread in self._writers if thread in now}
        if not is_busy:
            self.readings.keep()
        elif self._is_sampled:
            self.readings.keep_what_stood()
        else:
            self.readings.sample()
        self.reason = self.readings.reason
        self.lost_seconds += time.monotonic() - began
