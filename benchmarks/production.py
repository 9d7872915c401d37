"""What a `production` task costs here, as a multiple of a `routing` task under an earlier release.

Give it the Python of an installed release: benchmarks/production.py OTHER/.venv/bin/python [TASKS]
The two take turns, one task at a time.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
from statistics import mean
from time import perf_counter

from machine import descendants, hardware, megabytes, verdict

from arena import Episode
from arena.generation.draw import Draw
from arena.settings import DrawSettings

TASKS, OF_THE_RELEASE = 10, 3  # of its tasks for each of ours
TARGETS = {"drawn and gated": 15, "started": 4}
MEGABYTES = 2000

# For the release, whose modules have other names. A seed for each task, since it draws from the first.
RELEASE = """
import json, sys, time
from arena import Episode, generate
from arena.errors import TaskError
for seed in sys.stdin:
    began = time.perf_counter()
    (task,) = generate(seed.strip(), suite="routing")
    drawn = time.perf_counter()
    try:
        with Episode(task):
            print(json.dumps([drawn - began, time.perf_counter() - drawn]), flush=True)
    except TaskError as error:  # its daemons do not always settle as they did in the gates
        print(json.dumps(str(error)), flush=True)
"""


def watch_memory(pid: int, peaks: list[float], stop: threading.Event) -> None:
    while not stop.wait(5):
        peaks.append(megabytes([os.getpid(), *set(descendants(os.getpid())) - {pid, *descendants(pid)}]))


def ours(draw: Draw, index: int) -> list[float]:
    began = perf_counter()
    task, rejected = draw.task(index)
    drawn = perf_counter()
    with Episode(task):
        seconds = [drawn - began, perf_counter() - drawn]
    about = f"{len(task.network.of_kind('router'))} routers, {len(task.stage.faults)} faults"
    took = f"drawn in {seconds[0]:.0f} s, started in {seconds[1]:.1f} s"
    print(f"  {task.suite}: {about}, {rejected.total()} rejected; {took}", flush=True)
    return seconds


def report(python: str, count: int) -> None:
    seed = os.environ.get("ARENA_SEED") or secrets.token_hex(8)
    draw, before, now, peaks = Draw(seed, count, DrawSettings(suite="production")), [], [], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": "/"}
    print(f"{hardware()}\nARENA_SEED={seed}")
    with subprocess.Popen([python, "-c", RELEASE], **pipes) as release:
        stop = threading.Event()
        threading.Thread(target=watch_memory, args=(release.pid, peaks, stop), daemon=True).start()
        for index in range(count):
            for turn in range(OF_THE_RELEASE):
                print(f"{seed}/{index}/{turn}", file=release.stdin, flush=True)
                answer = json.loads(release.stdout.readline())
                if isinstance(answer, str):
                    print(f"  left out, in the release: {answer}", flush=True)
                else:
                    before.append(answer)
            now.append(ours(draw, index))
        stop.set()
    for column, (name, target) in enumerate(TARGETS.items()):
        old, new = (mean(row[column] for row in rows) for rows in (before, now))
        result = f"target {target}: {verdict(new / old <= target)}"
        print(f"{name}: {old:.1f} s then, {new:.1f} s now; {new / old:.1f} times; {result}")
    print(f"memory, sampled every 5 s: at most {max(peaks):.0f} MB; {verdict(max(peaks) <= MEGABYTES)}")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    report(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else TASKS)
