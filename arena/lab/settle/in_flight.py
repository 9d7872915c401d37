"""Knows when none of the lab's packets is still on its way, so that "lost" never means "late".

A veth hands each packet to a queue on the CPU that sent it, and the kernel normally empties that queue
before `send` returns. Under load it may leave the work to a thread. The probe stays on one CPU, so an
empty queue there proves that its packets have run their course. If the queue holds packets, perhaps
another lab's, a marker is sent through it until this lab's counters stand still. Daemons that
handle the probe's packets are kept on the same CPU, and must be asleep too.
"""

import itertools
import math
import os
import select
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.requests import LOOPBACK_UP
from arena.lab.limits import ANSWER_SECONDS, DAEMON_SECONDS, ROUND_CPU_SECONDS, ROUND_QUEUE_SECONDS
from arena.lab.settle.daemon_threads import Threads, switches
from arena.lab.settle.macvlans import Late, Macvlans

_NEVER_HOLD = {"noqueue", "noop", "pfifo", "bfifo", "pfifo_fast", "ingress", "clsact"}
_STORM_PACKETS = 20_000  # one probe, even on a routing loop, causes a few hundred
_BACKLOG_PACKETS = 1000  # what a CPU's queue holds by default
_BACKLOG_SECONDS = 10


class Disturbed(Exception):
    """The machine dropped packets for want of room, so this round proves nothing."""


class Crowded(Disturbed):
    """It was the neighbour table that had no room."""


class Overwhelmed(Exception):
    """The network has a packet storm, or has been made too slow to measure."""


class Quiet:
    def __init__(self, namespaces: Sequence[Namespace]) -> None:
        self._namespaces = namespaces
        self.threads = Threads()
        self._macvlans = Macvlans(namespaces)
        self._shaped: list[Namespace] = []
        self._slow: set[tuple[str, int, int]] = set()
        self._softnet = os.open("/proc/net/softnet_stat", os.O_RDONLY)
        self._cpu = 0
        self._cpu_deadline = self._no_sooner = self._queued_seconds = 0.0
        self._before = (b"", 0)
        self._own: Namespace | None = None

    def find_shapers(self) -> None:
        """And whatever else could hold a packet back. Call it when a device may have changed."""
        self._macvlans.find()
        self._shaped = [
            space
            for space in self._namespaces
            if any(queue.kind not in _NEVER_HOLD for queue in space.netlink.queues())
        ]

    @contextmanager
    def among(self, threads: Threads) -> Iterator[None]:
        """Waits for these in place of its own."""
        own, self.threads = self.threads, threads
        try:
            yield
        finally:
            self.threads = own

    @contextmanager
    def round(self, attempt: int) -> Iterator[None]:
        """Raises Disturbed if what was measured inside cannot be trusted."""
        allowed = sorted(os.sched_getaffinity(0))
        self._cpu = allowed[attempt % len(allowed)] if attempt else linux.current_cpu()
        self._cpu_deadline = time.process_time() + ROUND_CPU_SECONDS
        self._no_sooner = time.monotonic() + min(ROUND_CPU_SECONDS, ROUND_QUEUE_SECONDS)
        self._queued_seconds = 0.0
        self._slow.clear()
        os.sched_setaffinity(0, {self._cpu})
        self.threads.confine({self._cpu})
        try:
            self._before = self._overflows()
            yield
            self.wait()
            self._check_for_storm_elsewhere(allowed)
            if (after := self._overflows()) != self._before:
                raise Disturbed if after[1] == self._before[1] else Crowded
        finally:
            os.sched_setaffinity(0, allowed)
            self.threads.confine(allowed)

    def check_budget(self) -> None:
        if time.monotonic() < self._no_sooner:  # far cheaper to read than the processor's clock
            return
        if time.process_time() > self._cpu_deadline or self._queued_seconds > ROUND_QUEUE_SECONDS:
            raise Disturbed if self.has_dropped() else Overwhelmed  # another lab's storm eats time too

    def has_dropped(self) -> bool:
        """Whether this CPU's queue has overflowed in this round."""
        return self._cpu_row()[1] != self._before[0]

    def floods(self, test: Callable[[], object]) -> bool:
        """Whether this lab makes enough packets of one test to overflow a queue all by itself."""
        first, drops = self._sent(), self._cpu_row()[1]
        test()
        self.wait()
        return self._cpu_row()[1] != drops and self._sent() - first >= _BACKLOG_PACKETS

    def check_strays(self, count: int) -> None:
        """A storm can fill a socket as fast as it is read."""
        if count > _STORM_PACKETS:
            raise Overwhelmed

    def wait(self) -> None:
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            late = time.monotonic() > deadline  # read first: a stall must not count against the queue
            held = self._held()
            self._drain()
            if not held and not (held := self._held()):
                return
            if late:
                self._slow |= held  # one wait is enough to know that it is too slow
                return
            began = time.monotonic()
            time.sleep(0.0002)
            self._queued_seconds += time.monotonic() - began

    def wait_while_queues_move(self) -> None:
        """Where lateness is no loss. One that stands still is given up on for the rest of the round."""
        stuck, before = set(self._slow), math.inf
        self.wait()
        while self._slow != stuck and (queued := self._queued()) < before:
            self._slow, before = set(stuck), queued
            self.wait()

    def _queued(self) -> int:
        return sum(queue.length for space in self._shaped for queue in space.netlink.queues())

    def empty_queues(self) -> None:
        """After a stream, whose backlog would hold up the next flows for a time that no round repeats."""
        deadline = time.monotonic() + _BACKLOG_SECONDS
        known, self._slow = self._slow, set()
        while self._held() and time.monotonic() < deadline:
            time.sleep(0.005)
        self._slow = known & self._held()

    def _held(self) -> set[tuple[str, int, int]]:
        queues = ((space.name, queue) for space in self._shaped for queue in space.netlink.queues())
        return {(name, queue.device, queue.handle) for name, queue in queues if queue.length} - self._slow

    def _cpu_row(self) -> list[bytes]:
        """This CPU's line of softnet_stat: column 1 counts drops, 11 is the queue's length, 12 the CPU."""
        label = b"%08x" % self._cpu
        return next(row for row in self._rows() if row[12] == label)

    def _rows(self) -> Iterator[list[bytes]]:
        return (line.split() for line in linux.reread(self._softnet).splitlines())

    def _overflows(self) -> tuple[bytes, int]:
        return self._cpu_row()[1], self._namespaces[0].netlink.arp_overflows()

    def _sent(self) -> int:
        return sum(space.packets_sent() for space in self._namespaces)

    def _drain(self) -> None:
        self._drain_here()
        if self._macvlans.have_been_asked():
            self._outwait_macvlans()

    def _outwait_macvlans(self) -> None:
        """What their worker sets going stays on its CPU, so each marker comes behind a hop of that."""
        first, still = self._sent(), 0
        while still < 2:  # the first marker may only have woken the worker
            before = self._sent()
            try:
                markers = self._macvlans.pass_markers(self._drain_here)
            except Late:
                raise Disturbed from None
            still = still + 1 if self._sent() - before <= markers else 0
            if before - first > _STORM_PACKETS:
                raise Overwhelmed

    def _drain_here(self) -> None:
        if self.threads:
            self._outwait_daemons()
        elif int(self._cpu_row()[11], 16):
            self._pass_markers()

    def _outwait_daemons(self) -> None:
        first, deadline = None, time.monotonic() + DAEMON_SECONDS
        for turn in itertools.count(1):
            # A daemon that ran in the middle of the look could have passed a packet to one already seen.
            before = switches()
            if int(self._cpu_row()[11], 16):
                self._pass_markers()
            elif self.threads.are_asleep() and switches() == before:
                return
            time.sleep(0.001) if turn > 50 else os.sched_yield()
            if not turn % 50:
                first = first or self._sent()
                if self._sent() - first > _STORM_PACKETS or time.monotonic() > deadline:
                    raise Overwhelmed

    def _pass_markers(self) -> None:
        first = last = self._sent()
        while True:
            passed = self._pass_marker()
            now = self._sent()
            if now - first > _STORM_PACKETS:
                raise Overwhelmed
            if now == last:
                if not passed:
                    raise Disturbed
                return
            last = now

    def _pass_marker(self) -> bool:
        if self._own is None:
            self._own = Namespace("marker")  # out of every agent's reach
            self._own.netlink.apply([LOOPBACK_UP])
        with self._own.open_socket(socket.SOCK_DGRAM) as marker:
            marker.bind(("127.0.0.1", 0))
            try:
                marker.sendto(b"", marker.getsockname())
            except OSError:
                return False
            watch = select.poll()
            watch.register(marker, select.POLLIN)
            return bool(watch.poll(250))

    def _check_for_storm_elsewhere(self, cpus: Sequence[int]) -> None:
        """A storm that a command started may be circling on another CPU."""
        first = last = self._sent()
        for _ in range(100):
            # On a busy CPU a storm stands still for a while, so still counters alone prove nothing.
            for cpu in {int(row[12], 16) for row in self._rows() if int(row[11], 16)}.intersection(cpus):
                os.sched_setaffinity(0, {cpu})
                with suppress(Disturbed):  # by another lab, on a CPU that this round did not use
                    self._pass_markers()
            now = self._sent()
            if now == last:
                return
            if now - first > _STORM_PACKETS:
                raise Overwhelmed
            last = now
            time.sleep(0.02)
