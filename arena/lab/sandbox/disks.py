"""What a node keeps through a restart, as an archive that another lab can take."""

import shutil
import subprocess
from pathlib import Path

from arena.errors import ArenaError
from arena.lab.sandbox.rootfs import ENVIRONMENT

_KEPT = ("etc", "root", "var")


def pack(home: Path) -> bytes:
    """tar follows no link, and stores a hole as a hole. A file that it cannot name is left out."""
    done = subprocess.run(["tar", "-cS", *_KEPT], cwd=home, env=ENVIRONMENT, capture_output=True)
    if not done.stdout:
        raise ArenaError(f"cannot copy a node's files: {done.stderr.decode(errors='replace'):.200}")
    return done.stdout


def unpack(home: Path, archive: bytes) -> None:
    """Into a home in which no command has run."""
    for name in _KEPT:
        shutil.rmtree(home / name)
    subprocess.run(["tar", "-xp"], cwd=home, env=ENVIRONMENT, input=archive, capture_output=True)
    for name in _KEPT:
        (home / name).mkdir(exist_ok=True)
