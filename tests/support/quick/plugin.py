"""`--quick`: every test starts, and is left out at the moment that it reaches for a network or a browser.

So nobody lists those, and a test that fails before that moment still fails. Only slow tests are marked.
"""

import os
import signal
import sys
import tempfile
import threading
from collections import Counter

import pytest
from quick.sitecustomize import LISTENER, TEST, put_on_path, tell, watch

from arena.errors import ArenaError

_LEFT_OUT = "left out"
_REASON = "left out of the quick tier for "


class Quick:
    """For the process that runs the tests. With xdist, that is each worker."""

    def __init__(self):
        self._is_running = False  # a test, or the setup of its fixtures
        self._need = None
        self._earlier_threads = set()

    def pytest_sessionstart(self):
        self._notes = tempfile.NamedTemporaryFile("r")  # noqa: SIM115 - it lasts as long as the process
        os.environ[LISTENER] = f"{os.getpid()}:{self._notes.name}"
        put_on_path(os.environ)
        signal.signal(signal.SIGUSR1, self._hear)
        watch(self._stop)

    def _stop(self, need):
        thread = threading.current_thread()
        if thread is threading.main_thread():
            self._leave_out(need)
        elif thread not in self._earlier_threads:
            tell(need)
        raise ArenaError(_REASON + need)

    def _hear(self, *_):
        """The test may be waiting for the process or thread that told, so it is interrupted."""
        for line in os.read(self._notes.fileno(), 2**20).decode().splitlines():
            need, _, starter = line.partition("\t")
            # A fixture's process may serve many tests. One that an earlier test left is not this one's doing.
            is_ours = starter == os.environ.get(TEST) or starter.endswith("(setup)")
            if is_ours and not self._need:
                self._leave_out(need)

    def _leave_out(self, need):
        if not self._is_running:
            return
        if not self._need and isinstance(failure := sys.exception(), AssertionError | pytest.fail.Exception):
            raise failure  # it had failed, and was only clearing up
        self._need = need
        pytest.skip(_REASON + need)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item):
        if item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(_REASON + "being slow"))
        self._need, self._earlier_threads = None, set(threading.enumerate())
        return (yield from self.pytest_runtest_call())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        try:
            self._is_running = True
            return (yield)
        finally:
            self._is_running = False
            if self._need:  # whatever became of the interruption on its way up
                pytest.skip(_REASON + self._need)


class LeftOut:
    """For the process that reports."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        return (_LEFT_OUT, "-", _LEFT_OUT.upper()) if _need_of(report) else None

    def pytest_terminal_summary(self, terminalreporter):
        needs = Counter(map(_need_of, terminalreporter.stats.get(_LEFT_OUT, ())))
        reasons = "".join(f", {count} for {need}" for need, count in needs.most_common())
        terminalreporter.write_line(f"--quick left out {needs.total()} tests{reasons}")


def _need_of(report):
    return report.longrepr[2].partition(_REASON)[2] if isinstance(report.longrepr, tuple) else ""
