"""Real isisd, on a triangle with a tail: h1 - a, b and c in a ring, then b - d - h2."""

from random import Random

import pytest
from rig import needs, promise

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.frr_conf import vtysh, with_one_path
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Adjacency
from arena.topologies.production.builder import Builder, Machine

DIRECT, TAIL = "IS-IS a:eth0 -- b:eth0", "IS-IS b:eth2 -- d:eth0"


def triangle():
    """With FRR's stock timers."""
    builder = Builder(Random(0))
    routers = {n: builder.add(Machine(n, "router", loopback=f"10.9.9.{i}")) for i, n in enumerate("abcd", 1)}
    for number, router in enumerate(routers.values(), 1):
        router.frr["router isis 1",] = ["is-type level-2-only", f"net 49.0001.0000.0000.000{number}.00"]
    for n, pair in enumerate(("ab", "ac", "bc", "bd")):
        link = builder.cable(*map(routers.get, pair), f"10.0.{n}.1/30", f"10.0.{n}.2/30")
        builder.adjacencies.append(Adjacency(a=link.a, b=link.b, protocol="IS-IS"))
        for end in (link.a, link.b):
            lines = ["ip router isis 1", "isis network point-to-point"]
            routers[end.node].frr[f"interface {end.interface}",] = lines
    for n, name in enumerate("ad", 1):
        host = builder.add(Machine(f"h{n}", "host", gateway=f"10.{n}.0.1"))
        port = builder.cable(host, routers[name], f"10.{n}.0.2/24", f"10.{n}.0.1/24").b.interface
        routers[name].frr[f"interface {port}",] = ["ip router isis 1", "isis passive"]
    network = builder.network("triangle")
    nodes = tuple(map(with_one_path, network.nodes))
    return network.with_all(nodes=nodes), Intent(promises=(promise("h1", "h2"),))


@pytest.fixture(scope="module")
def shared():
    needs("frr")
    with Lab(*triangle()) as lab:
        yield lab


@pytest.fixture
def lab(shared):
    assert shared.probe().evidence.failing == ()
    return shared


def after(lab, machine, *lines):
    assert lab.run(Command(machine, vtysh(*lines))).exit_code == 0
    return lab.probe().evidence


def test_a_wrong_key_ends_an_adjacency_in_that_very_step_and_traffic_goes_round(lab):
    assert after(lab, "a", "interface eth0", "isis password md5 other").failing == (DIRECT,)
    assert after(lab, "a", "interface eth0", "no isis password").failing == ()


def test_a_long_hold_time_is_waited_out(lab):
    assert after(lab, "d", "interface eth0", "isis hello-interval 40").failing == ()
    lab.run(Command("d", "tc qdisc add dev eth0 root pfifo limit 0"))
    assert TAIL in lab.probe().evidence.dead
    assert "Up" not in lab.run(Command("b", "vtysh -c 'show isis neighbor' | grep eth2")).output
    lab.run(Command("d", "tc qdisc del dev eth0 root"))
    assert after(lab, "d", "interface eth0", "no isis hello-interval").failing == ()


def test_an_lsp_that_is_held_back_for_minutes_is_charged_to_its_own_step(lab):
    assert after(lab, "d", "router isis 1", "lsp-gen-interval 120", "set-overload-bit").failing == ()
    assert after(lab, "d", "interface eth1", "no ip router isis 1").lost
    assert after(lab, "d", "interface eth1", "ip router isis 1", "isis passive").failing == ()
    assert after(lab, "d", "router isis 1", "no lsp-gen-interval", "no set-overload-bit").failing == ()


@pytest.mark.parametrize(("machine", "is_harm"), [("d", True), ("c", False)])
def test_clearing_neighbours_loses_the_traffic_that_has_no_way_round(lab, machine, is_harm):
    result = lab.run(Command(machine, "vtysh -c 'clear isis neighbor'"), strict=True)
    assert result.meanwhile
    assert any(each.lost for each in result.meanwhile) == is_harm
    assert lab.probe().evidence.failing == ()


def test_isisd_ages_its_neighbours_by_the_labs_clock(lab):
    after(lab, "a", "interface eth1", "description spare")
    after(lab, "a", "interface eth1", "no description")
    assert (
        "m" in lab.run(Command("a", "vtysh -c 'show isis neighbor detail' | grep -om1 'Last: [^ ]*'")).output
    )


def test_a_router_with_one_path_installs_no_second_of_equal_cost(lab):
    assert after(lab, "a", "interface eth0", "isis metric 20").failing == ()
    route = lab.run(Command("a", "ip route show 10.2.0.0/24")).output
    assert (route.count("via"), "via 10.0.0.2" in route) == (1, True)
    assert after(lab, "a", "interface eth0", "no isis metric").failing == ()
