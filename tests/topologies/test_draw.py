from ipaddress import IPv4Network
from itertools import combinations
from random import Random

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena import Command
from arena.lab.client import Lab
from arena.topologies.designs import netarena
from arena.topologies.draw import draw_network
from arena.topologies.model.network import Network
from arena.topologies.model.paths import Paths
from arena.topologies.site.families import FAMILIES

NODES = {"small": range(9, 15), "medium": range(26, 35), "large": range(90, 111)}


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(FAMILIES)), st.sampled_from(["small", "small", "medium", "large"]), st.integers())
def test_a_drawn_network_is_sound(family, size, seed):
    network, intent = draw_network(family, size, Random(seed))
    assert len(network.nodes) in NODES[size]
    assert nx.is_connected(network.graph())
    assert Network.model_validate_json(network.model_dump_json(exclude_defaults=True)) == network

    ports = [port for node in network.nodes for port in node.interfaces]
    addressed = [port for port in ports if port.address]
    assert len({port.mac for port in ports}) == len(ports)
    assert len({port.ip for port in addressed}) == len(addressed)
    subnets = {IPv4Network(port.subnet) for port in addressed}
    assert not any(a.overlaps(b) for a, b in combinations(subnets, 2))

    hosts = [host.name for host in network.of_kind("host")]
    pings = {(flow.src, flow.dst) for flow in intent.flows if flow.protocol == "icmp" and flow.size == 84}
    assert len(pings) == len(hosts) * (len(hosts) - 1)
    sorts = {(flow.protocol, flow.expected) for flow in intent.flows}
    assert len(sorts) == 6
    assert any(flow.size == 1500 for flow in intent.flows)
    paths = Paths(network)
    assert all(paths.path(src, dst) for src, dst in sorted(pings)[:200])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_seed_decides_the_network(family):
    first, again, other = (draw_network(family, "small", Random(seed)) for seed in (1, 1, 2))
    assert first == again
    assert first[0]["h1"].ip != other[0]["h1"].ip


@pytest.mark.parametrize(("family", "size"), [*((f, "medium") for f in FAMILIES), ("isp", "large")])
def test_a_healthy_network_meets_its_intent(family, size):
    with Lab(*draw_network(family, size, Random(family))) as lab:
        assert lab.probe().evidence.failing == ()


def test_floating_routes_take_over_just_where_the_model_says_they_do():
    network, intent = draw_network("waxman", "medium", Random(0))
    paths = Paths(network)
    pairs = {(flow.src, flow.dst) for flow in intent.flows if flow.expected == "reachable"}
    used = {hop.out.name for pair in pairs for hop in paths.path(*pair)}
    survived = 0
    for link in network.links:
        cut = link.a.interface, link.b.interface
        if network[link.a.node].kind == network[link.b.node].kind == "router" and used.intersection(cut):
            with Lab(network, intent) as lab:
                lab.run(Command(link.a.node, f"ip link set {link.a.interface} down"))
                lost = {(flow.src, flow.dst) for flow in lab.probe().violations}
            assert lost == {(a, b) for a, b in pairs if not (paths.path(a, b, cut) and paths.path(b, a, cut))}
            survived += not lost
    assert survived


def test_netarenas_network_has_its_names_and_addresses():
    network, intent = netarena.build(3, 2)
    assert [(port.name, port.address) for port in network["r0"].interfaces] == [
        (f"r0-eth{n}", f"192.168.{n}.1/24") for n in (1, 2, 3)
    ]
    assert (network["h4"].interfaces[0].name, network["h4"].ip) == ("h4-eth0", "192.168.2.101")
    assert len(intent.flows) == 7 * 6
