"""Times `arena report` on 10,000 episodes, and then the report in Chromium.

The episodes are copies of a short real run's, with their commands, outputs and evidence. Each copy of a task
has its own id. Each step gets a reply as long as a model's and its own numbers, so that gzip gains little
from the copying.

Run it on a quiet machine, after scripts/setup --dev:  .venv/bin/python benchmarks/report.py
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter
from typing import Any

from playwright.sync_api import sync_playwright

ARENA = [sys.executable, "-P", "-m", "arena"]
SHAPES = {"2,000 tasks × 5 agents": (2000, 5), "10,000 tasks × 1 agent": (10_000, 1)}
SECONDS, MEGABYTES = 60, 1000
WORDS = re.findall(r"[a-z]+", (Path(__file__).parents[1] / "docs/reference/scoring.md").read_text())

Json = dict[str, Any]


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def varied(step: Json, rng: Random) -> Json:
    digits = str.maketrans("0123456789", "".join(rng.sample("0123456789", 10)))
    action = json.dumps({"machine": step["machine"], "command": step["command"]})
    return step | {
        "reply": f"{' '.join(rng.choices(WORDS, k=rng.randint(20, 100)))}\n{action}",
        "output": step["output"].translate(digits),
        "usage": {"input_tokens": rng.randint(2000, 20_000), "output_tokens": 150, "cost": 0.01},
        "agent_seconds": round(rng.lognormvariate(1, 0.5), 4),
    }


def enlarge(real: Path, folder: Path, tasks: int, agents: int) -> int:
    """Returns the number of steps. Agent by agent is the worst order, since no task is still in a cache."""
    rng, originals, steps = Random(0), read_lines(real / "tasks.jsonl"), 0
    records = defaultdict(list)
    for record in read_lines(real / "episodes.jsonl"):
        if record["steps"]:
            records[record["task_id"]].append(record)
    folder.mkdir()
    stored = [{"name": f"model-{number + 1}", "spec": "llm:test/model"} for number in range(agents)]
    header = json.loads((real / "run.json").read_text()) | {"tasks": tasks, "repeats": 1, "agents": stored}
    (folder / "run.json").write_text(json.dumps(header))
    copies = [(f"{rng.getrandbits(48):012x}", originals[number % len(originals)]) for number in range(tasks)]
    with (folder / "tasks.jsonl").open("w") as file:
        file.writelines(json.dumps(task | {"id": name}) + "\n" for name, task in copies)
    with (folder / "episodes.jsonl").open("w") as file:
        for agent in stored:
            for name, task in copies:
                record = rng.choice(records[task["id"]])
                taken = [varied(step, rng) for step in record["steps"]]
                usage = {key: sum(step["usage"][key] for step in taken) for key in taken[0]["usage"]}
                own = {"agent": agent["name"], "task_id": name, "repeat": 0, "steps": taken, "usage": usage}
                file.write(json.dumps(record | own) + "\n")
                steps += len(taken)
    return steps


def build(folder: Path) -> tuple[float, float, float]:
    """Seconds, seconds of processor time, and megabytes at the peak."""
    began = perf_counter()
    process = subprocess.Popen([*ARENA, "report", folder], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("arena report failed")
    return perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6


def browse(report: Path, chromium: str) -> dict[str, float]:
    """Each time runs from the action to the frame that shows its result."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()

        def timed(act: Callable[[], object], done: str) -> float:
            began = perf_counter()
            act()
            page.wait_for_function(f"() => {done}")
            page.evaluate("() => new Promise(requestAnimationFrame)")
            return perf_counter() - began

        def narrowed(act: Callable[[], object]) -> float:
            page.click("#clear")
            return timed(act, "!document.getElementById('count').textContent.startsWith('10,000')")

        def opened(number: int) -> float:
            shown = f"document.getElementById('title').textContent.startsWith('Episode {number}:')"
            return timed(lambda: page.evaluate(f"() => location.hash = 'episode-{number}'"), shown)

        return {
            "load": timed(lambda: page.goto(report.as_uri()), "document.querySelector('#list tbody tr')"),
            "filter": narrowed(lambda: page.select_option("[name=reason]", "harm")),
            "first search": narrowed(lambda: page.fill("[name=text]", "ip link set")),
            "later search": narrowed(lambda: page.fill("[name=text]", "sysctl")),
            "open": median(opened(number) for number in range(1000, 10_001, 1000)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", nargs="?", type=Path, help="the real run to copy (default: play one)")
    real = parser.parse_args().run
    chromium = shutil.which("chromium") or sys.exit("found no chromium on PATH")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        if real is None:
            real = Path(scratch, "real")
            subprocess.run([*ARENA, "run", "--tasks=12", "--seed=3", "--out", real], check=True)
        for number, (shape, (tasks, agents)) in enumerate(SHAPES.items()):
            folder = Path(scratch, str(number))
            steps = enlarge(real, folder, tasks, agents)
            stored = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            seconds, processor, megabytes = build(folder)
            size = (folder / "report.html").stat().st_size / 1e6
            times = browse(folder / "report.html", chromium)
            print(f"{shape}: {steps:,} steps, {stored:.0f} MB on disk")
            print(f"  built in {seconds:.1f} s ({processor:.1f} s of processor time) and {megabytes:.0f} MB")
            print(f"  report.html has {size:.1f} MB")
            print("  " + ", ".join(f"{what} {taken:.2f} s" for what, taken in times.items()), flush=True)
            missed |= seconds > SECONDS or megabytes > MEGABYTES
            shutil.rmtree(folder)
    if missed:
        sys.exit(f"over the target of {SECONDS} s and {MEGABYTES} MB")


if __name__ == "__main__":
    main()
