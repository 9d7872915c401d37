"""Files as other tools write them: graphs with kinds and strays, Graphviz, MiniEdit and Python 2."""

import json
from collections import Counter
from random import Random

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import FIXTURES
from verdicts import flaws, played

from arena import InputError, generate
from arena.topologies.draw import draw_network
from arena.topologies.files.dot_syntax import DotGraph
from arena.topologies.files.reading import TopologyFile

POD, CLASSROOM = FIXTURES / "topologies/pod.dot", FIXTURES / "topologies/classroom.mn"
WRITERS = {
    "gml": lambda graph: "\n".join(nx.generate_gml(graph)),
    "graphml": lambda graph: "\n".join(nx.generate_graphml(graph)),
    "json": lambda graph: json.dumps(nx.node_link_data(graph, edges="edges")),
}


@pytest.fixture
def read(tmp_path):
    def sketch(suffix, content):
        path = tmp_path / f"net.{suffix}"
        path.write_text(WRITERS[suffix](content) if isinstance(content, nx.Graph) else content)
        return TopologyFile.read(path).plan.sketch

    return sketch


def lan(**attributes):
    """Each attribute has a value, or None, for each of the nodes up, mid, one and two."""
    graph = nx.Graph([("up", "mid"), ("mid", "one"), ("mid", "two")])
    for name, values in attributes.items():
        nx.set_node_attributes(graph, {n: v for n, v in zip(graph, values, strict=True) if v}, name)
    return graph


def kinds(sketch):
    return [machine.kind for machine in sketch.machines.values()]


def cables(sketch):
    return [" ".join(":".join(filter(None, plug[:2])) for plug in (a, b)) for _, a, b in sketch.cables]


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize(
    "attributes",
    [
        {"deviceType": ["Router", "Switch", "Host", "Host"]},
        {"node_type": ["L3 switch", "l2-switch", "PC", "WebServer"]},
        {"function": ["spine", "hub", "server", "laptop"]},
        {"type": [None, "bridge", "pc", "pc"]},
        {"role": ["leaf", "access switch", "server", "client"]},
        {"device_type": ["MX204", "EX2300", "R640", "R640"], "role": ["core", "switch", "server", "server"]},
    ],
    ids="+".join,
)
def test_kinds_are_read_under_their_usual_names(read, form, attributes):
    sketch = read(form, lan(**attributes))
    assert kinds(sketch) == ["router", "switch", "host", "host"]
    assert {machine.role for machine in sketch.machines.values()} == {None}


@pytest.mark.parametrize(
    ("attributes", "hosts", "remark"),
    [
        ({"kind": ["leaf", "switch", "pc", "host"]}, 2, "read leaf as a router, pc as a host"),
        ({"kind": [None, "switch", "host", "host"]}, 2, "a node with no kind is a router: up"),
        ({"kind": ["router", "router", "host", "host"], "type": [None, "hub", None, None]}, 2, "type of mid"),
        ({"type": ["Point of presence", "Cloud", "PC", None]}, 0, "not used: type of one"),
        ({"device_type": ["router", "switch", "router", "router"]}, 0, "not used: devicetype of mid"),
        ({"icon": ["router", "router", "server", "server"]}, 0, "not used: icon of one, two"),
        ({"data": [None, None, {"kind": "host"}, None]}, 0, "not used: 'data.kind' of one"),
        ({"isSwitch": [None, True, None, None]}, 0, "not used: isswitch of mid"),
        ({"label": ["r1", "r2", "pc1", "pc2"]}, 0, "a name gives no kind: pc1, pc2"),
    ],
)
def test_no_kind_is_guessed_or_passed_over_in_silence(read, attributes, hosts, remark):
    sketch = read("json", lan(**attributes))
    assert len(sketch.of_kind("host")) == hosts
    assert [remark in each for each in sketch.remarks] == [True]


def test_an_unknown_kind_among_known_ones_is_refused(read):
    with pytest.raises(InputError, match="mid has the nodetype 'toaster'"):
        read("graphml", lan(node_type=["router", "toaster", "pc", "pc"]))


def test_lone_nodes_and_small_islands_of_routers_are_left_out(read):
    graph = nx.cycle_graph("abcd")
    graph.add_edges_from(["xy", "zz"])
    graph.add_node("planned")
    sketch = read("gml", graph)
    assert list(sketch.machines) == list("abcd")
    assert sketch.remarks == [
        "left out nodes with no link: z, planned",
        "left out islands with no link to the main part: x, y",
    ]


def test_an_island_beside_hosts_is_a_missing_link(read):
    graph = lan(kind=["router", "switch", "host", "host"])
    graph.add_edge("x", "y")
    with pytest.raises(InputError, match="no link leads from up to x, y"):
        read("gml", graph)


def test_a_cabling_file_keeps_its_ports():
    sketch = TopologyFile.read(POD).plan.sketch
    assert (sketch.of_kind("router"), sketch.of_kind("host")) == (["rack1", "rack2", "top"], ["web", "db"])
    assert cables(sketch) == [
        "rack1:swp51 top:swp1",
        "rack2:swp51 top:swp2",
        "web:eth1 rack1:swp1",
        "db:eth1 rack2:swp2",
    ]
    assert sketch.remarks == [
        "read leaf as a router, spine as a router",
        "left out the management network: console",
        "left out invisible edges, which only arrange the picture: 1",
        "left out all but the first link of a host: web -- rack2",
        "left out nodes with no link: spare",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("graph { a -- b -- c; a -- b }", ["a b", "b c", "a b"]),
        ("STRICT Graph { a -- b; b -- a }", ["a b"]),
        ("digraph { a -> b; b -> a; a:p1 -> b:p1; b:p2 -> a:p2 }", ["a b", "a:p1 b:p1", "b:p2 a:p2"]),
        ("graph { {a b} -- {c; d} }", ["a c", "a d", "b c", "b d"]),
        ("graph { subgraph s {a} subgraph s {b} -- c, d }", ["a c", "a d", "b c", "b d"]),
        ('graph { a:ne -- b:p1:s; a -- b [tailport=p2, headport="p3:w"] }', ["a b:p1", "a:p2 b:p3"]),
        ('# 1\ngraph { rankdir=LR "a" + "1" -- <b> [label=<<i>x -- y</i>>] /* -- c */ }', ["a1 b"]),
        ('graph { 1 [label="west"]; b [label="east"]; 1--b }', ["west b"]),
    ],
)
def test_the_dot_language_means_what_it_does_to_graphviz(read, text, expected):
    assert cables(read("gv", text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph {\n leaf-1 -- b }", "line 2: .*'leaf-1' needs straight double quotes"),
        ("graph { 10.0.0.1 -- b }", "needs straight double quotes"),
        ("graph { \N{LEFT DOUBLE QUOTATION MARK}a -- b }", "needs straight double quotes"),
        ("graph { a -> b }", "expected '--', and found '->'"),
        ("graph { a -- b\n", "expected '}', and found the end of the file"),
        ("graph { a -- b }\ngraph { c -- d }", "line 2: .*expected the end of the file"),
        ("graph {\na:p1 -- b:p1\na:p1 -- c:p1 }", "line 3: p1 on a has two links"),
    ],
)
def test_a_mistake_in_dot_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read("dot", text)


_NAMES = st.text(st.characters(exclude_characters="\\", exclude_categories=["Cs"]), max_size=6)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(_NAMES, _NAMES, _NAMES, _NAMES), max_size=6), st.randoms())
def test_any_names_and_spacing_give_back_the_edges_that_were_written(edges, rng):
    words = ["graph", "{"]
    for edge in edges:
        a, port, b, note = ('"' + name.replace('"', '\\"') + '"' for name in edge)
        statement = [a, ":", port, "--", b, "[", "note", "=", note, "]"]
        words += rng.choice([statement, [*statement, ";"], ["{", *statement, "}"]])
    gaps = ["", " ", "\n\t", '/* " } */', "// --\n"]
    graph = DotGraph("".join(word + rng.choice(gaps) for word in [*words, "}"]), "any.dot")
    assert [(*edge.tail, edge.head.node, edge.attributes["note"]) for edge in graph.edges] == edges
    assert set(graph.nodes) == {name for a, _, b, _ in edges for name in (a, b)}


def test_a_miniedit_drawing_keeps_its_addresses_and_says_what_it_loses():
    network, _ = draw_network(CLASSROOM, "small", Random(0))
    assert Counter(node.kind for node in network.nodes) == {"host": 3, "switch": 1, "router": 1}
    assert network["teacher"].interfaces[0].address == "192.168.5.7/24"
    assert network["pupil"].gateway == network["r2"].ip == "192.168.5.254"
    assert TopologyFile.read(CLASSROOM).plan.sketch.remarks == [
        "left out controllers, since each switch learns by itself: c0",
        "these options have no effect: bw, cpu, delay",
        "a host with no ip is numbered for its LAN, not by ipBase: pupil, h3, unused",
        "left out nodes with no link: unused",
    ]


def flat_drawing(**changes):
    return json.dumps(
        {
            "application": {"ipBase": "172.20.0.0/16"},
            "controllers": {"c0": {}},
            "hosts": [{"number": "3", "opts": {}}, {"number": "7", "opts": {}}],
            "switches": [{"number": "1", "opts": {}}],
            "links": [{"src": "h3", "dest": "s1"}, {"src": "s1", "dest": "h7"}],
        }
        | changes
    )


def test_the_hosts_of_one_lan_are_numbered_as_miniedit_would(read):
    machines = read("mn", flat_drawing()).machines
    assert (machines["h3"].address, machines["h7"].address) == ("172.20.0.3/16", "172.20.0.7/16")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"application": {"ipBase": "10.0.0.0/30"}}, "has no IPv4 address for h7"),
        ({"links": [{"src": "h3", "dest": "s9"}]}, "link 1: no host or switch has the name s9"),
        ({"links": [{"src": "h3"}]}, "links.0.dest: missing"),
        ({"hosts": [{"number": 3}, {"number": 3}]}, "two nodes have the name h3"),
        ({"switches": [{"number": 1, "opts": {"switchType": "p4"}}]}, "s1 has the switchType 'p4'"),
    ],
)
def test_a_mistake_in_a_miniedit_file_is_named(read, changes, message):
    with pytest.raises(InputError, match=message):
        read("mn", flat_drawing(**changes))


@pytest.mark.parametrize(
    "code",
    [
        "if True:\n        a = 1\n\tb = 2",
        'print "building"',
        'print "%d hosts" % 3',
        "import sys; print >>sys.stderr, 'x'",
        "try: pass\nexcept OSError, error: pass\nelse: print 1",
        "raise ValueError, 'no'",
        "mode = 0755",
        "a = 1 <> 2",
        "a = `1`",
        "xrange(3)",
        "{}.iteritems()",
        "import ConfigParser",
        "range(4 / 2)",
    ],
)
def test_python_2_is_called_so_with_the_way_to_convert_it(read, code):
    with pytest.raises(InputError, match=r"net.py, line \d: .*this is Python 2.* convert"):
        read("py", code + "\n")


@pytest.mark.parametrize("code", ["print('a'", "def build(self)\n  pass", "rnage(3)", "a = '007' +"])
def test_another_mistake_is_not_called_python_2(read, code):
    with pytest.raises(InputError, match=r"net.py, line 1: (Syntax|Name)Error"):
        read("py", code + "\n")


@pytest.mark.parametrize("file", [POD, CLASSROOM], ids=lambda path: path.suffix)
def test_the_network_of_such_a_file_can_be_broken_and_repaired(file):
    with pytest.warns(UserWarning, match=file.name):
        (task,) = generate(seed=1, topology=file, faults=1)
    assert flaws(played(task, *task.solution())) == []
