"""Records what the installed arena promises, for the tests in tests/promises to hold later versions to.

Run it at a release, from the checkout's root: .venv/bin/python scripts/pin-release.py NAME
"""

import json
import shutil
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import release
from release import command_output

import arena

folder = release.RELEASES / sys.argv[1]
suites = [row["name"] for row in json.loads(command_output("list", "suites", "--json"))]


def write(path, value):
    path.write_text(json.dumps(value, indent=0) + "\n")


shutil.copytree("examples", folder / "examples", ignore=shutil.ignore_patterns("__pycache__"))
write(folder / "surface.json", {part: sorted(set(names())) for part, names in release.SURFACE.items()})
for suite in suites:
    run = folder / "stored" / suite
    options = ["--suite", suite, "--size", "small", "--seed", "released", "--tasks", 1, "--max-steps", 8]
    command_output("run", *options, "--agent", "oracle", "--agent", "blunt", "--out", run)
    for path in run.iterdir():
        if path.suffix not in (".json", ".jsonl"):
            path.unlink()
    (run / "summary.json").write_text(json.dumps(json.loads((run / "summary.json").read_text())) + "\n")
    command_output("export", run, "--format", "csv", "--out", run / "episodes.csv")
    with arena.Episode(*arena.load_tasks(run / "tasks.jsonl")) as episode:
        (run / "brief.txt").write_text(episode.observation.brief + "\n")
ids = {
    "first draws" if not gated else "gated": {
        suite: {seed: release.task_ids(suite, seed, gated) for seed in release.SEEDS} for suite in suites
    }
    for gated in (False, True)
}
write(folder / "task-ids.json", {"revision": json.loads((run / "run.json").read_text())["revision"], **ids})
