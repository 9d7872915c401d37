"""Tries to find the faulty machine from metadata alone: `python benchmarks/metadata.py [SUITE ...]`.

It plays an episode of each fresh task, and runs `metadata_reader.py` as a step on every machine, in a random
order. Each feature then makes three guesses: the machine with the largest value, the one with the smallest,
and the odd one out. A tie shares the guess.

Routers are faulty more often than hosts, so a guess is made among the machines of one kind that have the
feature, wherever some are faulty and some are not. Chance is the share of the faulty ones there. Some of a
kind are faulty more often too, such as a router that many paths cross. So the same guess is made on the same
network without its faults, and scored as if it had them. A tell beats both, by more than luck would give any
of the guesses in one run of twenty. The exit code is then 1. `--rules 1` plays the same tasks without
levelling, and shows that tells are found.

These are left out, since they are the fault itself or what it does to traffic:
- what the files, routes, rules and sysctls say, and how many or how large they are;
- the counters of packets and drops, the neighbours and the connections, which show where traffic stops;
- `carrier_changes` of an interface that has no carrier now;
- what the daemons log and keep about their neighbours.
"""

import argparse
import json
import math
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from statistics import NormalDist, median_high, median_low
from typing import NamedTuple

from machine import hardware, verdict

from arena import Command, Episode, generate
from arena.evidence import Evidence
from arena.generation.draw import fresh_seed
from arena.parallel import in_order
from arena.scoring.statistics.estimates import rate_interval
from arena.settings import EpisodeSettings
from arena.task import Task

READER = f"/usr/bin/python3 -S -c {shlex.quote(Path(__file__).with_name('metadata_reader.py').read_text())}"
GUESSES: dict[str, Callable[[float, list[float]], float]] = {
    "largest": lambda value, among: value,
    "smallest": lambda value, among: -value,
    "odd one out": lambda value, among: abs(2 * value - median_low(among) - median_high(among)),
}
Readings = dict[str, dict[str, float | None]]  # by the machine, and then the feature


class Try(NamedTuple):
    """One guess among the machines of one kind."""

    task: str
    hit: float
    chance: float
    variance: float  # of the hit, if the faults were put among them by chance
    control: float  # the hit on the healthy network


class Score(NamedTuple):
    name: str
    tries: list[Try]

    def rate(self, part: str) -> float:
        return sum(getattr(each, part) for each in self.tries) / len(self.tries)

    @property
    def z(self) -> float:
        """In standard errors: the lesser of its leads over chance and over the control."""
        variance, leads = sum(each.variance for each in self.tries), [e.hit - e.control for e in self.tries]
        if not variance or not any(leads):
            return 0.0
        over_chance = sum(each.hit - each.chance for each in self.tries) / math.sqrt(variance)
        return min(over_chance, sum(leads) / math.hypot(*leads))

    def __str__(self) -> str:
        by_task = defaultdict(list)
        for each in self.tries:
            by_task[each.task].append(each.hit)
        low, high = rate_interval(list(by_task.values()))
        rates = f"{self.rate('hit'):>5.0%} ({low:>3.0%} to {high:>4.0%}){self.rate('chance'):>8.0%}"
        return f"{self.name:<58}{len(self.tries):>6}{rates}{self.rate('control'):>9.0%}{self.z:>6.1f}"


def read(task: Task) -> Readings:
    names, found = [node.name for node in task.network.nodes], {}
    with Episode(task, settings=EpisodeSettings(max_steps=0)) as episode:
        for name in Random().sample(names, len(names)):
            seen = episode.step(Command(name, READER))
            assert seen.exit_code == 0, seen.output or seen.error
            found[name] = json.loads(seen.output)
    return found


def without_faults(task: Task) -> Task:
    assert task.stage.proof
    start = Evidence(dead=task.stage.planned_down(task.network))
    none = {"faults": (), "boots_from": {}, "proof": task.stage.proof.model_copy(update={"start": start})}
    return task.model_copy(update={"stages": (task.stage.model_copy(update=none),)})


def guessed(readings: Readings, feature: str, guess: str, names: list[str]) -> list[str]:
    values = {name: value for name in names if (value := readings[name][feature]) is not None}
    marks = {name: GUESSES[guess](value, list(values.values())) for name, value in values.items()}
    return [name for name, mark in marks.items() if mark == max(marks.values())] or names


def tries(task: Task, broken: Readings, healthy: Readings) -> Iterator[tuple[str, Try]]:
    faulty = {name for fault in task.stage.faults for name in task.stage.machines_of(fault)}
    for kind in {node.kind for node in task.network.nodes}:
        for feature in next(iter(broken.values())):
            names = [
                node.name for node in task.network.of_kind(kind) if broken[node.name][feature] is not None
            ]
            if not 0 < (chance := len(faulty.intersection(names)) / max(len(names), 1)) < 1:
                continue
            for guess in GUESSES:
                chosen, controls = (guessed(each, feature, guess, names) for each in (broken, healthy))
                hit, control = (len(faulty.intersection(each)) / len(each) for each in (chosen, controls))
                variance = chance * (1 - chance) / len(chosen) * (len(names) - len(chosen)) / (len(names) - 1)
                yield f"{feature}: {guess}", Try(task.id, hit, chance, variance, control)


def scores(tasks: list[Task]) -> list[Score]:
    """The best first."""
    found = defaultdict(list)
    played = in_order(lambda task: (read(task), read(without_faults(task))), tasks, None, lambda: None)
    for task, readings in zip(tasks, played, strict=True):
        for name, each in tries(task, *readings):
            found[name].append(each)
    return sorted((Score(*each) for each in found.items()), key=lambda score: -score.z)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "suites", nargs="*", default=["static", "persist"], help="also routing, sdn or services"
    )
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--seed", default=fresh_seed())
    parser.add_argument("--kind", action="append", default=[], help="draw only this kind of fault")
    parser.add_argument("--rules", type=int, choices=(1, 2), nargs="+", default=[2])
    parser.add_argument("--all", action="store_true", help="show every guess, not just the best")
    options = parser.parse_args()
    print(f"{hardware()}; seed {options.seed}")
    has_tells = False
    for suite in options.suites:
        tasks = generate(options.seed, options.tasks, suite=suite, kinds=options.kind)
        for rules in options.rules:
            found = scores([task if rules > 1 else as_first_rules(task) for task in tasks])
            limit = NormalDist().inv_cdf(1 - 0.05 / len(found) / len(options.suites))
            tells = [score for score in found if score.z > limit]
            print(f"\n{suite}, rules {rules}: {len(tasks)} tasks and {len(found)} guesses")
            print(f"{'guess':<58}{'tries':>6}{'hits (95%)':>20}{'chance':>8}{'control':>9}{'z':>6}")
            for place, score in enumerate(found):
                if (
                    options.all
                    or place < 8
                    or (score.name.startswith("has ") and score.name.endswith("largest"))
                ):
                    print(score)
            print(
                f"tells, with z above {limit:.1f}: {len(tells)}; target 0: {verdict(not tells)}", flush=True
            )
            has_tells |= bool(tells)
    return has_tells


def as_first_rules(task: Task) -> Task:
    """Its faults are injected by their commands, and nothing is levelled."""
    return task.model_copy(update={"rules": 1, "stages": (task.stage.model_copy(update={"boots_from": {}}),)})


if __name__ == "__main__":
    sys.exit(main())
