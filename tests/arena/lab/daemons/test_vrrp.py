"""Real vrrpd: h1 is behind the pair a and b, and h2 behind c, which has a cable to each."""

from random import Random

import pytest
from daemon_networks import dropping
from rig import needs, promise

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.frr_conf import vtysh
from arena.topologies.model.intent import Intent, Way
from arena.topologies.model.network import Adjacency, End
from arena.topologies.production.builder import Builder, Machine

PAIR = "VRRP a:eth0 -- b:eth0"
BY_MASTER = Way(
    rule="prefers", sources=("h1",), destinations=("h2",), port=7, places=(End(node="a", interface="eth0"),)
)
ASTRAY = str(BY_MASTER.flows[0])


def pair():
    """With FRR's stock timers."""
    builder = Builder(Random(0))
    switch, far = builder.add(Machine("s", "switch")), builder.add(Machine("c", "router"))
    for n, (name, priority) in enumerate((("a", 150), ("b", 110)), 2):
        router = builder.add(Machine(name, "router", sysctls={"net.ipv4.conf.all.arp_ignore": 1}))
        builder.cable(router, switch, f"10.1.0.{n}/24")
        builder.cable(router, far, f"10.0.{n}.1/30", f"10.0.{n}.2/30")
        router.frr["interface eth0",] = ["vrrp 7", f"vrrp 7 priority {priority}", "vrrp 7 ip 10.1.0.1"]
        router.setup += [
            "ip link add v link eth0 address 00:00:5e:00:01:07 type macvlan mode bridge",
            "ip address add 10.1.0.1/32 dev v",
            "ip link set v up",
            f"ip route add default via 10.0.{n}.2",
        ]
    far.setup.append("ip route add 10.1.0.0/24 via 10.0.3.1")
    builder.cable(builder.add(Machine("h1", "host", gateway="10.1.0.1")), switch, "10.1.0.9/24")
    builder.cable(builder.add(Machine("h2", "host", gateway="10.2.0.1")), far, "10.2.0.9/24", "10.2.0.1/24")
    a, b = (End(node=name, interface="eth0") for name in "ab")
    builder.adjacencies.append(Adjacency(a=a, b=b, protocol="VRRP"))
    return builder.network("pair"), Intent(promises=(promise("h1", "h2"),), ways=(BY_MASTER,))


@pytest.fixture(scope="module")
def shared():
    needs("frr", "macvlan")
    with Lab(*pair()) as lab:
        yield lab


@pytest.fixture
def lab(shared):
    assert shared.probe().evidence.failing == ()
    return shared


def after(lab, machine, command):
    assert lab.run(Command(machine, command)).exit_code == 0
    return lab.probe().evidence.failing


def test_a_cold_request_for_the_virtual_address_is_never_taken_for_lost(lab):
    assert {lab.probe(fully=True).evidence.failing for _ in range(100)} == {()}


def test_the_other_master_is_still_a_healthy_pair_and_only_the_way_differs(lab):
    assert after(lab, "a", vtysh("interface eth0", "vrrp 7 priority 100")) == (ASTRAY,)
    assert after(lab, "a", vtysh("interface eth0", "vrrp 7 priority 150")) == ()


def test_two_masters_are_no_pair(lab):
    assert PAIR in after(lab, "b", dropping("eth0", "ip protocol 112"))
    assert after(lab, "b", "nft delete table ip t") == ()


def test_the_backup_takes_over_in_the_same_step_however_seldom_its_master_spoke(lab):
    assert after(lab, "a", vtysh("interface eth0", "vrrp 7 advertisement-interval 40000")) == ()
    assert set(after(lab, "s", "ip link set eth0 down")) == {"a:eth0 -- s:eth0", PAIR, ASTRAY}
    assert after(lab, "s", "ip link set eth0 up") == ()
    assert after(lab, "a", vtysh("interface eth0", "vrrp 7 advertisement-interval 1000")) == ()


def test_a_pair_with_a_member_shut_is_down_though_traffic_flows(lab):
    assert set(after(lab, "a", vtysh("interface eth0", "vrrp 7 shutdown"))) == {PAIR, ASTRAY}
    assert after(lab, "a", vtysh("interface eth0", "no vrrp 7 shutdown")) == ()


def test_only_the_daemons_that_the_file_names_run(lab):
    status = lab.run(Command("a", "ls /run/frr")).output
    assert ("vrrpd.vty" in status, "isisd.vty" in status) == (True, False)
