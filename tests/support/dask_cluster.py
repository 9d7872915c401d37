"""A real dask scheduler and its workers, on loopback, each in processes of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

# Also if the tests are killed, no server is left behind.
DASK = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-P", "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def are_dead(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(lives, processes))


class DaskCluster:
    def __init__(self, folder, *options, **environment):
        self.folder, self._environment, self.processes = folder, environment, {}
        self._options = options

    def __enter__(self):
        file = self.folder / "scheduler.json"
        self._start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", file, *self._options], {})
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return self

    def _start(self, name, arguments, environment):
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [*DASK, *map(str, arguments), *LOOPBACK],
                env=os.environ | self._environment | environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def add(self, name, *options, threads=2, **environment):
        scratch = ["--local-directory", self.folder / name]
        arguments = ["worker", self.address, "--name", name, "--nthreads", threads, *scratch, *options]
        self._start(name, arguments, environment | {"WORKER_NAME": name})

    def wait_for(self, *names):
        for name in names:
            wait_until(lambda log=self.folder / f"{name}.log": "Registered to" in log.read_text())

    def offspring(self, name):
        return psutil.Process(self.processes[name].pid).children(recursive=True)

    def players(self, name):
        def plays(process):
            with suppress(psutil.Error):
                return "arena.cluster.worker_process" in process.cmdline()

        return list(filter(plays, self.offspring(name)))

    def kill(self, name):
        """The nanny and its worker. The player and the labs have sessions of their own."""
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def __exit__(self, *exception):
        for name in list(self.processes):
            self.kill(name)
