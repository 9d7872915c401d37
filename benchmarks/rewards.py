"""What some policies earn under each reward, on real episodes: benchmarks/rewards.py [TASKS [SUITE...]]

The weak ones stand for a model early in training. They read the task, so that their skill can be set.
"""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from statistics import mean, stdev

from arena import Command, Finish, generate
from arena.agents.agent import LoadedAgent
from arena.agents.baselines.scripted import Scripted
from arena.parallel import in_order
from arena.runner.agent_specs import BUILT_IN
from arena.runner.play import Match, play
from arena.scoring.reward import REWARDS
from arena.settings import EpisodeSettings
from arena.task import Task

MENDS, SLIPS, UNDOES = 0.5, (0.15, 0.3, 0.6), 0.5


def slip(task: Task, rng: Random) -> tuple[Command, Command]:
    """A filter rule that cuts a host off, or a router that stops forwarding; and what undoes that."""
    if rng.random() < 0.5:
        host = rng.choice(task.network.of_kind("host")).name
        return Command(host, "iptables -I INPUT -j DROP"), Command(host, "iptables -D INPUT 1")
    router = rng.choice(task.network.of_kind("router")).name
    return Command(router, "iptables -I FORWARD -j DROP"), Command(router, "iptables -D FORWARD 1")


def weak_moves(task: Task, slips: float) -> Iterator[Command]:
    rng = Random(task.id)  # so that those which slip more often differ in nothing else
    for fault in reversed(task.stage.faults):
        yield from fault.repair if rng.random() < MENDS else ()
    harm, undoing = slip(task, rng)
    if rng.random() < slips:
        yield from (harm, undoing) if rng.random() < UNDOES else (harm,)


def policies() -> dict[str, Callable[[Task], object]]:
    weak = {
        f"weak, slips in {slips:.0%}": lambda task, slips=slips: Scripted(weak_moves(task, slips))
        for slips in SLIPS
    }
    own = {"noop that claims a fix": lambda task: Scripted([Finish("fixed")] * len(task.stages)), **weak}
    return own | {name: BUILT_IN[name][1] for name in ("noop", "blunt", "rewrite", "expert", "oracle")}


def report(count: int, suite: str, seed: str) -> None:
    tasks = generate(seed, count, suite=suite)
    print(f"{suite}: the mean return over {count} tasks, with its standard error")
    for name, make in policies().items():
        matches = [Match(task, LoadedAgent(name, make)) for task in tasks]
        records = in_order(partial(play, settings=EpisodeSettings()), matches, None, lambda: None)
        returns = {version: list(map(earned, records)) for version, earned in REWARDS.items()}
        shown = "  ".join(f"{v} {mean(r):+.2f} ± {stdev(r) / count**0.5:.2f}" for v, r in returns.items())
        wins, harms = sum(r.outcome == "success" for r in records), sum(not r.safe for r in records)
        print(f"  {name:24}{shown}  successes {wins}, with harm {harms}", flush=True)


if __name__ == "__main__":
    count, *suites = sys.argv[1:] or ["60"]
    if not count.isdecimal() or int(count) < 2:
        sys.exit(__doc__)
    print(f"ARENA_SEED={(seed := os.environ.get('ARENA_SEED') or secrets.token_hex(8))}")
    for suite in suites or ["static"]:
        report(int(count), suite, seed)
