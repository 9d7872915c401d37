"""Builds networks of 50 and of 500 nodes in every family, and compares their cost with their size."""

from contextlib import ExitStack
from statistics import median
from time import perf_counter, sleep
from typing import NamedTuple

from machine import all_memory, hardware, memory_at_rest, verdict

from arena import Command, Episode, generate
from arena.lab.client import Lab
from arena.topologies.site.families import FAMILIES

NODES_AT_ONCE = 500  # in copies: one small lab would fit in room that the kernel has to spare


class Cost(NamedTuple):
    size: int  # nodes and flows
    build: float
    step: float
    megabytes: float
    brief: int


def timed(episode: Episode, command: Command) -> float:
    began = perf_counter()
    episode.step(command)
    return perf_counter() - began


def measure(family: str, nodes: int) -> Cost:
    [task] = generate("scale", size=nodes, topology=family, faults=1)
    router, builds = task.network.of_kind("router")[0], []
    for _ in range(3):
        sleep(nodes / 250)  # for the kernel to free the last one
        began = perf_counter()
        with Lab(task.network, task.stage.intent):
            builds.append(perf_counter() - began)
    # A change to a link is the dearest, since every device must then be seen to settle.
    flaps = [Command(router.name, f"ip link set {router.interfaces[0].name} alias a{n}") for n in range(4)]
    before, copies = memory_at_rest(), NODES_AT_ONCE // nodes
    with ExitStack() as stack:
        episodes = [stack.enter_context(Episode(task)) for _ in range(copies)]
        steps = [[timed(each, command) for command in (*task.stage.reference, *flaps)] for each in episodes]
        memory = (all_memory() - before) / copies
        assert all(episode.finish().outcome == "success" for episode in episodes)
    size = len(task.network.nodes) + len(task.stage.intent.flows)
    slowest = max(steps[0])  # of one copy, so that both sizes have as many tries
    return Cost(size, median(builds), slowest, memory, len(episodes[0].observation.brief))


print(hardware())
print("Each pair is at 50 and at 500 nodes. A build is the median of three, and a step the slowest.")
print(f"{'family':<11}{'nodes+flows':>14}{'build, s':>14}{'step, s':>14}{'MB':>14}{'brief':>14}")
small, large = [], []
for family in FAMILIES:
    small.append(measure(family, 50))
    large.append(measure(family, 500))
    pairs = zip(small[-1], large[-1], (0, 2, 2, 0, 0), strict=True)
    print(f"{family:<11}" + "".join(f"{a:>7.{n}f}{b:>7.{n}f}" for a, b, n in pairs), flush=True)
for name, limit in (("build", 10), ("step", 2)):
    worst = max(getattr(cost, name) for cost in large)
    print(f"the slowest {name} at 500 nodes: {worst:.2f} s; target {limit} s: {verdict(worst <= limit)}")
growth = {"nodes": 10.0} | {
    name: sum(c[at] for c in large) / sum(c[at] for c in small) for at, name in enumerate(Cost._fields)
}
print("from 50 to 500 nodes:", ", ".join(f"{name} × {factor:.1f}" for name, factor in growth.items()))
fastest = max(growth["build"], growth["step"], growth["megabytes"])
print(f"no faster than the sum of nodes and flows: {verdict(fastest <= growth['size'])}")
print(f"no faster than the nodes, as a price for each node and flow allows: {verdict(fastest <= 10)}")
