"""The commit that this code is. setup.py runs this file too, so it imports nothing of the arena's."""

import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

STAMP = "commit.txt"  # beside this file, in a wheel


@cache
def commit() -> str | None:
    """It ends in `-dirty` if tracked files have been changed since. None if it is not known."""
    with suppress(OSError):
        return Path(__file__).with_name(STAMP).read_text().strip()
    root = Path(__file__).resolve().parents[2]
    if not (root / ".git").exists():  # or git would answer for a repository that holds the installation
        return None
    with suppress(OSError, subprocess.CalledProcessError):
        asked = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
        said = subprocess.run(asked, cwd=root, capture_output=True, check=True).stdout
        if found := re.search(rb"^# branch.oid ([0-9a-f]+)$", said, re.MULTILINE):
            return found[1].decode() + "-dirty" * any(not line.startswith(b"#") for line in said.splitlines())
    return None
