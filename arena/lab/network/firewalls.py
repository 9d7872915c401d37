"""Feeds firewalls to the system's tools. They are not jailed: only for text that the lab wrote."""

import os
import subprocess
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from arena.errors import TaskError
from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.sandbox.rootfs import ENVIRONMENT

_AT_ONCE = 8  # starting a program is most of what a node costs, so the next ones start meanwhile


class Batch(NamedTuple):
    namespace: Namespace
    program: Sequence[str]
    text: str


def _start(batch: Batch) -> subprocess.Popen[bytes]:
    # Not a pipe, which a long text would fill before the program could be left to itself.
    with os.fdopen(linux.memory_file("batch"), "w+b") as text, batch.namespace.entered():
        text.write(batch.text.encode())
        text.seek(0)
        return subprocess.Popen(
            batch.program,
            stdin=text,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=ENVIRONMENT,
        )


def _finish(batch: Batch, process: subprocess.Popen[bytes]) -> None:
    reason = " ".join(process.communicate()[0].decode(errors="replace").split())
    if process.returncode:
        raise TaskError(f"{batch.program[0]} could not configure {batch.namespace.name}: {reason:.300}")


def apply(batches: Iterable[Batch]) -> None:
    """Run them all, in no fixed order."""
    running: deque[tuple[Batch, subprocess.Popen[bytes]]] = deque()
    for batch in batches:
        running.append((batch, _start(batch)))
        if len(running) == _AT_ONCE:
            _finish(*running.popleft())
    while running:
        _finish(*running.popleft())
