"""Runs `arena` as a user does, in a process of its own."""

import json
import subprocess
import sys

ARENA = [sys.executable, "-P", "-m", "arena"]


def arena(*arguments, **options):
    return subprocess.run([*ARENA, *map(str, arguments)], capture_output=True, text=True, **options)


def records(folder):
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
