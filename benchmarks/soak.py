"""Plays and replays thousands of episodes of every suite and network in one process, on busy cores.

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
from itertools import chain, cycle, islice, product
from pathlib import Path
from typing import NamedTuple

from machine import descendants, field, hardware, malloc_in_use

from arena.audit.replay import replay
from arena.errors import InputError
from arena.generation.draw import Draw, fresh_seed
from arena.parallel import as_completed, in_order
from arena.runner import agent_specs
from arena.runner.play import Match, play
from arena.runner.recorder import Recorder
from arena.runner.settings import AgentSpec
from arena.settings import DrawSettings, EpisodeSettings
from arena.store.collection import Collection
from arena.store.reader import StoredAgent
from arena.suites import SUITES
from arena.task import Task
from arena.topologies.designs.base import DESIGNS

AGENTS = ("oracle", "expert", "blunt", "random", "noop")
# In every round: the tasks of each suite, and how often each agent plays each.
MIX = {
    "static": (15, 4),
    "netarena": (9, 3),
    **dict.fromkeys(("change", "diagnose", "tickets", "check", "persist"), (1, 2)),
}
COSTLY_IN_A_ROUND = 3  # tasks, each played once. That makes 500 episodes.
LAB = Path(__file__).parents[1] / "examples/campus"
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


def costly() -> list[DrawSettings]:
    """All other suites and networks, which take turns. Only `production` is played on the two large ones."""
    found = {
        "wan": DrawSettings(suite="production", network="wan"),
        "lab": DrawSettings(topology=LAB),
        "hard": DrawSettings(suite="hard", size="small"),
        "fabric": DrawSettings(suite="production", network="fabric"),
    }
    small = [name for name, design in DESIGNS.items() if design.is_offered and not design.has_history]
    for network, (name, suite) in product(small, SUITES.items()):
        with suppress(InputError):  # the job cannot run there
            if (own := suite.on(network).name) not in MIX:
                found.setdefault(own, DrawSettings(suite=name, network=network, size="small"))
    return list(found.values())


def one_round(seed: str, place: Path, workers: int, extra: list[DrawSettings]) -> Counter[str]:
    def draw(number: int) -> Task:
        return Draw(f"{seed}/{number}", 1, wanted[number][0]).task(0)[0]

    # The slowest first, so that no round ends on them alone.
    wanted = [(settings, 1) for settings in extra]
    for suite, (count, repeats) in reversed(MIX.items()):
        wanted += [(DrawSettings(suite=suite, size="small"), repeats)] * count
    tasks = in_order(draw, range(len(wanted)), workers, lambda: None)
    print(f"  with {', '.join(task.suite for task in tasks[: len(extra)])}", flush=True)
    agents = agent_specs.load_agents([AgentSpec(spec=name) for name in AGENTS], 300)
    matches = [
        Match(task, agent, repeat)
        for task, (_, repeats) in zip(tasks, wanted, strict=True)
        for agent, repeat in product(agents, range(repeats))
    ]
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
    kinds = costly()
    turns = chain(kinds, cycle(each for each in kinds if each.suite != "production"))
    for number in range(options.rounds):
        extra = list(islice(turns, COSTLY_IN_A_ROUND))
        counts += one_round(f"{options.seed}/{number}", place / str(number), workers, extra)
        history.append(held())
        print(f"{(time.monotonic() - began) / 60:5.1f} min  {dict(counts)}  {history[-1]}", flush=True)
        # If memory grows while these do not, it is free room that the allocators keep.
        print(f"  in use: {malloc_in_use():.1f} MB of malloc, {sys.getallocatedblocks()} blocks of Python")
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
