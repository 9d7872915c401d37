"""Times 32 ten-step episodes against a local model that takes 1 s a reply. One after another: 320 s."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/support"))

from model_stub import Answer, ModelStub, Request, run

EPISODES, STEPS, REPLY_SECONDS, TARGET_SECONDS = 32, 10, 1.0, 20


def respond(request: Request) -> Answer:
    time.sleep(REPLY_SECONDS)
    machine = re.search(r'"machine": "([^"]+)"', request.messages[0]["content"])
    assert machine
    return run(machine[1], "ip route; ip -brief address")


def preflight(request: Request) -> str:
    time.sleep(REPLY_SECONDS)
    return "OK"


def measure() -> dict[str, float]:
    """One `arena run` from a fresh seed. Its phases are told apart by when it writes its files."""
    with ModelStub(respond, preflight) as stub, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        command = [sys.executable, "-P", "-m", "arena", "run", "--agent", stub.spec(), "--out", str(folder)]
        command += ["--tasks", str(EPISODES), "--max-steps", str(STEPS)]
        began = time.time()
        result = subprocess.run(command, capture_output=True, text=True)
        ended = time.time()
        if result.returncode:
            sys.exit(result.stderr)
        drawn, played = ((folder / name).stat().st_mtime for name in ("tasks.jsonl", "episodes.jsonl"))
        records = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    if [step["exit_code"] for record in records for step in record["steps"]] != [0] * EPISODES * STEPS:
        sys.exit("not every step was run")
    return {
        "start, check and gates": drawn - began,
        "episodes": played - drawn,
        "report": ended - played,
        "whole command": ended - began,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = [measure() for _ in range(max(1, parser.parse_args().runs))]
    for phase in runs[0]:
        seconds = [each[phase] for each in runs]
        print(f"{phase:<24}{statistics.median(seconds):5.1f} s  ({min(seconds):.1f} to {max(seconds):.1f})")
    print(f"{'target':<24}{TARGET_SECONDS:5.1f} s")


if __name__ == "__main__":
    main()
