"""Runs inside a dask worker, and keeps a player for each run. It imports nothing else of the arena.

A worker outlives runs and upgrades, and under a nanny it may start no `multiprocessing` child. In a process
of its own, an agent has fresh modules and all that it would have locally, and cannot take the worker down.
"""

import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from distributed import get_worker

# As it was when the worker imported it, which may be before an upgrade.
DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
_POLL_SECONDS = 0.2


class _Player:
    def __init__(self, parent: str) -> None:
        self._folder = tempfile.mkdtemp(prefix="arena-", dir=parent)
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "arena.cluster.worker_process",
                    str(theirs.fileno()),
                    self._folder,
                ],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that what its agents start can be killed with it
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, order: bytes, notify: Callable[[object], None]) -> Any:
        """None if the player has died."""
        ours, theirs = socket.socketpair()
        with Connection(ours.detach()) as line, suppress(EOFError, OSError):
            with theirs:
                socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
            line.send_bytes(order)
            while self.is_alive:  # a child that it forked could keep the line open
                if line.poll(_POLL_SECONDS):
                    is_last, message = line.recv()
                    if is_last:
                        return message
                    notify(message)
        return None

    def halt(self, reason: str) -> None:
        with suppress(OSError):
            self._requests.send(reason.encode())

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._requests.close()
        shutil.rmtree(self._folder, ignore_errors=True)


_players: dict[str, _Player] = {}


def _start() -> tuple[str, str, str | None]:
    """The player lives while the run holds this result, so it ends however the run does."""
    worker, token = get_worker(), secrets.token_hex(16)
    key = worker.get_current_task()
    player = _players[token] = _Player(worker.local_directory)

    def keep() -> None:
        while player.is_alive and getattr(worker.state.tasks.get(key), "state", "") in (
            "executing",
            "memory",
        ):
            time.sleep(_POLL_SECONDS)
        _players.pop(token).stop()

    threading.Thread(target=keep, name="arena-relay", daemon=True).start()
    return token, DIGEST, player.ask(b"", lambda message: None)


def _pass_on(token: str, order: bytes, topic: str, number: int) -> Any:
    """Dask repeats a task on a worker that restarts at its old address. That one has no such token."""
    worker, player = get_worker(), _players.get(token)
    return player and player.ask(order, lambda message: worker.log_event(topic, [number, message]))


def serve(*request: Any) -> Any:
    return _pass_on(*request) if request else _start()


def halt(token: str, reason: str) -> None:
    if player := _players.get(token):
        player.halt(reason)
