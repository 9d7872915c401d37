import re
from collections import Counter
from random import Random

import networkx as nx
import pytest

from arena.errors import InputError
from arena.topologies.designs.base import DESIGNS
from arena.topologies.model.frr_conf import PATH, UNSAVED, config_of

ROUTERS = {"small": range(20, 25), "medium": range(33, 39), "large": range(53, 59)}
DRAWS = [*(("small", seed) for seed in range(12)), ("medium", 0), ("medium", 1), ("large", 0)]


def draw(size, seed):
    return DESIGNS["fabric"].draw(None, size, (), Random(seed))


@pytest.fixture(scope="module", params=DRAWS, ids=str)
def drawn(request):
    return request.param[0], *draw(*request.param)


def test_a_seed_gives_one_fabric():
    assert draw("small", 1) == draw("small", 1) != draw("small", 2)


def test_a_fabric_has_no_other_shape_and_no_exact_size():
    for topology, size in (("ring", "small"), (None, 30)):
        with pytest.raises(InputError, match="always a clos"):
            DESIGNS["fabric"].draw(topology, size, (), Random(0))


def test_it_is_as_large_as_its_size_says(drawn):
    size, network, intent = drawn
    assert len(network.of_kind("router")) in ROUTERS[size]
    assert 10 <= len(network.unlisted) <= 15
    if size == "small":
        assert 140 <= len(intent.flows) <= 200
        assert 20 <= len(intent.way_flows) <= 40
        assert sum(len(text) for node in network.nodes for text in node.files.values()) > 230_000


def test_no_one_cable_parts_its_routers_and_each_has_a_session(drawn):
    _, network, _ = drawn
    routers = network.graph().subgraph(node.name for node in network.of_kind("router"))
    assert nx.is_k_edge_connected(nx.Graph(routers), 2)
    assert len(network.adjacencies) == routers.number_of_edges()


def test_no_address_is_given_twice(drawn):
    _, network, _ = drawn
    planned = [port.ip for node in network.nodes for port in node.interfaces if port.address]
    added = [ip for node in network.nodes for ip in re.findall(r"address add ([\d.]+)", node.setup)]
    assert {ip for ip, count in Counter(planned + added).items() if count > 1} == {
        network.anycasts[0].address
    }


def test_every_flow_has_ports_and_every_host_a_flow_that_must_work(drawn):
    _, network, intent = drawn
    assert all(flow.port for flow in (*intent.flows, *network.unlisted))
    used = {name for flow in intent.flows if flow.expected == "reachable" for name in (flow.src, flow.dst)}
    assert used == {host.name for host in network.of_kind("host")} - {network.monitor}


def test_no_two_tiers_hash_the_same_fields(drawn):
    _, network, _ = drawn
    hashed = {(r.role, r.sysctls["net.ipv4.fib_multipath_hash_fields"]) for r in network.of_kind("router")}
    assert len(hashed) == len(dict(hashed)) == len({fields for _, fields in hashed})


def test_every_list_and_map_that_is_used_is_defined_once(drawn):
    _, network, _ = drawn
    kinds = {
        r"^route-map (\S+)": r"^ +\S.* route-map (\S+)",
        r"^ip prefix-list (\S+)": r"^ +\S.* prefix-list (\S+)",
        r"^bgp community-list standard (\S+)": r"match community (\S+)",
        r"^bgp as-path access-list (\S+)": r"(?:match as-path|filter-list) (\S+)",
    }
    for router in network.of_kind("router"):
        text = router.files[PATH]
        for defined, used in kinds.items():
            assert set(re.findall(used, text, re.M)) <= set(re.findall(defined, text, re.M))
        assert max(Counter(re.findall(r"^(.* seq \d+) ", text, re.M)).values()) == 1
        assert config_of(router).render() == text


def test_it_has_both_filters_and_lines_that_were_never_saved(drawn):
    _, network, _ = drawn
    assert {"/etc/nftables.conf", "/etc/iptables/rules.v4"} <= {
        p for node in network.nodes for p in node.files
    }
    assert sum(bool(node.files.get(UNSAVED)) for node in network.nodes) >= 2
