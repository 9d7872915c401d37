"""Compiles `preload.c` for this machine. The client does, once, and hands the result to each lab."""

import signal
import subprocess
import tempfile
import threading
from functools import cache
from importlib.resources import files
from pathlib import Path

from arena.errors import ArenaError
from arena.lab.sandbox.rootfs import ENVIRONMENT

# As a jail sees them.
LIBRARY = "/usr/local/lib/clock/preload.so"
SETTING = "/usr/local/lib/clock/setting"
WAKE = signal.SIGURG  # which a process ignores unless it asks for it

_lock = threading.Lock()


@cache
def _compile() -> bytes:
    source = (files("arena.lab.clock") / "preload.c").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        made = subprocess.run(
            # Not through Python's PATH, where conda's compiler would link to conda's libraries.
            [
                "env",
                "cc",
                "-shared",
                "-fPIC",
                "-O1",
                f'-DSETTING="{SETTING}"',
                f"-DWAKE={WAKE:d}",
                "-xc",
                "-",
            ],
            input=source,
            capture_output=True,
            cwd=folder,
            env={"PATH": ENVIRONMENT["PATH"], "TMPDIR": folder},
            check=False,
        )
        if made.returncode:
            why = " ".join(made.stderr.decode(errors="replace").split())
            raise ArenaError(f"cannot compile the routers' clock ({why:.200}); run `arena doctor`")
        return Path(folder, "a.out").read_bytes()


def compiled() -> bytes:
    with _lock:
        return _compile()
