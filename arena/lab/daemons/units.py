"""A node's daemons. They run under `system/init` in a jail like a command's, but one that is never ended."""

import os
import re
import secrets
import select
import time
from contextlib import suppress

from arena.lab.sandbox.jail import Jail
from arena.lab.settle.in_flight import Overwhelmed
from arena.topologies.model.network import Node

_PATIENCE_SECONDS = 120  # beyond init's own time-outs
_HELD = b"starting\n"


class Manager:
    def __init__(self, jail: Jail, node: Node) -> None:
        self._jail, self._node, self._token = jail, node, b""
        self._heard = b""
        (jail.control / "units").write_bytes("".join(f"{unit}\n" for unit in node.units).encode())
        os.mkfifo(jail.control / "requests")
        self._requests = os.open(jail.control / "requests", os.O_RDWR | os.O_NONBLOCK)

    def start(self) -> None:
        """Once the node's files are in place. No unit starts yet."""
        self.prisoner = self._jail.start(
            f"exec /usr/local/lib/units/init {' '.join(self._node.units)}", has_input=True
        )
        self._output = select.poll()
        self._output.register(self.prisoner.output, select.POLLIN)

    def hold_starts(self, wanted: bool) -> None:
        """Whether a unit that is about to start must stay down until `release`."""
        (self._jail.control / "units").chmod(0o755 if wanted else 0o644)

    def _hear(self, milliseconds: int) -> bool:
        """False if it has been ended, with its daemons."""
        if self._output.poll(milliseconds):
            if not (chunk := self.prisoner.output.read(4096)):
                return False
            self._heard = self._heard[-512:] + chunk
        return True

    def is_held(self) -> bool:
        self._hear(0)
        return self._heard.endswith(_HELD)

    def release(self) -> None:
        if self._heard.endswith(_HELD) and self.prisoner.process.stdin:
            self._heard = b""
            with suppress(OSError):
                self.prisoner.process.stdin.write(b"\n")

    def state(self) -> bytes | None:
        """As `wait_until_idle` gives it, or None if a start is held."""
        with suppress(Overwhelmed):  # the next round finds that too
            self.ask_if_idle(boot=False)
            state = self.wait_until_idle()
            return None if self._heard.endswith(_HELD) else state
        return b""

    def touch_files(self) -> None:
        for path in self._node.files:
            with suppress(OSError):
                os.utime(self._jail.home / path.lstrip("/"), follow_symlinks=False)

    def ask_if_idle(self, boot: bool) -> None:
        """A step can end, or be stopped, in the middle of a restart that it asked for. With `boot`,
        the units start that have not been since the node last booted.
        """
        self._token = secrets.token_hex(8).encode()
        try:
            os.write(self._requests, b"\nboot" * boot + b"\nsync %b\n" % self._token)
        except BlockingIOError:
            raise Overwhelmed from None

    def wait_until_idle(self) -> bytes:
        """Returns a text that changes whenever something is done to a unit."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (answer := re.search(self._token + rb"(.*)\n", self._heard)):
            if time.monotonic() > deadline:
                raise Overwhelmed
            if self._heard.endswith(_HELD) or not self._hear(1000):
                return b""
        return answer[1]
