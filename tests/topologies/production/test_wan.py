"""What the design `wan` draws, without a lab."""

import re
from collections import Counter
from functools import cache
from ipaddress import IPv4Interface
from random import Random

import networkx as nx
import pytest

from arena.errors import InputError
from arena.topologies.designs.base import DESIGNS
from arena.topologies.model.firewall import RULESETS
from arena.topologies.model.frr_conf import PATH, UNSAVED, Config, config_of
from arena.topologies.production.habits import Style, leave_leftovers

SOME = [*(("small", seed) for seed in range(12)), ("medium", 0), ("medium", 1), ("large", 0), ("large", 1)]
ROUTERS = {"small": range(20, 26), "medium": range(33, 41), "large": range(52, 61)}


def draw(size, seed):
    return DESIGNS["wan"].draw(None, size, (), Random(seed))


drawn = cache(draw)
each_network = pytest.mark.parametrize(("size", "seed"), SOME)


def test_a_seed_gives_one_network_and_seeds_give_both_cores():
    assert draw("small", 3) == drawn("small", 3) != drawn("small", 4)
    assert {drawn(*each)[0].family for each in SOME} == {"wan/isis", "wan/ospf"}


@pytest.mark.parametrize(("topology", "size"), [("ring", "small"), (None, 50)])
def test_it_takes_no_other_shape_and_no_number_for_a_size(topology, size):
    with pytest.raises(InputError, match="choose a size of small"):
        DESIGNS["wan"].draw(topology, size, (), Random(0))


@each_network
def test_it_is_as_large_and_as_lived_in_as_promised(size, seed):
    network, intent = drawn(size, seed)
    assert len(network.of_kind("router")) in ROUTERS[size]
    assert 10 <= len(network.unlisted) <= 15
    assert sum(bool(node.files.get(UNSAVED)) for node in network.nodes) >= 2
    assert [node.role for node in network.nodes if node.is_foreign] == ["provider"] * 2
    if size == "small":
        assert 250 <= len(intent.flows) <= 400
        assert 30 <= len(intent.way_flows) <= 50
        assert 250_000 <= sum(len(text) for node in network.nodes for text in node.files.values()) <= 400_000


@each_network
def test_no_aggregate_leaves_its_origin_to_a_race(size, seed):
    texts = "".join(node.files.get(PATH, "") for node in drawn(size, seed)[0].nodes)
    assert set(re.findall(r"aggregate-address \S+(.*)", texts)) == {" origin igp"}


@each_network
def test_each_ruleset_leaves_room_in_the_one_message_that_loads_it(size, seed):
    for node in drawn(size, seed)[0].nodes:
        text = "".join(node.files.get(path, "") for path in RULESETS.values())
        assert text.count("\n-A ") <= 190
        assert text.count(" counter ") <= 230


@each_network
def test_no_two_interfaces_have_one_address(size, seed):
    network, _ = drawn(size, seed)
    planned = [port.ip for node in network.nodes for port in node.interfaces if port.address]
    added = (re.findall(r"address add (\S+) dev (?!vrrp)", node.setup) for node in network.nodes)
    counts = Counter([*planned, *(str(IPv4Interface(each).ip) for own in added for each in own)])
    assert max(counts.values()) == 1


@each_network
def test_every_list_and_map_that_a_router_names_is_defined_there(size, seed):
    forms = {
        r"(?:address |neighbor \S+ )prefix-list (\S+)": "ip prefix-list",
        r"(?:neighbor \S+ route-map|redistribute \S+ route-map|call) (\S+)": "route-map",
        r"match community (\S+)": "bgp community-list standard",
        r"(?:match as-path|filter-list) (\S+)": "bgp as-path access-list",
    }
    for node in drawn(size, seed)[0].nodes:
        text = node.files.get(PATH, "")
        for use, definition in forms.items():
            assert all(f"\n{definition} {name} " in text for name in re.findall(use, text))
        assert not text or config_of(node).render() == text


def test_no_leftover_takes_the_name_of_a_map_that_is_in_use():
    left = Config()
    for seed in range(300):
        leave_leftovers(left, Style(("", "", ""), "-", False, 10), "10.0.0.0/16", Random(seed))
    names = {section[0].split()[1] for section in left if section}
    for node in (node for each in SOME for node in drawn(*each)[0].nodes):
        used = re.findall(r"^ +(?:.* route-map|call) (\S+)", node.files.get(PATH, ""), re.MULTILINE)
        spelled = {re.sub(r"^(rm|map|pol)-", "", name.lower().replace("_", "-")) for name in used}
        assert not spelled & names


@each_network
def test_the_core_has_one_shortest_path_between_any_two_routers_without_any_one_cable(size, seed):
    network, graph = drawn(size, seed)[0], nx.Graph()
    for link in network.links:
        if {network[link.a.node].role, network[link.b.node].role} == {"core"}:
            lines = "\n".join(config_of(network[link.a.node])[f"interface {link.a.interface}",])
            graph.add_edge(link.a.node, link.b.node, weight=int(re.search(r"(cost|metric) (\d+)", lines)[2]))
    for lost in ([], *([edge] for edge in graph.edges)):
        rest = nx.restricted_view(graph, [], lost)
        assert {len([*nx.all_shortest_paths(rest, a, b, "weight")]) for a in graph for b in graph} == {1}


@each_network
def test_the_notes_give_every_hosts_virtual_gateway_and_every_address_that_is_called(size, seed):
    network, intent = drawn(size, seed)
    real = {port.ip for node in network.nodes for port in node.interfaces if port.address}
    wanted = {node.gateway for node in network.nodes} | {line.at for line in intent.promises}
    assert wanted - real - {None} <= set(re.findall(r"\d+\.\d+\.\d+\.\d+", " ".join(network.notes)))
