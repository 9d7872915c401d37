"""Daemons that are restarted, and sessions that are reset, inside one step."""

from random import Random

import pytest
from daemon_networks import network_of, routed_and_named, running
from rig import needs

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.draw import draw_network

pytestmark = pytest.mark.slow
PING = "h1 -> h2 icmp 84B"


@pytest.fixture(scope="module")
def pair():
    """One BGP session, with no way round. Each test leaves it healthy."""
    needs("frr", "dnsmasq")
    with Lab(*routed_and_named()) as lab:
        lab.probe()
        yield lab


def strictly(lab, machine, command):
    """The result, and the flows that were lost meanwhile."""
    result = lab.run(Command(machine, command), strict=True)
    assert (result.exit_code, lab.probe().evidence.failing) == (0, ())
    return result, {flow for state in result.meanwhile for flow in state.lost}


@pytest.mark.parametrize("command", ["systemctl restart frr", "vtysh -c 'clear bgp *'"])
def test_a_restart_or_a_reset_with_no_way_round_loses_the_traffic(pair, command):
    assert PING in strictly(pair, "r1", command)[1]


@pytest.mark.parametrize(
    ("command", "wrote"),
    [
        ("vtysh -c 'clear bgp * soft'", False),
        ("vtysh -c 'show bgp summary' >/tmp/out; systemctl status frr; sleep 0.01", False),
        ("systemctl reload frr", True),
        ("vtysh -c configure -c 'ip route 9.9.9.9/32 blackhole'", True),
    ],
)
def test_a_soft_reset_a_reload_and_a_look_lose_nothing(pair, command, wrote):
    result, _ = strictly(pair, "r1", command)
    assert (result.meanwhile, result.wrote) == ((), wrote)


def test_waiting_for_a_daemons_answer_is_no_wait(pair):
    forward = "sysctl -qw net.ipv4.ip_forward="
    work = "vtysh -c 'show bgp summary'; systemctl is-active frr"
    assert strictly(pair, "r1", f"sleep 9 & {forward}0; {work}; {forward}1")[0].meanwhile == ()


def test_a_client_that_stays_connected_is_followed(pair):
    route = "ip route 10.0.2.1/32 blackhole"
    lines = f"echo configure; sleep 0.01; echo {route}; sleep 0.01; echo no {route}"
    assert PING in strictly(pair, "r1", f"({lines}) | vtysh")[1]


def test_dnsmasq_may_be_restarted_only_to_read_a_changed_file(pair):
    edit = "echo host-record=new.lab.test,10.0.2.9 >>/etc/dnsmasq.conf"
    assert strictly(pair, "r1", f"{edit}; systemctl restart dnsmasq")[1] == set()
    assert strictly(pair, "r1", f"systemctl stop dnsmasq; {edit}; systemctl start dnsmasq")[1] == set()
    assert len(strictly(pair, "r1", "systemctl restart dnsmasq")[1]) == 1


def test_clearing_one_ospf_adjacency_of_a_ring_loses_nothing_and_clearing_them_all_does():
    needs("frr")
    network, intent = draw_network("ring", "small", Random(1), "ospf")
    near = network.adjacencies[0].a
    with Lab(network, intent) as lab:
        lab.probe()
        result, lost = strictly(lab, near.node, f"vtysh -c 'clear ip ospf interface {near.interface}'")
        assert (lost, [len(state.dead) for state in result.meanwhile]) == (set(), [1])
        assert strictly(lab, near.node, "vtysh -c 'clear ip ospf process'")[1]


def test_a_flow_with_a_time_out_is_measured_and_then_ended():
    network, intent = network_of("sdn")
    switch, add = running(network, "openvswitch-switch").name, "ovs-ofctl -O OpenFlow13 add-flow br0"
    with Lab(network, intent) as lab:
        lab.probe()
        for timeout in ("hard_timeout=3000", "idle_timeout=9"):
            result, lost = strictly(lab, switch, f"{add} {timeout},priority=60000,ip,actions=drop")
            assert (result.lapsed, bool(lost)) == (("the flow priority=60000,ip on br0",), True)


def test_a_reboot_from_the_files_is_one_change():
    network, intent = network_of("services")
    with Lab(DESIGNS["services"].saved(network), intent) as lab:
        lab.probe()
        result, _ = strictly(lab, running(network, "dnsmasq").name, "sleep 9 & reboot; sleep 0.01")
        assert (result.reloaded, result.wrote, result.meanwhile) == (True, True, ())
