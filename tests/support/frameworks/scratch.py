"""Virtual environments for the extras that `--dev` leaves out. They are kept for the next time."""

import os
import subprocess
from functools import cache
from pathlib import Path

from places import ROOT

QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "GRADIO_ANALYTICS_ENABLED": "False", "DO_NOT_TRACK": "1"}
QUIET["OMP_WAIT_POLICY"] = "PASSIVE"  # on a busy machine, PyTorch's threads would spin while they wait


@cache
def python_with(extra):
    venv = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "netfault-arena/extras", extra)
    setup = [ROOT / "scripts/setup", "--extra", extra]
    subprocess.run(setup, env=os.environ | {"ARENA_VENV": str(venv)}, check=True)
    return venv / "bin/python"


def run_with(extra, *arguments, **options):
    """What that environment's Python prints."""
    words = [python_with(extra), *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | QUIET, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
