"""Runs one command to its end or its limit, and keeps the head and tail of what it prints."""

import operator
import os
import select
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Protocol

from arena.lab.kernel import linux
from arena.lab.limits import OUTPUT_BYTES, SSH_BYTES
from arena.lab.messages import Result
from arena.lab.sandbox.jail import Jail, Launch

_WATCH_SECONDS = 0.05
_GRACE_SECONDS = 0.2  # after Ctrl-C, for ping and tcpdump to print what they have


class Served(Protocol):
    """Something that a command may call upon while it runs."""

    def fileno(self) -> int: ...

    def answer(self) -> None: ...


class Warden(Served, Protocol):
    """Follows a command more closely, and may hold it up."""

    next_look: float  # by the monotonic clock
    lost_seconds: float  # for which it has held the command up, and which are not the command's
    reason: str  # for ending the command

    @property
    def launch(self) -> Launch: ...

    def look(self, root: int, has_input: Callable[[], bool]) -> None:
        """`root` is the command's first process. `has_input` says whether the lab has yet to hear it out."""


class Transcript:
    def __init__(self) -> None:
        self._head = self._tail = b""
        self._size = 0

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._head += chunk[: OUTPUT_BYTES - len(self._head)]
        self._tail = (self._tail + chunk[-OUTPUT_BYTES:])[-OUTPUT_BYTES:]

    def text(self) -> str:
        # Measured after decoding, since a byte that is not text becomes three that are.
        head, tail = (
            part.decode(errors="replace").replace("\0", "\ufffd").encode()
            for part in (self._head, self._tail)
        )
        if max(self._size, len(head)) <= OUTPUT_BYTES:
            return head.decode()
        gap = f"\n[... cut: the command printed {self._size} bytes ...]\n"
        half = (OUTPUT_BYTES - len(gap)) // 2
        return head[:half].decode(errors="ignore") + gap + tail[-half:].decode(errors="ignore")


class Streams:
    """In place of a transcript: gives a command its input, and keeps its output and errors as they are."""

    def __init__(self, given: bytes) -> None:
        self.given, self.output, self.errors = given, bytearray(), bytearray()
        self.is_cut = False
        self._unsent = memoryview(given)

    def attach(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stderr
        self._input, self._errors, self._watch = process.stdin, process.stderr, select.epoll()
        for pipe, event in ((self._input, select.EPOLLOUT), (self._errors, select.EPOLLIN)):
            os.set_blocking(pipe.fileno(), False)
            self._watch.register(pipe, event)

    def fileno(self) -> int:
        return self._watch.fileno()

    def _keep(self, kept: bytearray, chunk: bytes) -> None:
        self.is_cut |= len(kept) + len(chunk) > SSH_BYTES
        kept += chunk[: SSH_BYTES - len(kept)]

    def add(self, chunk: bytes) -> None:
        self._keep(self.output, chunk)

    def _let_go(self, pipe: IO[bytes]) -> None:
        self._watch.unregister(pipe)
        pipe.close()

    def answer(self) -> None:
        if not self._errors.closed and (chunk := self._errors.read(65536)) is not None:
            self._keep(self.errors, chunk)
            if not chunk:
                self._let_go(self._errors)
        if not self._input.closed:
            try:
                with suppress(BlockingIOError):
                    self._unsent = self._unsent[os.write(self._input.fileno(), self._unsent) :]
            except BrokenPipeError:  # it wants no more
                self._unsent = self._unsent[:0]
            if not self._unsent:
                self._let_go(self._input)

    def close(self) -> None:
        if not self._errors.closed:
            self._keep(self.errors, self._errors.read() or b"")
        for each in (self._watch, self._input, self._errors):
            each.close()


def run(
    jail: Jail,
    command: str,
    seconds: float,
    served: Sequence[Served],
    warden: Warden | None = None,
    streams: Streams | None = None,
) -> Result:
    """With `streams`, the result's output has only what the lab adds to the command's."""

    def clock() -> float:
        return time.monotonic() - (warden.lost_seconds if warden else 0)

    began = clock()
    prisoner = jail.start(command, warden.launch if warden else operator.call, bool(streams), bool(streams))
    if streams:
        streams.attach(prisoner.process)
    served = [*served, *filter(None, (streams, warden))]
    transcript, output = Transcript(), prisoner.output.fileno()
    keep = streams.add if streams else transcript.add
    os.set_blocking(output, False)
    exited = linux.open_process(prisoner.process.pid)
    watch = select.poll()
    for descriptor in (output, exited, *(each.fileno() for each in served)):
        watch.register(descriptor, select.POLLIN)
    deadline, next_look = began + seconds, began + _WATCH_SECONDS
    timed_out = over_caps = False
    while not over_caps and not (warden and warden.reason):
        pause = min(deadline, next_look) - clock()
        pause = min(pause, warden.next_look - time.monotonic()) if warden else pause
        ready = dict(watch.poll(max(0, pause) * 1000))
        if exited in ready:
            break
        if output in ready and (chunk := prisoner.output.read(65536)) is not None:
            keep(chunk)
            if not chunk:
                watch.unregister(output)
        for each in served:
            if each.fileno() in ready:
                each.answer()
        if warden and time.monotonic() >= warden.next_look:
            warden.look(prisoner.process.pid, lambda: bool(watch.poll(0)))
        now = clock()
        if now >= deadline:
            if timed_out:
                break
            timed_out, deadline = True, now + _GRACE_SECONDS
            prisoner.interrupt()
        if now >= next_look:
            over_caps, next_look = prisoner.is_over_its_caps(), now + _WATCH_SECONDS
    code = prisoner.end()
    os.close(exited)
    with prisoner.output:
        keep(prisoner.output.read() or b"")
    if streams:
        streams.close()
    if warden and warden.reason:
        transcript.add(f"\n[stopped: {warden.reason}]\n".encode())
    return Result(transcript.text(), code, timed_out, over_caps, clock() - began)
