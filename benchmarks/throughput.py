"""Episodes a minute on default `static` tasks, and the memory of one that waits. speed.py runs it too."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import perf_counter

from machine import all_memory, hardware, memory_at_rest, verdict
from steps import ten_steps

from arena import Episode, EpisodeSettings, generate
from arena.agents.agent import LoadedAgent
from arena.agents.baselines.scripted import Scripted
from arena.parallel import as_completed, default_workers
from arena.runner.play import Match, play
from arena.runner.recorder import Recorder
from arena.task import Task

TASKS, ROUNDS = 64, 3


def a_minute(tasks: list[Task], workers: int) -> float:
    """With each record written and synced, as in a run."""
    agent = LoadedAgent("ten", lambda task: Scripted(ten_steps(task)))
    matches = [Match(task, agent) for task in tasks]
    with tempfile.TemporaryDirectory() as place, Recorder(Path(place)) as recorder:
        recorder.begin([], None, len(tasks), tasks)
        began = perf_counter()
        for at, record in as_completed(lambda match: play(match, EpisodeSettings()), matches, workers):
            recorder.write(tasks[at], [record])
            is_solved = len(tasks[at].stage.reference) <= 5
            assert (len(record.steps), record.outcome == "success") == (10, is_solved), record.error
        return 60 * len(tasks) / (perf_counter() - began)


def waiting_megabytes(tasks: list[Task]) -> float:
    before = memory_at_rest()
    with ExitStack() as stack:
        for task in tasks:
            episode = stack.enter_context(Episode(task))
            for command in ten_steps(task):
                episode.step(command)
        return (all_memory() - before) / len(tasks)


def report() -> None:
    began = perf_counter()
    tasks = generate("throughput", TASKS)
    gates = 60 * TASKS / (perf_counter() - began)
    counts = (1, 2, default_workers())
    rates = [[a_minute(tasks, workers) for workers in counts] for _ in range(ROUNDS)]
    print(f"\n{TASKS} default static tasks, drawn and gated at {gates:.0f} a minute; medians of {ROUNDS}")
    for workers, column in zip(counts, zip(*rates, strict=True), strict=True):
        print(f"  {workers} workers: {median(column):.0f} a minute ({min(column):.0f} to {max(column):.0f})")
    print(f"  target 300 a minute on two cores: {verdict(median(row[2] for row in rates) >= 300)}")
    gain, memory = median(two / one for one, two, _ in rates), waiting_megabytes(tasks)
    print(f"  two workers do {gain:.2f} times what one does; target 1.7: {verdict(gain >= 1.7)}")
    print(f"  {memory:.1f} MB for each of {TASKS} waiting episodes; target 60: {verdict(memory <= 60)}")


if __name__ == "__main__":
    print(hardware())
    report()
