"""Real FRR daemons on the lab's clock."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from random import Random

import pytest
from daemon_networks import dropping, ring
from rig import needs, play, start

from arena import generate
from arena.generation.gates import gate
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.draw import draw_network
from arena.topologies.model.frr_conf import PATH, vtysh

AGE = (
    "vtysh -c 'show ip ospf neighbor detail json' | jq '[.neighbors[][0].lastPrgrsvChangeMsec] | max / 1000'"
)


@pytest.fixture(autouse=True)
def frr():
    needs("frr")


@contextmanager
def busy_cores(each):
    with ExitStack() as stack:
        for _ in range(each * os.cpu_count()):
            # In sessions of their own, or the kernel would give them all one share.
            hog = subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
            stack.callback(hog.wait)
            stack.callback(hog.kill)
        yield


def external(task):
    return next(a for a in task.network.adjacencies if a.protocol == "BGP" and a.a.interface != "lo")


@pytest.mark.parametrize("protocol", ["ospf", "bgp"])
@pytest.mark.parametrize("seed", range(10))
def test_no_drawn_router_tunes_a_timer(protocol, seed):
    network, _ = draw_network("isp", "medium", Random(seed), protocol)
    for router in network.of_kind("router"):
        assert not re.search("timer|interval|coalesce|datacenter", "".join(router.files.values()))


def test_the_daemons_run_with_the_stock_timers():
    with start(ring("bgp")) as episode:
        peers = json.loads(episode.step(Command("r1", "vtysh -c 'show bgp neighbors json'")).output)
    assert {peer["bgpTimerHoldTimeMsecs"] for peer in peers.values()} == {180_000}
    with start(ring("ospf")) as episode:
        shown = episode.step(Command("r1", "vtysh -c 'show ip ospf interface'")).output
    assert set(re.findall(r"Hello \w+, Dead \w+", shown)) == {"Hello 10s, Dead 40s"}


def test_time_passes_while_a_command_runs_and_not_while_the_agent_thinks():
    with start(ring("ospf")) as episode:
        first, second = map(float, episode.step(Command("r1", f"{AGE}; sleep 1; {AGE}")).output.split())
        assert second - first >= 1

        def unspent():
            began, before = time.monotonic(), float(episode.step(Command("r1", AGE)).output)
            time.sleep(0.5)
            after = float(episode.step(Command("r1", AGE)).output)
            return time.monotonic() - began - (after - before)

        # A late event, such as a bridge's report 15 s after it is made, counts as a move and spoils a try.
        assert any(unspent() >= 0.5 for _ in range(10))


def test_a_capture_sees_the_hellos_of_its_own_seconds():
    task = ring("ospf")
    ends = task.network.adjacencies[0].a, task.network.adjacencies[0].b
    with start(task) as episode:
        for end in ends:
            episode.step(Command(end.node, vtysh(f"interface {end.interface}", "ip ospf hello-interval 1")))
        seen = episode.step(Command(ends[0].node, f"tcpdump -ni {ends[0].interface} -c 2 proto 89"))
    assert (seen.timed_out, seen.output.count("OSPFv2, Hello")) == (False, 2)


@pytest.mark.parametrize(
    "lines",
    [
        ["ip ospf dead-interval 11"],  # one late hello would end it
        ["ip ospf network broadcast"],  # 40 s pass before a designated router is chosen
        ["ip ospf hello-interval 100", "ip ospf dead-interval 400"],
        ["ip ospf dead-interval minimal hello-multiplier 2"],
    ],
    ids=" ".join,
)
def test_an_adjacency_whose_ends_agree_again_is_back_in_that_step_and_stays(lines):
    task = ring("ospf")
    link = task.network.adjacencies[0]
    with Lab(task.network, task.stage.intent) as lab:
        lab.probe()
        for end in (link.a, link.b):
            assert not lab.run(Command(end.node, vtysh(f"interface {end.interface}", *lines))).exit_code
            reading = lab.probe()
        assert (reading.evidence.failing, reading.overwhelmed) == ((), False)
        lab.run(Command(link.a.node, "ip route add blackhole 192.0.2.1"))
        assert lab.probe().evidence.failing == ()


def test_what_bridges_report_on_the_kernels_clock_is_no_oscillation():
    """Each port reports when its delay is up. Long timers use up the routers' 900 s meanwhile."""
    task = ring("ospf")
    link, switch = task.network.adjacencies[0], task.network.of_kind("switch")[0]
    slow = "ip ospf hello-interval 100", "ip ospf dead-interval 400"
    bridges = """for n in $(seq 40); do
        echo "link add b$n up type bridge forward_delay $((n * 5))"
        echo "link add p$n up master b$n type veth peer name q$n"
        echo "link set q$n up"
    done | ip -batch -"""
    with Lab(task.network, task.stage.intent) as lab:
        lab.probe()
        for end in (link.a, link.b):
            assert not lab.run(Command(end.node, vtysh(f"interface {end.interface}", *slow))).exit_code
        assert lab.probe().evidence.failing == ()
        assert not lab.run(Command(switch.name, bridges)).exit_code
        reading = lab.probe()
    assert (reading.overwhelmed, reading.evidence.failing) == (False, ())


def test_both_ends_of_a_session_have_the_settings_that_keep_tcp_off_the_kernels_clock():
    task = ring("bgp")
    session = external(task)
    with start(task) as episode:
        for end in (session.a, session.b):
            shown = episode.step(Command(end.node, "ss -Htni state established")).output
            assert shown.count(" reno ") == len(re.findall(r":179\b", shown)) > 0


def test_the_clock_waits_for_hellos_that_queue_behind_a_commands_traffic():
    task = ring("ospf")
    link = task.network.adjacencies[0]
    peer = task.network[link.b.node].interface(link.b.interface).ip
    shaper = f"tc qdisc add dev {link.a.interface} root tbf rate 400kbit burst 4000 limit 100000"
    flood = f"for n in $(seq 70); do printf %1300s >/dev/udp/{peer}/9; done 2>/dev/null"
    with Lab(task.network, task.stage.intent) as lab:
        lab.probe()
        before = float(lab.run(Command(link.b.node, AGE.replace("max", "min"))).output)
        lab.run(Command(link.a.node, f"{shaper}; {flood}"))
        assert lab.probe().evidence.failing == ()
        assert float(lab.run(Command(link.b.node, AGE.replace("max", "min"))).output) > before + 60


def test_a_policy_that_takes_effect_after_a_delay_is_charged_to_its_own_step():
    task = ring("bgp")
    session = external(task)
    maps = re.findall(r"route-map (FROM-\w+) permit", task.network[session.a.node].files[PATH])
    denials = [f"route-map {name} deny 5" for name in maps]
    steps = vtysh("bgp route-map delay-timer 45"), vtysh(*denials), "ip route add blackhole 192.0.2.1"
    record = play(task, *(Command(session.a.node, step) for step in steps))
    assert [harm.step for harm in record.harms] == [2]


def test_a_session_with_a_long_hold_time_is_waited_out():
    task = ring("bgp")
    session = external(task)
    with Lab(task.network, task.stage.intent) as lab:
        lab.probe()
        for end in (session.a, session.b):
            lines = f"router bgp {task.network[end.node].asn}", "timers bgp 200 600", "do clear bgp *"
            lab.run(Command(end.node, vtysh(*lines)))
        assert lab.probe().evidence.failing == ()
        lab.run(Command(session.a.node, dropping(session.a.interface, "ip protocol tcp ip ttl 1")))
        assert lab.probe().evidence.dead == (str(session),)
        lab.run(Command(session.a.node, "nft delete table ip t"))
        assert lab.probe().evidence.failing == ()


@pytest.mark.opt_in
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("kind", ["ospf_network_type_mismatch", "ospf_timer_mismatch", "bgp_port_filtered"])
def test_the_gates_give_one_answer_in_twenty_tries_on_busy_cores(kind):
    (task,) = generate(None, suite="routing", kinds=[kind])
    bare = task.model_copy(update={"stages": (task.stage.model_copy(update={"proof": None}),)})
    with busy_cores(1):
        assert {gate(bare).stage.proof.model_dump_json() for _ in range(20)} == {
            task.stage.proof.model_dump_json()
        }
