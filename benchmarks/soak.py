"""Plays and replays thousands of episodes of every suite in one process, with more workers than cores.

It fails on an invalid episode, a verdict that differs on replay, or growth in what the process holds.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from machine import descendants, field, hardware

from arena.audit.replay import replay
from arena.generation.draw import Draw, fresh_seed
from arena.parallel import as_completed
from arena.runner import agent_specs
from arena.runner.play import Match, play
from arena.runner.recorder import Recorder
from arena.runner.settings import AgentSpec
from arena.settings import DrawSettings, EpisodeSettings
from arena.store.collection import Collection
from arena.store.reader import StoredAgent

AGENTS = ("oracle", "expert", "blunt", "random", "noop")
# The tasks of each suite in a round, and how often each agent plays each: 500 episodes.
MIX = {
    "static": (16, 4),
    "netarena": (4, 3),
    "change": (3, 2),
    "diagnose": (3, 2),
    "tickets": (2, 2),
    **dict.fromkeys(("check", "persist"), (1, 1)),
    **dict.fromkeys(("chain", "services", "sdn", "routing"), (1, 1)),
    "hard": (2, 1),
}
SETTINGS = EpisodeSettings(max_steps=10)
SLACK_MEGABYTES = 10  # for the allocator, which keeps what the largest round needed


class Held(NamedTuple):
    megabytes: float
    descriptors: int
    processes: int
    namespaces: int


def held() -> Held:
    """By this process and its descendants, while no episode is open."""
    gc.collect()
    time.sleep(2)
    pids, links = [os.getpid(), *descendants(os.getpid())], {"fd": [], "ns": []}
    for pid, (name, found) in ((pid, each) for pid in pids for each in links.items()):
        for entry in Path(f"/proc/{pid}/{name}").iterdir():
            with suppress(OSError):
                found.append(str(entry.readlink()))
    spaces = {
        *links["ns"],
        *(link for link in links["fd"] if link.startswith(("net:", "mnt:", "user:", "pid:"))),
    }
    memory = sum(field(f"/proc/{pid}/status", "RssAnon") for pid in pids)
    return Held(round(memory, 1), len(links["fd"]), len(pids), len(spaces))


def one_round(seed: str, place: Path, workers: int) -> Counter[str]:
    def draw(job: tuple[str, int]):
        return Draw(f"{seed}/{job[0]}", 1, DrawSettings(suite=job[0], size="small")).task(job[1])[0]

    # The slowest first, so that no round ends on them alone.
    jobs = [(suite, index) for suite, (count, _) in reversed(MIX.items()) for index in range(count)]
    tasks = [task for _, task in sorted(as_completed(draw, jobs, workers), key=lambda each: each[0])]
    agents = agent_specs.load_agents([AgentSpec(spec=name) for name in AGENTS], 300)
    matches = [Match(task, agent, n) for task in tasks for agent in agents for n in range(MIX[task.suite][1])]
    counts: Counter[str] = Counter()
    with Recorder(place) as recorder:
        stored = [StoredAgent(name=name, spec=name) for name in AGENTS]
        recorder.begin(stored, SETTINGS, len(tasks), tasks, seed=seed)
        # One attempt each: a run would play an invalid episode again.
        for at, record in as_completed(lambda match: play(match, SETTINGS), matches, workers):
            recorder.write(matches[at].task, [record], matches[at].repeat)
            counts[record.outcome] += 1
            if record.outcome == "invalid":
                print(f"  invalid: {record.agent} on {record.task_id}: {record.error}", flush=True)
    for result in replay(Collection([place]), workers):
        counts[result.status] += 1
        if result.status != "agrees":
            print(f"  {place}: {result}", flush=True)
    return counts


def ticks() -> tuple[int, int]:
    """Of all cores: idle, and in all."""
    values = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return values[3] + values[4], sum(values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10, help="of 500 episodes (default 10, at least 2)")
    parser.add_argument("--seed", default=fresh_seed())
    options, workers = parser.parse_args(), 5 * len(os.sched_getaffinity(0))
    if options.rounds < 2:
        parser.error("growth takes two rounds to show")
    place, began, first = Path(tempfile.mkdtemp(prefix="arena-soak-")), time.monotonic(), ticks()
    print(f"{hardware()}; {workers} workers; seed {options.seed}; runs in {place}", flush=True)
    counts, history = Counter(), []
    for number in range(options.rounds):
        counts += one_round(f"{options.seed}/{number}", place / str(number), workers)
        history.append(held())
        print(f"{(time.monotonic() - began) / 60:5.1f} min  {dict(counts)}  {history[-1]}", flush=True)
    idle, total = (now - before for now, before in zip(ticks(), first, strict=True))
    print(f"the cores were busy for {1 - idle / total:.0%} of the time")
    middle, last = history[(len(history) - 1) // 2], history[-1]  # the first half fills the caches
    problems = [f"{counts[name]} {name}" for name in ("invalid", "differs", "failed") if counts[name]]
    problems += [
        f"{name} grew" for name in Held._fields[1:] if getattr(last, name) > getattr(history[0], name)
    ]
    problems += ["memory grew"] * (last.megabytes > middle.megabytes + SLACK_MEGABYTES)
    print(", ".join(problems) or "no invalid episode, no verdict that differs, and no growth")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
