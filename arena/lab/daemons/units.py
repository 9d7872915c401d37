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


class Manager:
    def __init__(self, jail: Jail, node: Node) -> None:
        self._jail, self._node, self._token = jail, node, b""
        (jail.control / "units").write_bytes("".join(f"{unit}\n" for unit in node.units).encode())
        os.mkfifo(jail.control / "requests")
        self._requests = os.open(jail.control / "requests", os.O_RDWR | os.O_NONBLOCK)

    def start(self) -> None:
        """Once the node's files are in place. No unit starts yet."""
        self.prisoner = self._jail.start(f"exec /usr/local/lib/units/init {' '.join(self._node.units)}")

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
        deadline, heard = time.monotonic() + _PATIENCE_SECONDS, b""
        watch = select.poll()
        watch.register(self.prisoner.output, select.POLLIN)
        while not (answer := re.search(self._token + rb"(.*)\n", heard)):
            if time.monotonic() > deadline:
                raise Overwhelmed
            if watch.poll(1000):
                if not (chunk := self.prisoner.output.read(4096)):
                    return b""  # it has been ended, with its daemons
                heard = heard[-512:] + chunk
        return answer[1]
