"""Notices when a process reaches for a network or a browser. Each Python that a quick test starts runs it."""

import gc
import os
import shutil
import signal
import sys
from pathlib import Path

NETWORK, BROWSER = "a network", "a browser"
LISTENER = "ARENA_QUICK_LISTENER"  # the id of pytest's process, a colon, and the file in which it is told
TEST = "PYTEST_CURRENT_TEST"
# Looking for one counts, so that the same tests are left out on a machine that lacks it.
_PROGRAMS = {"bwrap": NETWORK, "chromium": BROWSER}


def put_on_path(environment):
    folders = [*environment.get("PYTHONPATH", "").split(os.pathsep), str(Path(__file__).parent)]
    environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))


def watch(stop):
    """Call `stop` with what is needed, before this process starts a lab, a namespace or a browser."""

    def before_a_process(event, arguments):
        if event != "subprocess.Popen":
            return
        program, words, _, environment = arguments
        if "arena.lab.zygote" in words or program == "unshare":
            stop(NETWORK)
        if "/playwright/driver/" in str(program):
            stop(BROWSER)
        if program == sys.executable and isinstance(environment, dict):  # it may have left ours behind
            environment |= {key: os.environ[key] for key in (LISTENER, TEST) if key in os.environ}
            put_on_path(environment)

    def which(program, *arguments, find=shutil.which, **options):
        if program in _PROGRAMS:
            stop(_PROGRAMS[program])
        return find(program, *arguments, **options)

    sys.addaudithook(before_a_process)
    shutil.which = which
    gc.set_threshold(100_000)  # these processes mostly import, which makes many objects and no garbage


def tell(need):
    """With the test that started this process, which may be over by now."""
    process, _, file = os.environ[LISTENER].partition(":")
    with Path(file).open("a") as notes:
        print(need, os.environ.get(TEST), sep="\t", file=notes)
    os.kill(int(process), signal.SIGUSR1)


def _tell_and_end(need):
    try:
        tell(need)
    finally:
        os._exit(1)


if __name__ == "sitecustomize" and LISTENER in os.environ:
    watch(_tell_and_end)
