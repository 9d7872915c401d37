"""How long a trainer waits in `reset`, against an earlier release on the same machine in the same run.

Give it the Python of a release with the gym extra: benchmarks/reset_wait.py OTHER/.venv/bin/python [SUITE...]
Each side runs the same program: `NetfaultArena-v0` with fresh tasks and default options, and a policy that
sleeps 0.5 s before each action. ARENA_EPISODES (20) and ARENA_STEPS (10, with the finish) size the run.
"""

import json
import os
import secrets
import subprocess
import sys
import warnings
from statistics import mean, median
from time import perf_counter, sleep

import gymnasium
from machine import hardware, verdict

SUITES, THINKING, TARGET = ("static", "routing"), 0.5, 0.1
EPISODES, STEPS = int(os.environ.get("ARENA_EPISODES", "20")), int(os.environ.get("ARENA_STEPS", "10"))
LOOKS = ("ip route", "iptables -S", "ip -br link", "nft list ruleset", "ip -br address")


def actions(machine: str) -> list[dict[str, str]]:
    """Looks, of which every fifth gives way to a route that nothing uses, and then the finish."""
    commands = (
        f"ip route add blackhole 203.0.113.{step}" if step % 5 == 3 else LOOKS[step % 5]
        for step in range(STEPS - 1)
    )
    steps = [{"machine": machine, "command": text} for text in commands]
    return [*steps, {"claim": "unresolved"}]


def train(suite: str, seed: int) -> dict[str, list[float]]:
    """For each episode, the seconds in its reset and in all its steps."""
    warnings.simplefilter("ignore", DeprecationWarning)  # Gymnasium's, for any version but the latest
    resets, steps = [], []
    with gymnasium.make("arena.gym:NetfaultArena-v0", suite=suite) as env:
        for episode in range(EPISODES):
            began = perf_counter()
            _, info = env.reset(seed=None if episode else seed)
            resets.append(perf_counter() - began)
            steps.append(0.0)
            for action in actions(info["observation"].violations[0].src):
                sleep(THINKING)
                began = perf_counter()
                info = env.step(json.dumps(action))[4]
                steps[-1] += perf_counter() - began
            assert info["record"].ending == "finished"
    return {"resets": resets, "steps": steps}


def compare(release: str, suite: str, seed: int) -> None:
    """One side after the other, or work done ahead would fall into the other's time."""
    old, new = (
        json.loads(subprocess.check_output([python, __file__, "--train", suite, str(seed)], cwd="/"))
        for python in (release, sys.executable)
    )
    print(suite)
    for what, measure, has_target in (
        ("mean wait, without the first reset", lambda side: mean(side["resets"][1:]), True),
        ("mean wait, with the first reset", lambda side: mean(side["resets"]), True),
        ("the first reset", lambda side: side["resets"][0], False),
        ("median of the later ones", lambda side: median(side["resets"][1:]), False),
        ("longest of the later ones", lambda side: max(side["resets"][1:]), False),
        ("an episode's steps, without the policy", lambda side: mean(side["steps"]), False),
    ):
        before, now = measure(old), measure(new)
        result = f"; target {TARGET}: {verdict(now / before <= TARGET)}" * has_target
        print(f"  {what}: {before:.3f} s then, {now:.3f} s now; ratio {now / before:.3f}{result}", flush=True)


def report(release: str, suites: list[str]) -> None:
    seed = int(os.environ.get("ARENA_SEED") or secrets.randbits(32))
    print(
        f"{hardware()}\nARENA_SEED={seed}; {EPISODES} episodes of {STEPS} actions, {THINKING} s before each"
    )
    for suite in suites:
        compare(release, suite, seed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        print(json.dumps(train(sys.argv[2], int(sys.argv[3]))))
    elif len(sys.argv) < 2 or not {*SUITES} >= {*sys.argv[2:]} or EPISODES < 2 or STEPS < 1:
        sys.exit(__doc__)
    else:
        report(sys.argv[1], sys.argv[2:] or [*SUITES])
