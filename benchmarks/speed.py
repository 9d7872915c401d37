"""Times one ten-step episode in the arena, and the same on stock Mininet with one `ping` per pair.

Then it measures the throughput. Run it on a quiet machine:  .venv/bin/python benchmarks/speed.py
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from random import Random
from statistics import median
from time import perf_counter, sleep
from typing import NamedTuple

import throughput
from machine import hardware, verdict
from mininet.net import Mininet
from mininet.nodelib import LinuxBridge

from arena import Command, Episode
from arena.errors import ArenaError
from arena.faults.netarena import Detail, incident, kind_name
from arena.generation.gates import gate
from arena.jobs.repair.netarena import task_of
from arena.task import Task
from arena.topologies.designs import netarena
from arena.topologies.model.network import Network

TARGETS = {(4, 4): 25, (8, 6): 70}  # subnets and hosts on each: how many times faster
PING = "ping -c1 -W0.1"  # NetArena's timeout
PROGRAMS = {
    "mnexec": "mininet",
    "brctl": "bridge-utils",
    "ifconfig": "net-tools",
    "ping": "iputils-ping",
    "unshare": "util-linux",
}
UNSHARE = "unshare --user --map-root-user --net --mount --pid --fork --mount-proc --kill-child"

# Of NetArena's faults, this loses the fewest pings: those between the router and one subnet.
KIND = ("drop_traffic_to_from_subnet", 1)
FAULT = incident(*KIND, Detail.drawn(2, Random(0), here=1)).of_kind(kind_name(*KIND))
# Five changes and five looks. The repair comes first, so that the baseline hardly waits for lost pings.
STEPS = (
    FAULT.repair[0],
    Command("r0", "iptables -S"),
    Command("r0", "ip link set r0-eth1 mtu 1400"),
    Command("r0", "ip -brief link"),
    Command("r0", "ip link set r0-eth1 mtu 1500"),
    Command("r0", "ip route"),
    Command("h1", "ip route add prohibit 192.168.2.100"),
    Command("h1", "ip route del prohibit 192.168.2.100"),
    Command("h1", "ip -brief address"),
    Command("r0", "sysctl net.ipv4.ip_forward"),
)


class Trial(NamedTuple):
    seconds: float
    lost: list[list[str]]  # the pairs that could not ping, at the start and after each step
    waiting: float = 0  # the part of `seconds` that went on lost pings


def make_task(subnets: int, hosts: int) -> Task:
    return task_of(0, *netarena.build(subnets, hosts), [FAULT])


def in_the_arena(task: Task) -> Trial:
    began = perf_counter()
    with Episode(task) as episode:
        seen = [episode.observation, *map(episode.step, STEPS)]
        episode.finish()
    seconds = perf_counter() - began
    if failed := [observation for observation in seen[1:] if observation.exit_code != 0]:
        sys.exit(f"step {failed[0].step} failed in the arena: {failed[0].output}")
    return Trial(seconds, [sorted(f"{f.src} {f.dst}" for f in each.violations or ()) for each in seen])


def start_stock_mininet(network: Network) -> Mininet:
    Mininet.inited = True  # its init() would raise host-wide limits
    topo = network.topo()
    machines = [node for node in network.nodes if node.kind != "switch"]
    for node in machines:
        route = node.gateway and f"via {node.gateway}"
        topo.nodeInfo(node.name).update(ip=node.interfaces[0].address, defaultRoute=route)
    net = Mininet(topo, switch=LinuxBridge, controller=None)
    for node in machines:
        for port in node.interfaces[1:]:
            net[node.name].setIP(port.address, intf=port.name)
        for key, value in node.sysctls.items():
            net[node.name].cmd(f"sysctl -w {key}={value}")
    net.start()
    return net


def ping_every_pair(net: Mininet, task: Task) -> dict[str, float]:
    """The seconds that each lost ping took."""
    lost = {}
    for flow in task.stage.intent.flows:
        began = perf_counter()
        if " 1 received" not in net[flow.src].cmd(f"{PING} {task.network[flow.dst].ip}"):
            lost[f"{flow.src} {flow.dst}"] = perf_counter() - began
    return lost


def on_stock_mininet(task: Task) -> Trial:
    if os.getpid() != 1:
        sys.exit("the baseline runs only in namespaces of its own")
    began = perf_counter()
    net = start_stock_mininet(task.network)
    for command in FAULT.inject:
        net[command.machine].cmd(command.command)
    paused = perf_counter()
    sleep(1.5)  # stock links can take a second to come up; the wait is not timed
    rounds = [ping_every_pair(net, task)]  # only to compare the two sides, so not timed
    began += perf_counter() - paused
    for command in STEPS:
        net[command.machine].cmd(command.command)
        rounds.append(ping_every_pair(net, task))
    net.stop()
    seconds = perf_counter() - began
    return Trial(seconds, [sorted(lost) for lost in rounds], sum(sum(lost.values()) for lost in rounds[1:]))


def baseline(subnets: int, hosts: int) -> Trial:
    command = [*UNSHARE.split(), sys.executable, __file__, "--baseline", str(subnets), str(hosts)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the baseline failed:\n{done.stderr}")
    return Trial(*json.loads(done.stdout))


def spread(seconds: Iterable[float]) -> str:
    values = sorted(seconds)
    return f"{median(values):7.3f} s  ({values[0]:.3f} to {values[-1]:.3f}, n={len(values)})"


def compare(subnets: int, hosts: int, repeats: int, baseline_repeats: int) -> None:
    draft, gates = make_task(subnets, hosts), []
    for _ in range(repeats):
        began = perf_counter()
        task = gate(draft)
        gates.append(perf_counter() - began)
    ours, stock = [], []
    for turn in range(baseline_repeats):  # in turns, since a shared machine's speed drifts
        ours += [in_the_arena(task) for _ in range(turn, repeats, baseline_repeats)]
        stock.append(baseline(subnets, hosts))
    for trial in ours + stock:
        for step, (expected, lost) in enumerate(zip(ours[0].lost, trial.lost, strict=True)):
            if differing := sorted(set(expected) ^ set(lost)):
                side = "stock Mininet" if trial in stock else "the arena"
                sys.exit(f"{side} disagrees after step {step} on {len(differing)} pairs: {differing[:5]}")
    ratio = median(t.seconds - t.waiting for t in stock) / median(t.seconds for t in ours)
    target = TARGETS[subnets, hosts]
    print(f"\n{subnets} subnets × {hosts} hosts, {len(task.stage.intent.flows)} pairs")
    print(f"  gates, once a task    {spread(gates)}")
    print(f"  arena episode         {spread(t.seconds for t in ours)}")
    print(f"  stock Mininet         {spread(t.seconds for t in stock)}")
    print(f"    of it on lost pings {spread(t.waiting for t in stock)}, left out of the ratio")
    print(f"  both saw the same pairs lost, from the start on: {[len(lost) for lost in ours[0].lost]}")
    print(f"  {ratio:.1f} times faster; target {target}: {verdict(ratio >= target)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9, help="arena episodes of each size (default 9)")
    parser.add_argument("--baseline-repeats", type=int, default=3, help="stock episodes (default 3)")
    parser.add_argument("--baseline", type=int, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.baseline:
        print(json.dumps(on_stock_mininet(make_task(*options.baseline))))
        return
    if min(options.repeats, options.baseline_repeats) < 1:
        parser.error("repeats must be 1 or more")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if missing := {name: package for name, package in PROGRAMS.items() if not shutil.which(name)}:
        remedy = f"sudo apt-get install --no-install-recommends {' '.join(missing.values())}"
        sys.exit(f"the baseline needs {', '.join(missing)} on PATH; run `{remedy}`")
    print(hardware())
    print("Medians. Imports are not timed on either side, and the arena's zygote is already warm.")
    try:
        gate(make_task(2, 1))
        for subnets, hosts in TARGETS:
            compare(subnets, hosts, options.repeats, options.baseline_repeats)
        throughput.report()
    except ArenaError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
