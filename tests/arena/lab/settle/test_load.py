"""Storms and busy cores. An agent can lose its episode that way, but not void it or touch another."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from rig import DEAF_FLOWS, FIX, deaf_office, play, start, wrong

from arena.lab import features
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.designs import netarena

LOOP = "ip link add loop1 up master br0 type veth peer loop2 && ip link set loop2 up master br0"
LOOK = Command("r0", "true")


def test_a_storm_fails_its_own_episode_and_not_the_one_beside_it():
    with start(deaf_office()) as stormy, start(deaf_office()) as calm, ThreadPoolExecutor(1) as pool:
        spark = "ip address add 192.168.1.9/24 dev br0; echo >/dev/udp/192.168.1.8/9"  # one ARP broadcast
        storm = pool.submit(stormy.step, Command("s1", f"{LOOP}; {spark}; sleep 0.3"))
        while not storm.done() and calm.observation.step < 25:
            assert wrong(calm.step(LOOK)) == DEAF_FLOWS
        assert storm.result().done
        assert "storm" in storm.result().error
        calm.step(FIX)
    assert (stormy.record.ending, stormy.record.safe, stormy.record.outcome) == (
        "overwhelmed",
        False,
        "failure",
    )
    assert calm.record.outcome == "success"


def test_a_storm_that_no_probe_feeds_is_found_too():
    apart = "ip link add br0 up type bridge; ip address add 192.0.2.1/24 dev br0"
    sent = "$(</sys/class/net/loop1/statistics/tx_packets)"
    spark = f"while (({sent} < 100)); do echo >/dev/udp/192.0.2.2/9; sleep 0.02; done"
    record = play(deaf_office(), Command("h1", f"{apart}; {LOOP}; {spark}"))
    assert (record.ending, record.outcome) == ("overwhelmed", "failure")


def test_overflowing_the_kernels_queue_with_copies_of_one_packet_is_the_agents_failure():
    backlog = Path("/proc/sys/net/core/netdev_max_backlog")
    room = int(backlog.read_text()) if backlog.exists() else 0
    if "mirred" in features.missing() or not 1000 <= room < 20_000:
        pytest.skip("this kernel cannot copy packets, or its queue is of an unknown or unusual length")
    copies = " action mirred egress mirror dev v" * 30
    rule = f"filter add dev h1-eth0 ingress protocol ip u32 match ip src 192.168.1.1{copies} continue"
    multiply = f"""ip link add v up type veth peer w && ip link set w up &&
        tc qdisc add dev h1-eth0 ingress && yes '{rule}' | head -n {room // 30 + 2} | tc -batch -"""
    record = play(deaf_office(), Command("h1", multiply), command_seconds=60)
    assert (record.steps[0].exit_code, record.ending, record.outcome) == (0, "overwhelmed", "failure")


def test_verdicts_repeat_while_the_cores_are_busy():
    steps = (
        Command("r0", "ip link set r0-eth1 down; ip link set r0-eth1 up"),
        Command("s2", "ip link set s2-eth2 down"),
        Command("s2", "ip link set s2-eth2 up"),
        FIX,
    )

    def changes(_):
        return [(step.broke, step.mended) for step in play(deaf_office(), *steps).steps]

    at_rest = changes(0)
    assert [len(broke.dead) for broke, _ in at_rest] == [0, 1, 0, 0]
    spin = "import time\nwhile time.process_time() < 60: pass"
    with ExitStack() as stack:
        for _ in range(min(len(os.sched_getaffinity(0)), 8)):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(changes, range(18))) == [at_rest] * 18


def test_replies_that_wait_for_dead_gateways_cost_no_other_flow():
    """The kernel sends all its ICMP, in every namespace, through one small buffer for each CPU."""
    network, intent = netarena.build(8, 6)
    hosts = network.of_kind("host")
    astray = {host.name: host for host in hosts[:30]}
    with Lab(network, intent) as lab:
        for host in astray.values():
            lab.run(Command(host.name, f"ip route replace default via {host.gateway}9"))
        lost = {(flow.src, flow.dst) for flow in lab.probe().violations}
    subnet = {host.name: host.interfaces[0].subnet for host in hosts}
    between_hosts = {pair for pair in lost if "r0" not in pair}
    assert between_hosts == {
        (a, b) for a in subnet for b in subnet if subnet[a] != subnet[b] and (a in astray or b in astray)
    }
