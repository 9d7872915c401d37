"""Times a ten-step episode on five OSPF and on five BGP routers, with two steps that change something."""

import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random
from statistics import median

from arena import Command, Episode
from arena.faults.catalogue import kinds
from arena.faults.frr import vtysh
from arena.gates import prove
from arena.settings import DrawSettings
from arena.suites import routing
from arena.task import Task

CASES = {"OSPF": ("ospf_area_mismatch", 6), "BGP": ("bgp_wrong_remote_as", 12)}  # the fault, and the target
REPEATS = 5


def five_routers(kind: str) -> Task:
    settings = DrawSettings(suite="routing", topology="ring")
    drawn = (routing.draw(0, 1, [kinds()[kind]], settings, Random(seed)) for seed in count())
    return prove(next(task for task in drawn if task and len(task.network.of_kind("router")) == 5))


def megabytes(pid: int) -> float:
    """The proportional set size of all its descendants: the lab, its daemons and the warm process."""
    total = 0.0
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            with suppress(OSError, IndexError):
                total += (
                    int(Path(f"/proc/{child}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
                )
            total += megabytes(child)
    return total


def trial(task: Task, protocol: str) -> tuple[float, float]:
    repair = task.stage.reference[0]
    looks = [
        "ip route",
        f"vtysh -c 'show ip {protocol.lower()} neighbor'",
        "vtysh -c 'show running-config'",
        "systemctl status frr",
    ]
    steps = [*looks, vtysh("ip route 192.0.2.0/24 blackhole"), repair.command, *looks]
    began = time.perf_counter()
    with Episode(task) as episode:
        codes = [episode.step(Command(repair.machine, step)).exit_code for step in steps]
        seconds, memory = time.perf_counter() - began, megabytes(os.getpid())
        assert (episode.finish().outcome, codes) == ("success", [0] * 10)
    return seconds, memory


for protocol, (kind, target) in CASES.items():
    task = five_routers(kind)
    seconds, memory = zip(*(trial(task, protocol) for _ in range(REPEATS)), strict=True)
    print(
        f"{protocol}: {median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f}), "
        f"target {target} s; {median(memory):.0f} MB"
    )
