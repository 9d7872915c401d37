"""Runs a plain `arena` command in a fork of a process that has done the imports, which are most of its time.

It is still a process of its own, with the test's folder and environment. Outside the report's own tests,
only the first of a report's eight plots is drawn. `--cold` does neither.

With arguments, this file is `arena` in a new interpreter, but for those plots.
"""

import gc
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

import pytest

_ARENA = [sys.executable, "-P", "-m", "arena"]
_STREAMS = ("stdout", "stderr")


def _lasting(environment):
    return {key: value for key, value in environment.items() if key != "PYTEST_CURRENT_TEST"}


class WarmRun:
    """A plug-in. It stands in for `subprocess.run`, to which it leaves all that a fork would not do alike."""

    def __init__(self):
        self._run, self._environment, self._server = subprocess.run, None, None

    def pytest_sessionstart(self):
        hasten_pdfs()
        subprocess.run = self

    def pytest_runtest_logstart(self):
        self._environment = _lasting(os.environ)

    @pytest.fixture(autouse=True)
    def _fewer_plots(self, request, monkeypatch):
        if request.path.parent.name != "report" and not request.config.getoption("quick"):
            monkeypatch.setattr("arena.report.publish.render", _first_plot_for_all())

    def __call__(self, args, **options):
        is_plain = isinstance(args, list) and args[:4] == _ARENA
        is_plain &= options | {"cwd": None} == {"capture_output": True, "text": True, "cwd": None}
        is_plain &= _lasting(os.environ) == self._environment  # what a test sets may be read at the start
        if not is_plain or threading.current_thread() is not threading.main_thread():
            return self._run(args, **options)
        with tempfile.TemporaryDirectory() as folder:
            cwd = str(Path(options.get("cwd") or ".").resolve())
            code = self._ask([list(map(str, args[4:])), cwd, dict(os.environ), folder])
            return subprocess.CompletedProcess(args, code, *(Path(folder, s).read_text() for s in _STREAMS))

    def _ask(self, request):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._server = self._server or subprocess.Popen([sys.executable, "-P", __file__], **pipes)
        try:
            print(json.dumps(request), file=self._server.stdin, flush=True)
            # The answer names its request, since one to an interrupted test may still be on its way.
            return next(
                code for folder, code in map(json.loads, self._server.stdout) if folder == request[-1]
            )
        except BaseException:
            self._server.send_signal(signal.SIGUSR2)
            raise

    def pytest_sessionfinish(self):
        if self._server:
            self._server.communicate()


def hasten_pdfs():
    """Half the time of a plot goes on trimming these tables of its PDF's fonts, which no viewer reads."""
    import_module("fontTools.subset").Options._drop_tables_default += ["GSUB", "GPOS", "MATH"]


def _first_plot_for_all():
    render, drawn = import_module("arena.scoring.plot").render, {}

    def sparing(chart):
        if not drawn or (chart.name == "safety_vs_latency" and not chart.is_narrow):
            drawn.update(render(chart))
        return drawn

    return sparing


def _run_with_one_plot():
    recorder = import_module("arena.runner.recorder").Recorder
    conclude = recorder.conclude

    def sparing(self):
        hasten_pdfs()
        import_module("arena.report.publish").render = _first_plot_for_all()
        return conclude(self)

    recorder.conclude = sparing
    import_module("arena.cli").main()


def _import_all():
    for name in ("arena.cli", "arena.report", "arena.debate"):
        for module in pkgutil.iter_modules(import_module(name).__path__, f"{name}."):
            import_module(module.name)
    for backend in ("agg", "svg", "pdf"):
        import_module(f"matplotlib.backends.backend_{backend}")
    hasten_pdfs()
    import_module("arena.report.publish").render = _first_plot_for_all()
    gc.freeze()


def _become(words, cwd, environment, folder):
    signal.signal(signal.SIGUSR2, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, name in enumerate(_STREAMS, 1):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = words
    runpy.run_module("arena", run_name="__main__", alter_sys=True)
    sys.exit()


def _serve():
    running = []
    signal.signal(signal.SIGUSR2, lambda *_: [os.kill(child, signal.SIGKILL) for child in running])
    _import_all()
    for request in map(json.loads, sys.stdin):
        if not (child := os.fork()):
            _become(*request)
        running.append(child)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # its id stays its own while it may be killed
        code = os.waitstatus_to_exitcode(os.waitpid(running.pop(), 0)[1])
        print(json.dumps([request[-1], code]), flush=True)


if __name__ == "__main__":
    _run_with_one_plot() if sys.argv[1:] else _serve()
