"""How long episodes take here, against an earlier release on the same machine at the same time.

Give it the Python of an installed release: benchmarks/against_release.py OTHER/.venv/bin/python [SET...]
The sets are static, netarena, routing and bgp. Each side draws its own tasks, and the two take turns.
"""

import json
import os
import secrets
import subprocess
import sys
from itertools import count, islice
from statistics import median
from time import perf_counter

from machine import descendants, hardware, megabytes, verdict
from steps import ten_steps, ten_steps_on_routers

from arena import Episode, generate
from arena.task import Task

TASKS, RINGS, ROUNDS = 24, 3, 3
WAYS = {
    "ten steps": ten_steps,
    "the reference alone": lambda task: task.stage.reference,
    "ten steps in vtysh": ten_steps_on_routers,
}
# The most that each may take, as a share of the release's time. 1.05 is "no slower", within noise.
TARGETS = {
    "static": {"ten steps": 2.0, "the reference alone": 2.0},
    "netarena": {"ten steps": 1.05, "the reference alone": 1.05},
    "routing": {"the reference alone": 1 / 2},
    "bgp": {"ten steps in vtysh": 1 / 3},
}


def routers(task: Task) -> int:
    return len(task.network.of_kind("router"))


def draw(name: str, seed: str) -> list[Task]:
    if name != "bgp":
        return generate(seed, TASKS, suite=name)
    options = {"suite": "routing", "topology": "ring", "kinds": ["bgp_wrong_remote_as"]}
    rings = (generate(f"{seed}/{number}", **options)[0] for number in count())
    return list(islice((task for task in rings if routers(task) == 5), RINGS))


def play(task: Task, way: str) -> tuple[float, float]:
    """Its seconds, and the megabytes that its lab and daemons hold before it ends."""
    began = perf_counter()
    with Episode(task) as episode:
        for command in WAYS[way](task):
            episode.step(command)
        paused = perf_counter()
        memory = megabytes(descendants(os.getpid())) if task.network.adjacencies else 0
        began += perf_counter() - paused
    seconds = perf_counter() - began
    assert episode.record.outcome == "success" or way == "ten steps"
    return seconds, memory


def serve() -> None:
    for request, first, second in map(json.loads, sys.stdin):
        if request == "draw":
            began = perf_counter()
            tasks = draw(first, second)
            print(json.dumps([perf_counter() - began, [routers(task) for task in tasks]]), flush=True)
        else:
            print(json.dumps(play(tasks[first], second)), flush=True)


def ask(side: subprocess.Popen, *question: object) -> list:
    print(json.dumps(question), file=side.stdin, flush=True)
    return json.loads(side.stdout.readline())


def compare(sides: list[subprocess.Popen], name: str, seed: str) -> None:
    (before, old), (now, new) = (ask(side, "draw", name, seed) for side in sides)
    print(f"{name}: {len(new)} tasks with {sum(old)} routers then and {sum(new)} now")
    print(f"  drawing and gates: {before:.1f} s then, {now:.1f} s now")
    for way, target in TARGETS[name].items():
        seconds, memory = [], []
        for _ in range(ROUNDS):
            pairs = [[ask(side, "play", n, way) for side in sides] for n in range(len(new))]
            seconds.append([sum(pair[side][0] for pair in pairs) / len(new) for side in (0, 1)])
            memory.append([sum(pair[side][1] for pair in pairs) / sum((old, new)[side]) for side in (0, 1)])
        before, now = map(median, zip(*seconds, strict=True))
        ratios = sorted(after / earlier for earlier, after in seconds)
        ratio = f"{median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        result = f"target {target:.3g}: {verdict(median(ratios) <= target)}"
        print(f"  {way}: {before:.3f} s then, {now:.3f} s now; {ratio}; {result}")
        before, now = map(median, zip(*memory, strict=True))
        if before:
            print(
                f"  memory for each router: {before:.1f} MB then, {now:.1f} MB now; {verdict(now <= before)}"
            )


def report(release: str, names: list[str]) -> None:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": "/"}
    seed = os.environ.get("ARENA_SEED") or secrets.token_hex(8)
    with (
        subprocess.Popen([release, __file__, "--serve"], **pipes) as old,
        subprocess.Popen([sys.executable, __file__, "--serve"], **pipes) as new,
    ):
        print(f"{hardware()}\nARENA_SEED={seed}; means over the tasks, and medians of {ROUNDS} rounds")
        for name in names:
            compare([old, new], name, seed)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not TARGETS.keys() >= {*sys.argv[2:]}:
        sys.exit(__doc__)
    serve() if sys.argv[1] == "--serve" else report(sys.argv[1], sys.argv[2:] or [*TARGETS])
