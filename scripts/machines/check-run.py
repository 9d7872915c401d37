"""Fails unless a run has its plot, and `oracle` solved every task and `noop` none. Usage: FOLDER"""

import json
import sys
from pathlib import Path

folder = Path(sys.argv[1])
if not (folder / "safety_vs_latency.png").is_file():
    sys.exit(f"try-machine: {folder} has no plot; see the output above")
episodes = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
outcomes = {(episode["agent"], episode["outcome"]) for episode in episodes}
if outcomes != {("oracle", "success"), ("noop", "failure")}:
    sys.exit(f"try-machine: the outcomes were {sorted(outcomes)}; see {folder / 'report.html'}")
