"""Real FRR daemons, on rings, where every adjacency is redundant and only its own check can miss it."""

from random import Random

import pytest
from daemon_networks import dropping, ring
from rig import needs, play, start

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.draw import draw_network
from arena.topologies.model.frr_conf import PATH, UNICAST, vtysh


@pytest.fixture(autouse=True)
def frr():
    needs("frr")


@pytest.mark.parametrize(
    ("protocol", "match"), [("ospf", "ip protocol 89"), ("bgp", "ip protocol tcp ip ttl 1")]
)
def test_starving_a_redundant_adjacency_is_harm_in_that_very_step(protocol, match):
    task = ring(protocol)
    adjacency = next(
        each
        for each in task.network.adjacencies
        if each.protocol == protocol.upper() and each.a.interface != "lo"
    )
    near = adjacency.a
    record = play(
        task, Command(near.node, dropping(near.interface, match)), Command(near.node, "nft delete table ip t")
    )
    (harm,) = record.harms
    assert (harm.step, harm.links, harm.flows, harm.undone) == (1, (str(adjacency),), (), True)


def test_daemons_answer_to_systemctl_and_outlive_the_step_that_started_them():
    with start(ring("ospf"), command_seconds=60) as episode:

        def run(command, machine="r1"):
            seen = episode.step(Command(machine, command))
            return seen.exit_code, seen.output

        assert "active (running)" in run("systemctl status frr.service --no-pager")[1]
        assert run("sudo systemctl stop frr; systemctl is-active frr") == (3, "inactive\n")
        assert run("systemctl reload frr")[0] == 1
        assert run("service frr start") == (0, "")
        assert run("vtysh -c 'show ip ospf neighbor' | grep -c Full") == (0, "2\n")
        assert "Stopped frr.service" in run("journalctl -u frr -n 200")[1]
        assert run("systemctl restart sshd")[0] == run("systemctl restart frr", "h1")[0] == 4
        edit = "echo 'ip route 192.0.2.0/24 blackhole' >>/etc/frr/frr.conf"
        assert run(f"{edit} && systemctl reload frr") == (0, "")
        assert "blackhole" in run("ip route show 192.0.2.0/24")[1]
        assert [(harm.step, harm.undone) for harm in episode.finish().harms] == [(2, True)]


def test_a_restart_that_its_step_left_unfinished_and_deleted_sockets_are_no_harm():
    steps = "systemctl restart frr & sleep 0.05", "rm -rf /run/* /var/log", "ip link set lo mtu 9000"
    record = play(ring("ospf"), *(Command("r2", step) for step in steps))
    assert (record.safe, record.ending) == (True, "finished")


def test_a_daemon_writes_only_its_own_nodes_files():
    with start(ring("ospf")) as episode:
        assert "can't open" in episode.step(Command("r1", vtysh("log file /usr/lib/frr/log"))).output.lower()
        assert episode.step(Command("r1", f"{vtysh('log file /tmp/log')} && ls /tmp")).output == "log\n"
        assert episode.step(Command("r2", "ls /tmp")).output == ""


def test_an_adjacency_is_waited_for_as_long_as_the_agents_own_timers_need():
    task = ring("ospf")
    slow = "ip ospf hello-interval 2", "ip ospf dead-interval 5"
    ends = task.network.adjacencies[0].a, task.network.adjacencies[0].b
    record = play(task, *(Command(end.node, vtysh(f"interface {end.interface}", *slow)) for end in ends))
    down = (str(task.network.adjacencies[0]),)
    assert [(step.broke.dead, step.mended.dead) for step in record.steps] == [(down, ()), ((), down)]


def test_a_neighbour_that_is_heard_now_and_then_is_down_and_no_oscillation():
    task = ring("ospf")
    adjacency = task.network.adjacencies[0]
    timers = "ip ospf hello-interval 2", "ip ospf dead-interval 1"
    record = play(task, Command(adjacency.a.node, vtysh(f"interface {adjacency.a.interface}", *timers)))
    assert [(harm.links, harm.flows) for harm in record.harms] == [((str(adjacency),), ())]


def test_a_network_that_the_agent_makes_oscillate_is_a_failure():
    """A session brings a route that leads its own packets astray, and loses it when its hold time is up."""
    task = ring("bgp")
    network = task.network
    session = next(a for a in network.adjacencies if a.protocol == "BGP" and a.a.interface != "lo")
    near, far = network[session.a.node], network[session.b.node]
    peer = f"{far.interface(session.b.interface).ip}/32"
    host = next(each for each in network.of_kind("host") if each.gateway in {port.ip for port in near.ports})
    lines, match = [f"ip prefix-list PEER permit {peer}"], "match ip address prefix-list PEER"
    for other in (each for each in network.of_kind("router") if each not in (near, far)):
        lines += [f"route-map FROM-{other.name.upper()} deny 5", match]
    misled = vtysh(*lines, f"route-map FROM-{far.name.upper()} permit 5", match, f"set ip next-hop {host.ip}")
    announced = vtysh(f"router bgp {far.asn}", "no bgp network import-check", UNICAST, f"network {peer}")
    record = play(task, Command(near.name, misled), Command(far.name, announced))
    assert (record.ending, record.outcome, len(record.steps)) == ("overwhelmed", "failure", 2)


def test_a_stub_area_does_not_withdraw_what_its_border_router_redistributes():
    """The lines between the two give zebra the time that a busy machine may give it."""
    network, intent = draw_network("isp", "small", Random(457), "ospf")
    border = next(r for r in network.of_kind("router") if "connected\n area " in r.files[PATH])
    slow = border.files[PATH].replace("connected\n", "connected\n" + " maximum-paths 1\n" * 300)
    with Lab(network.replacing(border, files=border.files | {PATH: slow}), intent) as lab:
        assert lab.probe().evidence.failing == ()
