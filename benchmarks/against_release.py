"""How long episodes take here, against an earlier release on the same machine at the same time.

Give it the Python of an installed release: python benchmarks/against_release.py OTHER/.venv/bin/python
Each side draws its own tasks, and the two take turns at playing them.
"""

import json
import subprocess
import sys
from statistics import median
from time import perf_counter

from machine import hardware, verdict
from steps import ten_steps

from arena import Episode, generate

TASKS, ROUNDS = 24, 3
WAYS = {"ten steps": ten_steps, "the reference alone": lambda task: task.stage.reference}
TARGETS = {"static": 2.0, "netarena": 1.05}  # "no slower", within what two runs of one program differ by


def serve() -> None:
    """Answers each line, a suite and a way to play, with the seconds of one episode."""
    tasks = {suite: generate("against", TASKS, suite=suite) for suite in TARGETS}
    print("ready", flush=True)
    for suite, way, number in map(json.loads, sys.stdin):
        task, began = tasks[suite][number], perf_counter()
        with Episode(task) as episode:
            for command in WAYS[way](task):
                episode.step(command)
        print(perf_counter() - began, flush=True)


def ask(side: subprocess.Popen, *question: object) -> float:
    print(json.dumps(question), file=side.stdin, flush=True)
    return float(side.stdout.readline())


def report(release: str) -> None:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": "/"}
    with (
        subprocess.Popen([release, __file__, "--serve"], **pipes) as old,
        subprocess.Popen([sys.executable, __file__, "--serve"], **pipes) as new,
    ):
        assert [side.stdout.readline() for side in (old, new)] == ["ready\n"] * 2
        print(f"{hardware()}\nmeans over {TASKS} tasks, and medians of {ROUNDS} rounds")
        for suite, target in TARGETS.items():
            for way in WAYS:
                rounds = []
                for _ in range(ROUNDS):
                    pairs = [[ask(side, suite, way, n) for side in (old, new)] for n in range(TASKS)]
                    rounds.append([sum(column) / TASKS for column in zip(*pairs, strict=True)])
                before, now = map(median, zip(*rounds, strict=True))
                ratios = sorted(after / earlier for earlier, after in rounds)
                ratio = f"{median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
                result = f"target {target:g}: {verdict(median(ratios) <= target)}"
                print(f"  {suite}, {way}: {before:.3f} s then, {now:.3f} s now; {ratio}; {result}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    serve() if sys.argv[1] == "--serve" else report(sys.argv[1])
