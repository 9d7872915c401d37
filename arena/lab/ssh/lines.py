"""The lab's end of `system/ssh`: a pair of FIFOs for each call, in a folder that no command can alter.

So no path that the lab opens can be an agent's link, and nothing of a call is ever on the host's disk.
"""

import os
import select
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from arena.lab.limits import COMMAND_BYTES, PROCESSES, SSH_BYTES, SSH_CALLS

_DIGITS = 3  # of a line's number
_MOST_BYTES = 2 * COMMAND_BYTES + SSH_BYTES  # of a request that is kept. The rest is read and dropped
_HELD_BYTES = PROCESSES * SSH_BYTES  # of all requests and answers that wait
_AT_ONCE = os.O_NONBLOCK | os.O_CLOEXEC


class Request(NamedTuple):
    machine: bytes
    command: bytes
    given: bytes  # its standard input


class Response(NamedTuple):
    exit_code: int
    output: bytes = b""
    errors: bytes = b""


def refusal(why: str) -> Response:
    return Response(255, errors=f"ssh: {why}\n".encode(errors="replace"))


@dataclass(eq=False)
class _Line:
    number: int
    up: int | None
    down: int
    data: bytearray = field(default_factory=bytearray)  # the request so far, and then the rest of the answer
    is_crowded_out: bool = False


def install(control: Path) -> None:
    (folder := control / "ssh").mkdir()
    for name in (
        "free",
        "taken",
        *(f"{n:0{_DIGITS}}.{way}" for n in range(SSH_CALLS) for way in ("up", "down")),
    ):
        os.mkfifo(folder / name)
    (folder / "most").write_text(f"{SSH_BYTES}\n")
    (folder / "busy").write_text(f"a step may make {SSH_CALLS} calls; go on in the next\n")


class Lines:
    """Open for one command, in which each line is used once. Nothing here blocks."""

    def __init__(self, control: Path) -> None:
        self._folder = control / "ssh"
        self._free, self._taken = (self._open(name, os.O_RDWR) for name in ("free", "taken"))
        self._unused = {b"%0*d" % (_DIGITS, number): number for number in range(SSH_CALLS)}
        os.write(self._free, b"".join(self._unused) + b"-" * _DIGITS * PROCESSES)
        self._watch = select.epoll()
        self._watch.register(self._taken, select.EPOLLIN)
        self._lines: dict[int, _Line] = {}
        self._watched: dict[int, _Line] = {}  # by descriptor
        self.waiting: dict[int, Request] = {}  # by line

    def _open(self, name: str, mode: int) -> int:
        return os.open(self._folder / name, mode | _AT_ONCE)

    def fileno(self) -> int:
        """Readable when `carry` has work."""
        return self._watch.fileno()

    def carry(self) -> None:
        for descriptor, events in self._watch.poll(0):
            line = self._watched.get(descriptor)
            if not line:
                self._pick_up()
            elif descriptor == line.up:
                self._listen(line, descriptor)
            elif events & select.EPOLLERR:  # the caller has gone, so a call that still waits is never run
                self._hang_up(line)
            else:
                self._speak(line)

    def _follow(self, line: _Line, descriptor: int, events: int) -> None:
        self._watched[descriptor] = line
        self._watch.register(descriptor, events)

    def _release(self, descriptor: int) -> None:
        if self._watched.pop(descriptor, None):
            self._watch.unregister(descriptor)
        os.close(descriptor)

    def _pick_up(self) -> None:
        with suppress(BlockingIOError):
            names = os.read(self._taken, _DIGITS * SSH_CALLS)
            for name in (names[at : at + _DIGITS] for at in range(0, len(names), _DIGITS)):
                if (number := self._unused.pop(name, None)) is not None:
                    up = self._open(f"{name.decode()}.up", os.O_RDONLY)
                    self._lines[number] = _Line(number, up, self._open(f"{name.decode()}.down", os.O_RDWR))
                    self._follow(self._lines[number], up, select.EPOLLIN)

    def is_crowded(self) -> bool:
        waiting = sum(len(request.given) for request in self.waiting.values())
        return waiting + sum(len(line.data) for line in self._lines.values()) > _HELD_BYTES

    def _listen(self, line: _Line, up: int) -> None:
        try:
            chunk = os.read(up, 65536)
        except BlockingIOError:
            return
        if chunk:
            line.is_crowded_out |= self.is_crowded()
            line.data += b"" if line.is_crowded_out else chunk[: _MOST_BYTES - len(line.data)]
            return
        self._release(up)
        line.up, held = None, line.down
        try:  # the caller has it open by now. Once the lab only writes, it can tell if the caller goes
            line.down = self._open(f"{line.number:0{_DIGITS}}.down", os.O_WRONLY)
        except OSError:
            self._hang_up(line)
            return
        os.close(held)
        self._follow(line, line.down, 0)
        machine, command, given, *_ = *bytes(line.data).split(b"\0", 2), b"", b""
        line.data.clear()
        self.waiting[line.number] = Request(machine, command, given)
        if line.is_crowded_out:
            self.respond(line.number, refusal("too much input waits at once; make fewer calls together"))

    def respond(self, number: int, response: Response) -> None:
        del self.waiting[number]
        line, (code, output, errors) = self._lines[number], response
        line.data += b"%d %d %d\n%b%b" % (code, len(output), len(errors), output, errors)
        self._watch.modify(line.down, select.EPOLLOUT)
        self._speak(line)

    def _speak(self, line: _Line) -> None:
        try:
            del line.data[: os.write(line.down, line.data)]
        except BlockingIOError:
            return
        except BrokenPipeError:
            line.data.clear()
        if not line.data:
            self._hang_up(line)

    def _hang_up(self, line: _Line) -> None:
        del self._lines[line.number]
        self.waiting.pop(line.number, None)
        if line.up is not None:
            self._release(line.up)
        self._release(line.down)

    def close(self) -> None:
        for line in list(self._lines.values()):
            self._hang_up(line)
        self._watch.close()
        os.close(self._free)
        os.close(self._taken)
