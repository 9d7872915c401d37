"""Runs `arena` as a user does, in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

ARENA = [sys.executable, "-P", "-m", "arena"]
# For a test that needs a new interpreter, and not the seconds that seven more plots take.
ONE_PLOT = [sys.executable, "-P", str(Path(__file__).with_name("warm.py"))]


def arena(*arguments, start=ARENA, **options):
    return subprocess.run([*start, *map(str, arguments)], capture_output=True, text=True, **options)


def records(folder):
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
