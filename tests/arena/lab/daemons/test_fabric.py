import os
import re
from pathlib import Path
from random import Random

import pytest
from rig import needs

from arena.evidence import Evidence
from arena.lab.client import Lab
from arena.lab.daemons.supervisor import STARTS_PER_CORE
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.model.frr_conf import PATH, UNSAVED
from arena.topologies.model.trials import Reach, Trial


def draw(seed, size="small"):
    needs("frr", "vxlan", "ipv6")
    return DESIGNS["fabric"].draw(None, size, (), Random(seed))


def rejected(lab, network):
    """The lines that a router's files have, and its running configuration lacks."""
    for router in network.of_kind("router"):
        lab.run(Command(router.name, "vtysh -c 'show running-config' >/tmp/running"))
    return {
        (name, line)
        for name, running in lab.read("/tmp/running").items()
        for line in {*map(str.strip, (network[name].files[PATH] + network[name].files[UNSAVED]).splitlines())}
        - {*map(str.strip, running.decode().splitlines())}
    }


def tenant_port(network):
    """A tenant's host, and the end of its cable at the leaf."""
    return next((near.node, far) for near, far in network.cable_ends() if network[near.node].role == "tenant")


def check_few_routers_started_at_once(lab, network):
    """All at once on a slow core, they ran into the time-out of `vtysh -b`, and began half configured."""
    times = "stat -c %.9Y /run/frr/{zebra,bgpd}.pid"
    said = (lab.run(Command(router.name, times)).output for router in network.of_kind("router"))
    spans = [tuple(map(float, each.split())) for each in said]
    at_once = max(sum(first <= moment < last for first, last in spans) for moment, _ in spans)
    assert 1 <= at_once <= STARTS_PER_CORE * len(os.sched_getaffinity(0))


def check_a_quick_bounce_leaves_all_paths(lab, network):
    end = next(each.b for each in network.adjacencies if network[each.a.node].role == "leaf")
    lab.run(Command(end.node, f"ip link set {end.interface} down; ip link set {end.interface} up"))
    assert lab.probe().evidence == Evidence()


def check_a_reset_is_seen_by_the_name_of_its_interface(lab, network):
    session = next(each for each in network.adjacencies if network[each.a.node].role == "leaf")
    result = lab.run(Command(session.a.node, f"vtysh -c 'clear bgp {session.a.interface}'"), strict=True)
    assert [(found.lost, found.dead) for found in result.meanwhile] == [((), (str(session),))]


def check_learned_addresses_are_neither_writes_nor_trouble(lab, network):
    host, port = tenant_port(network)
    mac = network[host].interfaces[0].mac
    learning = (
        f"bridge fdb del {mac} dev {port.interface} master; bridge link set dev {port.interface} learning on"
    )
    assert lab.run(Command(port.node, learning), strict=True).wrote
    assert lab.probe().evidence == Evidence()
    looking = "vtysh -c 'show evpn mac vni all' >/tmp/seen; sleep 0.01; bridge fdb"
    assert not lab.run(Command(port.node, looking), strict=True).wrote


def check_the_probe_keeps_addresses_from_evpn(lab, network):
    """While FRR put one back, its frames were flooded, and so seemed to spread."""
    leaf = network[tenant_port(network)[1].node]
    tunnel, mac = re.search(r"add (\S+) type vxlan", leaf.setup)[1], "02:00:00:00:99:99"
    lab.run(Command(leaf.name, f"bridge fdb add {mac} dev {tunnel} dst 192.0.2.1 self extern_learn dynamic"))
    lab.probe()
    assert mac in lab.run(Command(leaf.name, "bridge fdb")).output


def check_a_tunnel_without_its_tos_keeps_to_one_uplink(lab, network):
    leaf = network[tenant_port(network)[1].node]
    tunnel = re.search(r"add (\S+) type vxlan", leaf.setup)[1]
    lab.run(Command(leaf.name, f"ip link set {tunnel} type vxlan tos 0"))
    found = lab.probe().evidence
    assert (found.lost, len(found.astray)) == ((), 1)


def test_a_fabric_meets_its_intent_and_is_judged_through_what_operators_do():
    network, intent = draw(6)
    with Lab(network, intent) as lab:
        assert lab.probe().evidence == Evidence()
        assert not rejected(lab, network)
        check_few_routers_started_at_once(lab, network)
        check_a_quick_bounce_leaves_all_paths(lab, network)
        check_a_reset_is_seen_by_the_name_of_its_interface(lab, network)
        check_learned_addresses_are_neither_writes_nor_trouble(lab, network)
        check_the_probe_keeps_addresses_from_evpn(lab, network)
        check_a_tunnel_without_its_tos_keeps_to_one_uplink(lab, network)


@pytest.mark.opt_in
@pytest.mark.parametrize(("size", "seed"), [*(("small", n) for n in range(20)), ("medium", 0), ("large", 0)])
def test_every_fabric_is_healthy_and_frr_takes_all_its_lines(size, seed):
    network, intent = draw(seed, size)
    with Lab(network, intent) as lab:
        assert lab.probe().evidence == Evidence()
        assert not rejected(lab, network)


@pytest.mark.opt_in
@pytest.mark.parametrize("seed", range(4))
def test_protected_flows_hold_without_any_one_cable(seed):
    network, intent = draw(seed)
    lines = [each for each in intent.promises if each.is_protected]
    flows = [each.flow(a, b) for each in lines for a in each.sources for b in each.destinations if a != b]
    with Lab(network, intent) as lab:
        assert lab.probe().evidence == Evidence()
        for n, cable in enumerate(network.adjacencies):
            end = (cable.a, cable.b)[(n + seed) % 2]
            cut = end.node, end.interface
            trials = [
                Trial(f.src, f.dst, f.protocol, f.port, f.size, f.expected, at=f.at, cut=cut) for f in flows
            ]
            wanted = {"reachable": Reach.ANSWERED, "blocked": Reach.NOWHERE}
            fates = zip(trials, lab.audit(trials), strict=True)
            assert [str(trial) for trial, found in fates if found.reach != wanted[trial.expected]] == []
        assert lab.probe().evidence == Evidence()


@pytest.mark.opt_in
def test_a_broken_path_costs_the_same_flows_under_any_key_that_all_routers_share():
    """As before Linux 6.11, where each boot draws one."""
    if not Path("/proc/sys/net/ipv4/fib_multipath_hash_seed").exists():
        pytest.skip("this kernel has no seed for the hash")
    network, intent = draw(1)
    top = next(node.name for node in network.nodes if node.role == "super-spine")
    with Lab(network, intent) as lab:
        found = set()
        for key in range(1, 9):
            for router in network.of_kind("router"):
                lab.run(Command(router.name, f"sysctl net.ipv4.fib_multipath_hash_seed={key}"))
            lab.run(Command(top, "sysctl net.ipv4.ip_forward=1"))
            assert lab.probe().evidence == Evidence()
            lab.run(Command(top, "sysctl net.ipv4.ip_forward=0"))
            found.add(lab.probe().evidence)
        assert len(found) == 1
        assert found.pop().lost
