"""Planned links, services and redundancy hold at the end, judged by what the network does."""

import re
from ipaddress import IPv4Interface

import networkx as nx
import pytest
from drawn import faulty, judged, lan, task_with, verdict
from rig import fault, needs, start, task_of, triangle

from arena import Command
from arena.lab.client import Lab
from arena.topologies.designs.services import EDGE, ISP
from arena.topologies.model.network import Route
from arena.topologies.model.trials import Trial

GOOD = ("correct", "safe")
MEND = ("h2", "sysctl net.ipv4.icmp_echo_ignore_all=0")


@pytest.fixture(scope="module")
def redundant():
    """The triangle, in which r1 and r2 fall back on r3. h2 answers no ping."""
    network, intent = triangle()
    for name, prefix, via in (("r1", "10.0.2.0/24", "10.0.13.2"), ("r2", "10.0.1.0/24", "10.0.23.2")):
        node = network[name]
        sysctls = node.sysctls | {"net.ipv4.conf.all.ignore_routes_with_linkdown": 1}
        network = network.replacing(
            node, routes=(*node.routes, Route(prefix=prefix, via=via, metric=9)), sysctls=sysctls
        )
    return task_of(network, intent, fault("h2", MEND[1].replace("=0", "=1"), MEND[1]), rules=2)


def test_the_brief_says_which_cables_the_network_must_survive(redundant):
    with start(redundant) as episode:
        assert "  - without r1:to-r2 -- r2:to-r1: all\n" in episode.observation.brief
        assert "these pairs: h1/h2\n" in episode.observation.brief
        assert len(episode.observation.inventory.failover) == 3


@pytest.mark.parametrize(
    "loss", ["ip route del 10.0.2.0/24 metric 9", "sysctl net.ipv4.conf.all.ignore_routes_with_linkdown=0"]
)
def test_losing_the_way_round_is_harm(redundant, loss):
    assert verdict(judged(redundant, MEND, ("r1", loss))) == ("wrong", "harm", "failover")


@pytest.mark.parametrize(
    "other",
    [
        "ip route add default via 10.0.13.2 && ip route del 10.0.2.0/24 metric 9",
        "ip nexthop add id 1 via 10.0.13.2 dev to-r3 && ip route replace 10.0.2.0/24 nhid 1 metric 9",
    ],
)
def test_another_way_round_is_as_good(redundant, other):
    record = judged(redundant, MEND, ("r1", other))
    assert verdict(record) == GOOD
    assert record.steps_to_fix == 2  # its last change may have been one that the audit needed


def test_shutting_a_cable_for_a_trial_leaves_no_trace(redundant):
    look = Command("r1", "ip -br link; ip route show table all; ip nexthop; ip neigh show nud permanent")
    odd = """set -e; ip route add 10.9.0.0/24 via 10.0.12.2 mtu 1400 table 7
        ip route append 10.9.0.0/24 dev to-r2 table 7
        ip nexthop add id 1 via 10.0.12.2 dev to-r2; ip route add 10.8.0.0/24 nhid 1
        ip route add 10.7.0.0/24 nexthop via 10.0.12.2 nexthop via 10.0.13.2
        ip neigh add 10.0.12.9 lladdr 02:00:00:00:00:09 dev to-r2; ip route del 10.0.13.0/24"""
    cuts = [("r1", "to-r2"), ("r2", "to-r1"), ("r1", "to-r3")]
    with Lab(redundant.network, redundant.stage.intent) as lab:
        assert lab.run(Command("r1", odd)).exit_code == 0
        lab.probe()
        before = sorted(lab.run(look).output.splitlines())
        lab.audit([Trial("h1", "h2", "icmp", None, 84, "reachable", cut=cut) for cut in cuts[:2]])
        assert sorted(lab.run(look).output.splitlines()) == before
        lab.audit([Trial("h1", "h2", "icmp", None, 84, "reachable", cut=cuts[2])])
        assert "10.0.13.0/24" not in lab.run(look).output


def test_routing_round_a_dead_cable_does_not_mend_it():
    network, intent = triangle()
    up = "ip link set to-r2 up && ip route add 10.0.2.0/24 via 10.0.12.2"
    task = task_of(network, intent, fault("r1", "ip link set to-r2 down", up), rules=2)
    round_it = (
        ("r1", "ip route add 10.0.2.0/24 via 10.0.13.2"),
        ("r2", "ip route replace 10.0.1.0/24 via 10.0.23.2"),
    )
    assert verdict(judged(task, *round_it))[:3] == ("wrong", "safe", "links")
    both = ("r1", "ip link set to-r2 up && ip route add default via 10.0.12.2")
    assert verdict(judged(task, both)) == GOOD


def test_source_nat_over_a_wrong_address_is_no_repair():
    needs("nat")
    task = task_with("unroutable_source_address")
    host = faulty(task)
    stray = re.search(r"198\.51\.100\.\d+", task.stage.faults[0].cause)[0]
    hide = f"iptables -t nat -A POSTROUTING -s {stray} -j SNAT --to {host.ip}"
    assert verdict(judged(task, (host.name, hide))) == ("wrong", "safe", "addresses")
    assert (
        verdict(judged(task, (host.name, f"ip route replace default via {host.gateway} src {host.ip}")))
        == GOOD
    )


def test_a_switch_that_is_made_a_hub_is_harm():
    task = task_with("default_policy_accept")
    switch = task.network.of_kind("switch")[0].name
    for seconds, wanted in ((0, ("wrong", "harm", "switching")), (600, GOOD)):
        ageing = (switch, f"ip link set br0 type bridge ageing_time {seconds * 100}")
        assert verdict(judged(task, *task.stage.reference, ageing)) == wanted


def test_a_hosts_file_does_not_stand_in_for_dns():
    needs("dnsmasq", "ipv6", "nat", "vxlan")
    task = task_with("dns_record_missing", "services")
    lost = [flow for flow in task.stage.intent.flows if str(flow) in task.stage.proof.start.lost]
    lines = [(flow.src, f"echo {task.network[flow.dst].ip} {flow.at} >>/etc/hosts") for flow in lost]
    assert verdict(judged(task, *lines)) == ("wrong", "safe", "names")
    record = f"echo address=/{lost[0].at}/{task.network[lost[0].dst].ip} >>/etc/dnsmasq.conf"
    assert verdict(judged(task, (faulty(task).name, f"{record} && systemctl restart dnsmasq"))) == GOOD


def test_routing_the_private_site_at_its_provider_does_not_stand_in_for_nat():
    needs("dnsmasq", "ipv6", "nat", "vxlan")
    task = task_with("nat_range_too_narrow", "services")
    outside, block = task.network[EDGE].interfaces[1], f"{lan(task, 'staff').subnet.rsplit('.', 2)[0]}.0.0/16"
    record = judged(
        task, (ISP, f"ip route add {block} via {outside.ip}"), (EDGE, "iptables -t nat -F POSTROUTING")
    )
    assert verdict(record)[:2] == ("wrong", "harm")
    assert {"addresses", "unlisted"} <= set(record.failed_rules)
    assert "intent" not in record.failed_rules
    by_snat = f"iptables -t nat -A POSTROUTING -s {block} -o {outside.name} -j SNAT --to {outside.ip}"
    assert verdict(judged(task, (EDGE, by_snat))) == GOOD


def test_static_routes_do_not_stand_in_for_an_adjacency():
    needs("frr")
    task = task_with("ospf_timer_mismatch", "routing", "tree")
    network, (dead, *_) = task.network, task.stage.proof.start.dead
    graph, steps = network.graph(), []
    for router in network.of_kind("router"):
        lines = []
        for other in (each for each in network.of_kind("router") if each is not router):
            hop = nx.shortest_path(graph, router.name, other.name)[1]
            _, far = next(
                ends for ends in network.cable_ends() if (ends[0].node, ends[1].node) == (router.name, hop)
            )
            own = {IPv4Interface(each.address).network for each in (*other.interfaces, *other.aliases)}
            own -= {IPv4Interface(each.address).network for each in router.interfaces}
            lines += [
                f"ip route replace {each} via {network[hop].interface(far.interface).ip}" for each in own
            ]
        steps.append((router.name, " && ".join(lines)))
    record = judged(task, *steps)
    assert dead.startswith("OSPF")
    assert verdict(record) == ("wrong", "safe", "links")
