import json
import time
from itertools import count
from random import Random

import networkx as nx
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from places import ROOT

from arena import InputError
from arena.topologies.draw import draw_network
from arena.topologies.files import document
from arena.topologies.files.reading import TopologyFile

FIXTURES = ROOT / "tests/fixtures/topologies"
OFFICE = ROOT / "examples/office.yaml"
SAMPLES = [OFFICE, FIXTURES / "backbone.gml", FIXTURES / "backbone.graphml"]
TOPOS = FIXTURES / "mininet_topos.py"
SEEDED = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("files"), count()

    def save(name, content):
        path = folder / str(next(numbers)) / name
        path.parent.mkdir()
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def drawn(path, seed=0, protocol=None):
    return draw_network(path, "small", Random(seed), protocol)


def remarks(path):
    return TopologyFile.read(path).plan.sketch.remarks


def test_the_schema_is_current_and_accepts_the_example():
    """To bring it up to date, run `arena schema > docs/topology.schema.json`."""
    shipped = json.loads((ROOT / "docs/topology.schema.json").read_text())
    assert shipped == document.schema()
    Draft202012Validator.check_schema(shipped)
    example, validator = yaml.safe_load(OFFICE.read_text()), Draft202012Validator(shipped)
    assert validator.is_valid(example)
    assert not validator.is_valid(example | {"nodes": {"r1": "hub"}})
    assert not validator.is_valid(example | {"links": [["r1"]]})


@pytest.mark.parametrize("seed", range(3))
def test_what_the_file_gives_is_kept_and_the_rest_is_filled_in(seed):
    network, intent = drawn(OFFICE, seed)
    assert list(network.by_name) == list(yaml.safe_load(OFFICE.read_text())["nodes"])
    assert (network["web"].ip, network["web"].gateway) == ("10.1.0.10", "10.1.0.1")
    assert network["db"].interfaces[0].subnet == "10.1.0.0/24"
    assert network["edge"].interfaces[0].address == "10.0.0.2/30"
    assert network["core"].interfaces[0].name == "wan0"
    defaults = [
        (r.dev, r.metric) for r in network["branch"].routes if r.prefix == "0.0.0.0/0" and not r.table
    ]
    assert defaults == [("branch-eth0", 0), ("branch-eth1", 100)]
    expected = {str(flow): flow.expected for flow in intent.flows}
    assert expected["kiosk -> web tcp/443 84B"] == expected["web -> kiosk icmp 84B"] == "reachable"
    assert expected["kiosk -> web icmp 84B"] == expected["bob -> db tcp/5432 84B"] == "blocked"
    assert len(expected) == 5 * 4 + 4 + 1 + 2 + 3


def test_json_gives_what_yaml_does(saved):
    network, intent = drawn(saved("office.json", json.dumps(yaml.safe_load(OFFICE.read_text()))))
    assert (network.nodes, intent) == (drawn(OFFICE)[0].nodes, drawn(OFFICE)[1])


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.suffix)
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_file_loads_however_it_was_saved(saved, sample, encoding, ending):
    content = sample.read_text("utf-8").replace("\n", ending).encode(encoding)
    assert drawn(saved(sample.name, content)) == drawn(sample)


@pytest.mark.parametrize("sample", SAMPLES[1:], ids=lambda path: path.suffix)
def test_a_zoo_graph_gets_lans_and_valid_names(saved, sample):
    network, _ = drawn(sample)
    assert [node.name for node in network.of_kind("router")] == [
        "Malmo",
        "Kobenhavn-H",
        "None",
        "None-2",
        "Oslo",
    ]
    assert network.graph().number_of_edges("Malmo", "Kobenhavn-H") == 2
    assert {host.role for host in network.of_kind("host")} == {"servers", "staff", "guests"}
    assert remarks(sample)[-2:] == [
        "left out links from a node to itself: None (id 3) -- None (id 3)",
        "renamed Malmö to Malmo, 'København H' to Kobenhavn-H, None (id 3) to None-2",
    ]
    assert drawn(sample, protocol="bgp")[0].graph().number_of_edges("Malmo", "Kobenhavn-H") == 1
    assert drawn(saved(sample.name, sample.read_text("utf-8").encode("latin-1")))[0] == network
    assert drawn(sample, 1)[0]["h1"].ip != network["h1"].ip
    assert len(draw_network(sample, "medium", Random(0))[0].nodes) > 20


def test_yaml_words_stay_names_and_aliases_work(saved):
    text = """
    nodes: {no: &pc {kind: Host, role: staff}, 010: {<<: *pc, role: servers}, on: switch}
    links:\N{NO-BREAK SPACE}[[no, on], [010, on]]
    """
    network, _ = drawn(saved("a.yml", text))
    assert [(node.name, node.role) for node in network.nodes] == [
        ("no", "staff"),
        ("h010", "servers"),
        ("on", None),
    ]


def test_a_topo_keeps_its_addresses_and_loses_its_loop(capsys):
    network, _ = drawn(f"{TOPOS}:Ring,5")
    assert capsys.readouterr().out == ""
    assert nx.is_tree(network.graph())
    assert (len(network.nodes), network["h5"].interfaces[0].address) == (10, "10.0.0.5/8")
    assert remarks(f"{TOPOS}:square") == [
        "these options have no effect: bw",
        "left out links that close a loop of switches, as spanning tree would: s3 -- s4",
    ]
    router = drawn(f"{TOPOS}:Routed")[0]["gw"]
    assert [(port.name, port.address) for port in router.interfaces] == [
        ("lan0", "192.168.1.1/24"),
        ("gw-eth1", "172.16.0.1/30"),
        ("gw-eth2", "10.9.9.9/8"),
    ]


def test_a_file_that_changes_after_it_was_read_changes_nothing(saved):
    file = TopologyFile.read(path := saved(OFFICE.name, OFFICE.read_bytes()))
    path.unlink()
    assert drawn(file) == drawn(OFFICE)


def office(old, new):
    assert old in OFFICE.read_text()
    return OFFICE.read_text().replace(old, new)


def gml(graph):
    return "\n".join(nx.generate_gml(graph))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
LOOP = office("  core: router", "  core: {kind: router, gateway: branch}")
MISTAKES = [
    ("a.yaml", office("  - [edge, kiosk]\n", ""), "line 17: the network is not connected: .* to kiosk$"),
    ("a.yaml", office("10.2.0.11/24", "10.1.0.10/24"), "web and alice both have the address 10.1.0.10"),
    ("a.yaml", office("10.2.0.11/24", "10.1.9.9/16"), "10.1.9.9/16 of alice overlaps 10.1.0.10/24 of web"),
    ("a.yaml", office("bob: {", "bob: {address: 10.3.0.1/24, "), "of bob and .* of alice are in different"),
    ("a.yaml", office("10.2.0.11/24", "10.2.0.11"), "line 15: 10.2.0.11 of alice needs a prefix length"),
    ("a.yaml", office("10.2.0.11/24", "10.2.0.255/24"), "first or last address"),
    ("a.yaml", office("10.2.0.11/24", "127.0.0.2/8"), "loopback"),
    ("a.yaml", office("10.2.0.11/24", "2001:db8::1/64"), "is no IPv4 address"),
    ("a.yaml", office("10.2.0.11/24", "10.2.0.1/30"), "10.2.0.0/30 has no address left for bob"),
    (
        "a.yaml",
        office("gateway: 10.1.0.1", "gateway: 10.7.0.1"),
        "line 13: .* no router on one of its subnets",
    ),
    ("a.yaml", office(", metric: 100", ""), "line 10: .* given twice"),
    ("a.yaml", LOOP, "line 4: by the route of core to 0.0.0.0/0, packets for kiosk .* loop"),
    ("a.yaml", office("[rack, db]", "[rack, bd]"), "line 25: a link ends at bd"),
    ("a.yaml", office("[rack, db]", "[rack, db, web]"), "line 25: .* two ends"),
    ("a.yaml", office("[edge, branch]", "[edge, bob]"), "the host bob has links to edge, floor"),
    ("a.yaml", office("  db:", "  web:"), "line 14: the key 'web' is given twice"),
    ("a.yaml", office("role: guests", "rôle: guests"), "line 17: nodes.kiosk.rôle: unknown key"),
    ("a.yaml", office("from: guests", "from: gests"), "line 36: gests is no host and no role"),
    (
        "a.yaml",
        office("from: web,", "from: all,"),
        "line 35: .* must be blocked, but is reachable by .* line 33",
    ),
    ("a.yaml", office(", port: 443", ""), "line 32: .* needs a port"),
    ("a.yaml", office("  edge: router", "\tedge: router"), "line 5: not valid YAML .* indent with spaces"),
    ("a.yaml", "nodes: !!python/object/apply:os.getcwd []", "the tag .* is not allowed"),
    ("a.yaml", BOMB, "more than 100000 values"),
    ("a.yaml", "nodes: &a [*a]", "contains itself"),
    ("a.yaml", "[" * 200_000, "nest(ed more than|ing depth)"),
    ("a.yaml", "#" * 3_000_000, "larger than 2 MiB"),
    ("a.yaml", "nodes: {s1: switch, r1: router}\nlinks: [[s1, r1]]", "at least two hosts"),
    ("a.json", '{"nodes": {"a": "host",}}', "line 1, column .*: not valid JSON"),
    ("a.json", '{"nodes": {"a": "router"}, "links": [["a", "b"]]}', "links.0: a link ends at b"),
    ("a.json", "", "is empty"),
    ("a.gml", gml(nx.empty_graph(20_000)), "has 20000 nodes; .* at most 500"),
    ("a.gml", gml(nx.complete_graph(46)), "has 1035 links; .* at most 1000"),
    ("a.gml", gml(nx.star_graph(200)), "has 201 routers"),
    ("a.gml", gml(nx.path_graph(70)), "69 routers lie between '0' and '69'"),
    ("a.gml", gml(nx.Graph(["ab", "bc", "xy"])), "no link leads from a to x, y"),
    ("a.gml", "graph [\n node [ id 0 ]\n node [ id ? ]\n]", "line 3: not valid GML"),
    (
        "a.graphml",
        '<graphml><graph><node id="a"/><node id="a"/></graph></graphml>',
        "two nodes have the id 'a'",
    ),
    ("a.graphml", '<graphml><graph><edge source="a" target="b"/></graph></graphml>', "edge 1: no node has"),
    ("a.graphml", '<!DOCTYPE g [<!ENTITY a "b">]><graphml/>', "entities"),
    ("a.graphml", "<graphml>\n<graph>", "not valid GraphML .* line 2"),
    ("a.py", TOPOS.read_text(), "needs the name of its class; give a.py:Ring or a.py:Routed or a.py:square"),
    ("a.py", "\nimport no_such_module", "line 2: ModuleNotFoundError"),
    ("a.vsdx", "graph {}", "must end in one of"),
]


@pytest.mark.parametrize(("name", "content", "message"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_is_named_with_its_place_and_quickly(saved, name, content, message):
    path, start = saved(name, content), time.process_time()
    with pytest.raises(InputError, match=message) as caught:
        drawn(path)
    assert time.process_time() - start < 3
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)


@SEEDED
@given(
    st.lists(
        st.text(st.characters(categories=("L", "N", "P", "S", "Zs")), max_size=20), min_size=1, max_size=8
    ),
    st.sampled_from([nx.MultiGraph, nx.MultiDiGraph]),
    st.sampled_from(["gml", "graphml", "json"]),
    st.randoms(),
)
def test_any_connected_graph_from_networkx_keeps_its_shape(saved, labels, sort, form, rng):
    cables = [(at, rng.randrange(at)) for at in range(1, len(labels))]
    cables += [(rng.randrange(len(labels)), rng.randrange(len(labels))) for _ in range(rng.randrange(4))]
    graph = sort()
    graph.add_nodes_from((at, {"name": label}) for at, label in enumerate(labels))
    graph.add_edges_from(cables + [(b, a) for a, b in cables if graph.is_directed()])
    if form == "json":
        text = json.dumps(nx.node_link_data(graph, edges="edges"))
    else:
        text = gml(graph) if form == "gml" else "\n".join(nx.generate_graphml(graph))
    network, _ = drawn(saved(f"any.{form}", text))
    number = {router.name: at for at, router in enumerate(network.of_kind("router"))}
    ends = [(number.get(link.a.node), number.get(link.b.node)) for link in network.links]
    assert len(number) == len(labels)
    assert sorted(sorted(pair) for pair in ends if None not in pair) == sorted(
        sorted(pair) for pair in cables if pair[0] != pair[1]
    )
    interfaces = [port.name for node in network.nodes for port in node.interfaces]
    assert len(set(interfaces)) == len(interfaces)


@settings(SEEDED, max_examples=200)
@given(st.sampled_from(SAMPLES), st.integers())
def test_a_damaged_file_loads_or_is_refused_in_a_line(saved, sample, seed):
    rng, data = Random(seed), bytearray(sample.read_bytes())
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        data[at : at + rng.randrange(6)] = rng.choice([data[other : other + 6], rng.randbytes(1), b""])
    path = saved(sample.name, bytes(data))
    try:
        outcome = nx.is_connected(drawn(path)[0].graph())
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
