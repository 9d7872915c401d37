"""`arena serve openenv`, in the environment that has its extra."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from frameworks.scratch import QUIET, python_with, run_with


@contextmanager
def serving(*arguments, **variables):
    """Its process, with the `url`."""
    words = [
        python_with("openenv"),
        "-P",
        "-m",
        "arena",
        "serve",
        "openenv",
        "--port",
        "0",
        *map(str, arguments),
    ]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, env=os.environ | QUIET | variables
    ) as server:
        try:
            line = server.stderr.readline()
            assert line.startswith("listening on http://127.0.0.1:"), line
            server.url = line.split()[-1]
            yield server
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(60)
            finally:
                server.kill()


def play(url, *sessions, token=None):
    """Each session is a list of calls, as `["reset", {...}]`. Gives what OpenEnv's client got for each."""
    plan = json.dumps({"url": url, "token": token, "sessions": sessions})
    return json.loads(run_with("openenv", "-P", Path(__file__).with_name("openenv_client.py"), input=plan))
