"""The lab's end of `system/call`: a command's way to a tool whose state it cannot touch."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from arena.lab.limits import PROCESSES
from arena.lab.messages import Answer

_REQUEST = re.compile(rb"(\d{1,20})\x1f(.{1,4096})")


class Calls:
    """Open for one command. `control` is read-only to it, but for what is written to the FIFO."""

    def __init__(self, control: Path, handle: Callable[[Sequence[str]], Answer]) -> None:
        self._control, self._handle, self._unread = control, handle, b""
        self._fifo = os.open(control / "calls", os.O_RDWR | os.O_NONBLOCK)
        self._bell = os.open(control / "bell", os.O_RDWR | os.O_NONBLOCK)

    @staticmethod
    def install(control: Path) -> None:
        os.mkfifo(control / "calls")
        os.mkfifo(control / "bell")

    def fileno(self) -> int:
        return self._fifo

    def answer(self) -> None:
        """At most one call, so that the command's time limit is looked at between two."""
        with suppress(BlockingIOError):
            while not self._unread.endswith(b"\n") and len(self._unread) <= 8192:
                self._unread += os.read(self._fifo, 1)
            request, self._unread = _REQUEST.fullmatch(self._unread[:-1]), b""
            if request:
                self._write(
                    request[1].decode(), self._handle(request[2].decode(errors="replace").split("\x1f"))
                )

    def _write(self, name: str, answer: Answer) -> None:
        with suppress(OSError):  # the command has filled the disk, and waits in vain
            (self._control / "answers").mkdir(exist_ok=True)
            draft = self._control / "answers/draft"
            draft.write_bytes(f"{answer.exit_code}\n{answer.text}".encode(errors="replace"))
            draft.replace(draft.with_name(name))
            os.write(self._bell, b"!" * PROCESSES)  # enough for all who wait, whichever of them wakes first

    def close(self) -> None:
        os.close(self._fifo)
        os.close(self._bell)
        shutil.rmtree(self._control / "answers", ignore_errors=True)
