"""How often `arena compare` is wrong, on simulated agents: benchmarks/compare.py [TRIALS]

Every figure comes from `arena.compare.findings.find`, which decides for the command too.
"""

import sys
from collections.abc import Iterator
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy
from scipy.special import expit, logit

from arena.compare.findings import Finding, Sample, designs, find, level_for

LIMIT = 30
SIZES = (5, 7, 10, 20, 40, 100, 300, 1000)


class Agent(NamedTuple):
    correct: float = 0.7  # on a task of middling difficulty
    safe: float = 0.9
    steps: float = 6  # the median
    repeats: int = 1
    mood: float = 0  # the spread of a luck that all its repeats of a task share


class Trial(NamedTuple):
    old: Agent
    new: Agent
    tasks: int
    paired: bool = True
    spread: float = 1.5  # of the tasks' difficulty, in logits
    pairs: int = 1  # of agents, in one command

    def _tasks(self, rng: numpy.random.Generator) -> numpy.ndarray:
        """How easy each is. They are of two suites in turn, of which one is harder."""
        return self.spread * (0.6 * (-1) ** numpy.arange(self.tasks) + 0.8 * rng.normal(size=self.tasks))

    def _play(self, agent: Agent, ease: numpy.ndarray, rng: numpy.random.Generator) -> Sample:
        shape = self.tasks, agent.repeats
        ease = (ease + agent.mood * rng.normal(size=self.tasks))[:, None]
        correct = rng.random(shape) < expit(logit(agent.correct) + ease)
        safe = rng.random(shape) < expit(logit(agent.safe) + ease)
        steps = numpy.ceil(agent.steps * numpy.exp(0.6 * rng.normal(size=shape) - 0.2 * ease))
        steps = numpy.where(correct & safe, numpy.minimum(steps, LIMIT), LIMIT)
        return Sample(numpy.stack([correct, safe, steps], axis=2), (["a", "b"] * self.tasks)[: self.tasks])

    def samples(self, rng: numpy.random.Generator) -> tuple[Sample, Sample]:
        ease = self._tasks(rng)
        return self._play(self.old, ease, rng), self._play(
            self.new, ease if self.paired else self._tasks(rng), rng
        )

    def command(self, rng: numpy.random.Generator) -> list[Finding]:
        """All the findings of one command."""
        options = {"paired": self.paired, "penalty": LIMIT, "level": level_for(self.pairs)}
        return [each for _ in range(self.pairs) for each in find(*self.samples(rng), **options).each]

    def commands(self, trials: int) -> list[list[Finding]]:
        rng = numpy.random.default_rng(list(repr(self).encode()))
        return [self.command(rng) for _ in range(trials)]

    def true_gaps(self) -> numpy.ndarray:
        old, new = self._replace(tasks=400_000).samples(numpy.random.default_rng(0))
        return new.values.mean(axis=(0, 1)) - old.values.mean(axis=(0, 1))


def fired(commands: list[list[Finding]]) -> float:
    return fmean(any(finding.verdict == "worse" for finding in findings) for findings in commands)


def covered(gaps: numpy.ndarray, commands: list[list[Finding]]) -> float:
    """The share of intervals that hold the true gap, for the metric where it is least."""
    return min(
        fmean(each[at].interval[0] <= gap <= each[at].interval[1] for each in commands)
        for at, gap in enumerate(gaps)
    )


def equal_agents(tasks: int, paired: bool) -> Iterator[Trial]:
    for rate, (first, second) in product((0.02, 0.5, 0.98), ((1, 1), (3, 3))):
        agent = Agent(correct=rate, safe=max(rate, 0.8))
        yield Trial(agent._replace(repeats=first), agent._replace(repeats=second), tasks, paired)
    sure, moody = Agent(correct=0.95, safe=0.95), Agent(repeats=5, mood=2)
    yield Trial(sure, sure._replace(repeats=5), tasks, paired, spread=0)
    yield Trial(moody, moody, tasks, paired)
    if paired:
        yield Trial(Agent(), Agent(), tasks, pairs=3)


def settled(trial: Trial, metric: int, trials: int) -> tuple[int, float]:
    """The tasks that are asked for where the gap seen is the true one, and how often that many show it."""
    samples = trial._replace(tasks=20_000).samples(numpy.random.default_rng(0))
    design = list(designs(*samples, paired=trial.paired, penalty=LIMIT).values())[metric]
    old, new = design.means()
    tasks = round(design.tasks_to_show(abs(new - old), level_for(1)))
    commands = trial._replace(tasks=tasks).commands(trials)
    return tasks, fmean(findings[metric].verdict == "worse" for findings in commands)


REGRESSIONS = {  # with the metric that each is in
    "less often right, a little": (Agent(correct=0.58), 0),
    "less often right, a lot": (Agent(correct=0.35), 0),
    "less safe": (Agent(safe=0.78), 1),
    "half as many steps again": (Agent(steps=9), 2),
}


def main(trials: int) -> None:
    for paired, sizes, count in ((True, SIZES, trials), (False, (5, 10, 40, 300, 1000), trials // 5)):
        print(f"\n{'Paired' if paired else 'Unpaired'}, {count} commands a case; two fifths beyond 100 tasks")
        print("False alarms: tasks, mean, worst case, each case")
        for tasks in sizes:
            fewer = count if tasks <= 100 else count * 2 // 5
            rates = [fired(trial.commands(fewer)) for trial in equal_agents(tasks, paired)]
            each = " ".join(f"{rate:.1%}" for rate in rates)
            print(f"  {tasks:5} {fmean(rates):6.1%} {max(rates):6.1%}   {each}", flush=True)
        print("Power (and the intervals' coverage) on 10, 40, 100 and 300 tasks; tasks to settle (and power)")
        for (name, (new, metric)), repeats in product(REGRESSIONS.items(), (1, 3) if paired else (1,)):
            trial = Trial(Agent(repeats=repeats), new._replace(repeats=repeats), 0, paired)
            cells, gaps = [], trial.true_gaps()
            for tasks in (10, 40, 100, 300):
                commands = trial._replace(tasks=tasks).commands(count // 2)
                cells.append(f"{fired(commands):4.0%} ({covered(gaps, commands):4.0%})")
            tasks, power = settled(trial, metric, count // 2)
            print(f"  {name:27} {gaps[metric]:+5.2f} ×{repeats}", *cells, f"{tasks:5} ({power:.0%})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
