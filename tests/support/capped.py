"""Gives files to a reader in a child process, which the kernel holds to a cap on time and memory."""

import contextlib
import io
import multiprocessing
import os
import resource
import signal
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError

SECONDS, BYTES = 20, 2**29  # for one input: of the processor, and beyond what the process had
_WAITING_SECONDS = 200  # a reader that waits for a pipe uses no processor
FIFO = None  # in the place of a file's content


class Link(NamedTuple):
    """In the place of a file's content."""

    target: str


def _make(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is FIFO:
        os.mkfifo(path)
    elif isinstance(content, Link):
        path.symlink_to(content.target)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def _limit(what, soft):
    resource.setrlimit(what, (soft, resource.getrlimit(what)[1]))


def _attempt(reader, files, arguments):
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_AS, size + BYTES)
    _limit(resource.RLIMIT_CPU, int(time.process_time()) + SECONDS)
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stderr(io.StringIO()):
        for file, content in files.items():
            _make(Path(name, file), content)
        signal.alarm(_WAITING_SECONDS)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                reader(Path(name, *files) if len(files) == 1 else Path(name), *arguments)
        except InputError as error:
            return str(error).replace(name, "HERE")
        except Exception:
            raise AssertionError(traceback.format_exc()[-3000:]) from None
        finally:
            signal.alarm(0)
    return None


class Child:
    """One process serves input after input, until a cap ends it."""

    _pool = None

    def refusal(self, reader, files, *arguments):
        """None if it read them. Anything but that or one clear line fails the test."""
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            message = self._pool.submit(_attempt, reader, files, arguments).result()
        except BrokenProcessPool:
            self.close()
            raise AssertionError("the reader crashed, or went past a cap") from None
        if message is not None:
            assert message.isprintable(), f"not one plain line: {message!r:.300}"
            assert "HERE" in message, f"names no file: {message:.300}"
            assert 15 < len(message) < 1000, f"too short or too long: {message:.300}"
        return message

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None
