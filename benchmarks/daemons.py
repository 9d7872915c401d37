"""Times ten steps, two of which change something, on OSPF, BGP and OpenFlow. Building the lab is included."""

import os
import time
from collections.abc import Callable
from itertools import count
from random import Random
from statistics import median
from typing import NamedTuple

from machine import descendants, megabytes
from steps import ten_steps_on_routers

from arena import Command, Episode
from arena.faults.catalogue import kinds
from arena.generation.gates import gate
from arena.settings import DrawSettings
from arena.suites import SUITES
from arena.task import Task

REPEATS = 5
OFCTL = "ovs-ofctl -O OpenFlow13"


class Case(NamedTuple):
    name: str
    fault: str
    size: tuple[int, str]
    steps: Callable[[Task], list[Command]]
    target: int


def on_switches(task: Task) -> list[Command]:
    repair, looks = (
        task.stage.reference[0],
        ["ip link", "ovs-vsctl show", f"{OFCTL} dump-flows br0", "systemctl status"],
    )
    spare = f"{OFCTL} add-flow br0 priority=500,ip,nw_dst=192.0.2.1,actions=drop"
    return [Command(repair.machine, text) for text in (*looks, spare, repair.command, *looks)]


CASES = [
    Case("OSPF", "ospf_area_mismatch", (5, "router"), ten_steps_on_routers, 6),
    Case("BGP", "bgp_wrong_remote_as", (5, "router"), ten_steps_on_routers, 12),
    Case("OpenFlow", "wrong_controller", (3, "switch"), on_switches, 5),
]


def task_for(case: Case) -> Task:
    kind, (wanted, nodes) = kinds()[case.fault], case.size
    settings = DrawSettings(suite=kind.suite, topology="ring")
    drawn = (SUITES[kind.suite].draw(0, 1, [kind], settings, Random(seed)) for seed in count())
    return gate(next(task for task in drawn if task and len(task.network.of_kind(nodes)) == wanted))


def trial(task: Task, case: Case) -> tuple[float, float]:
    began = time.perf_counter()
    with Episode(task) as episode:
        codes = [episode.step(step).exit_code for step in case.steps(task)]
        seconds, memory = time.perf_counter() - began, megabytes(descendants(os.getpid()))
        assert (episode.finish().outcome, codes) == ("success", [0] * 10)
    return seconds, memory


for case in CASES:
    task = task_for(case)
    seconds, memory = zip(*(trial(task, case) for _ in range(REPEATS)), strict=True)
    print(
        f"{case.name}: {median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f}), "
        f"target {case.target} s; {median(memory):.0f} MB"
    )
