"""A node's daemons. They run under `system/init` in a jail like a command's, but one that is never ended."""

import os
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
        self._files = [jail.home / path.lstrip("/") for path in node.files]
        (jail.control / "units").write_bytes("".join(f"{unit}\n" for unit in node.units).encode())
        os.mkfifo(jail.control / "requests")
        self._requests = os.open(jail.control / "requests", os.O_RDWR | os.O_NONBLOCK)
        self.prisoner = jail.start(f"exec /usr/local/lib/units/init {' '.join(node.units)}")
        self._token = b""

    def boot(self) -> None:
        """After the faults are in, so that neither logs nor files' times show where they went."""
        for path in self._files:
            with suppress(OSError):
                os.utime(path, follow_symlinks=False)
        os.write(self._requests, b"boot\n")

    def ask_if_idle(self) -> None:
        """A step can end, or be stopped, in the middle of a restart that it asked for."""
        self._token = secrets.token_hex(8).encode()
        try:
            os.write(self._requests, b"\nsync %b\n" % self._token)
        except BlockingIOError:
            raise Overwhelmed from None

    def wait_until_idle(self) -> None:
        deadline, heard = time.monotonic() + _PATIENCE_SECONDS, b""
        watch = select.poll()
        watch.register(self.prisoner.output, select.POLLIN)
        while self._token not in heard:
            if time.monotonic() > deadline:
                raise Overwhelmed
            if watch.poll(1000):
                if not (chunk := self.prisoner.output.read(4096)):
                    return  # it has been ended, with its daemons
                heard = heard[-64:] + chunk
