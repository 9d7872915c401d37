"""Keeps the caller within its caps while the lab is busy with a call, which may take minutes."""

import os
import signal
import threading
from contextlib import suppress

from arena.lab.sandbox.jail import are_over_caps, census

_WATCH_SECONDS = 0.1


class Guard:
    def __init__(self, root: int) -> None:
        """`root` is the command's first process, and the jail ends with it."""
        self.has_struck = False
        self._root, self._done = root, threading.Event()
        # The jail's own /proc has none of the daemons, so it is quick to read.
        self._views = [f"/proc/{init}/root/proc" for init, _ in census().get(root, [])]
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _watch(self) -> None:
        while not self._done.wait(_WATCH_SECONDS):
            with suppress(OSError):  # it has ended
                found = (own for view in self._views for own in census(view).values())
                if are_over_caps([held for own in found for pid, held in own if pid != 1]):
                    self.has_struck = True
                    os.kill(self._root, signal.SIGKILL)

    def close(self) -> None:
        self._done.set()
        self._thread.join()
