"""Inputs that once crashed a reader, garbled its message, or took time or memory far beyond their size."""

import copy
import json
from functools import reduce
from operator import getitem

import damaged
import eventful
import pytest
import readers
from damaged import FIXTURES, QUERY
from mutations import as_lines

TASK = damaged.values(FIXTURES / "tasks-format-1.jsonl")[0]


def many(form, count):
    return "".join(form.format(number) for number in range(count))


def query(switches, hosts):
    return QUERY | {"num_switches": switches, "num_hosts_per_subnet": hosts}


def graphml(body, before="", attributes=""):
    return f"{before}<graphml {attributes}>{body}</graphml>"


def routers_on_a_switch(count, routes=0):
    table = [{"to": f"11.0.{number // 250}.{number % 250}", "via": "r0"} for number in range(routes)]
    nodes = {f"r{number}": {"kind": "router", "routes": table} for number in range(count)}
    links = [["s", name] for name in (*nodes, "a", "b")]
    return json.dumps({"nodes": nodes | {"s": "switch", "a": "host", "b": "host"}, "links": links})


def mininet(*lines):
    return f"from mininet.topo import Topo\nclass Net(Topo):\n def build(self): {'; '.join(lines)}"


TASK_FILES = {
    "a key with a line break": (lambda: as_lines([TASK | {"a\nb\x1b": 1}]), r"a\nb\x1b: unknown key"),
    "a long address": (
        lambda: as_lines([QUERY | {"errordetail": {"method": 4, "to_ip": "9" * 70_000}}]),
        "to_ip: Expected 4 octets",
    ),
    "a long format": (lambda: as_lines([{"format": 10**4000}]), "upgrade the arena"),
    "the last of many keys, twice": (
        lambda: "{" + many('"k{}":0,', 100_000) + '"k99999":0}',
        "'k99999' is given twice",
    ),
    "millions of values": (lambda: "0 " * 10**7, "holds too many tasks"),
    "an error in each item of a long list": (
        lambda: json.dumps(TASK | {"stages": [{"intent": {"promises": [{}] * 600_000}}]}),
        "promises.0.sources: missing",
    ),
    "many queries of the largest network": (lambda: as_lines([query(3, 80)] * 70 + [0]), "line 71: neither"),
    "queries of every size": (
        lambda: as_lines(
            query(s, hosts // s) for hosts in range(3, 240) for s in range(3, hosts + 1) if hosts % s == 0
        ),
        "different networks have over 20000 nodes",
    ),
}

TOPOLOGY_FILES = {
    "aliases_of_aliases.yaml": (
        lambda: (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(18))
        ),
        "values, with what aliases repeat",
    ),
    "aliases_of_a_long_key.yaml": (
        lambda: "nodes: {a: host}\nflows:\n- &f {? " + "k" * 900_000 + ": 1}\n" + "- *f\n" * 900,
        "characters, with what aliases repeat",
    ),
    "aliases_of_a_long_name.yaml": (
        lambda: (
            "flows:\n- &f {to: &x " + "\xe9" * 400_000 + ", from: [" + "*x," * 300 + "]}\n" + "- *f\n" * 300
        ),
        "characters, with what aliases repeat",
    ),
    "empty_routes.json": (
        lambda: json.dumps(
            {"nodes": {f"r{n}": {"kind": "router", "routes": [{}] * 500} for n in range(400)}}
        ),
        "routes.0.to: missing",
    ),
    "routers_on_one_switch.json": (lambda: routers_on_a_switch(200), "19900 pairs of routers"),
    "many_routes.json": (lambda: routers_on_a_switch(40, routes=500), "has 20000 routes"),
    "many_edges.gml": (
        lambda: "graph [ node [ id 0 ] node [ id 1 ] " + "edge [ source 0 target 1 ] " * 70_000 + "]",
        "has 70000 links",
    ),
    "control_characters.gml": (lambda: b"graph [ \x1b\xa0\x80 ]", r"cannot tokenize \x1b"),
    "entities.graphml": (lambda: graphml("&a;", '<!DOCTYPE graphml [<!ENTITY a "b">]>'), "XML entities"),
    "default_attribute.graphml": (
        lambda: graphml("<a/>" * 200_000, f'<!DOCTYPE graphml [<!ATTLIST a b CDATA "{"x" * 10**6}">]>'),
        "XML attribute lists",
    ),
    "long_namespace.graphml": (
        lambda: graphml(many("<a{}/>", 90_000), attributes=f'xmlns="{"x" * 10**6}"'),
        "namespace is too long",
    ),
    "keys_times_nodes.graphml": (
        lambda: graphml(
            many('<key id="{0}" attr.name="{0}"/>', 25_000)
            + "<graph>"
            + '<node id=""/>' * 70_000
            + "</graph>"
        ),
        "has 70000 nodes",
    ),
    "nodes_in_nodes.graphml": (
        lambda: graphml("<graph>" + '<node id="">' * 100_000 + "</node>" * 100_000 + "</graph>"),
        "has 100000 nodes",
    ),
    "nested_braces.dot": (lambda: "graph " + "{" * 10**6, "nested more than 20 deep"),
    "only_signs.dot": (lambda: "graph {" + ";" * 2 * 10**6, "more than 200000 words and signs"),
    "open_comments.dot": (lambda: "graph { " + "/* " * 600_000, "is never closed"),
    "open_html.dot": (lambda: "graph { a [label=" + "<" * 2 * 10**6, "is never closed"),
    "open_string.dot": (lambda: 'graph { "' + "\\a" * 10**6, "is never closed"),
    "many_nodes.dot": (lambda: "graph {" + many("n{} ", 200_000) + "}", "too many nodes"),
    "all_to_all.dot": (
        lambda: "graph {" + " -- ".join(["{" + many("n{} ", 400) + "}"] * 200) + "}",
        "too many links",
    ),
    "many_defaults.dot": (
        lambda: "graph {" + many("node [k{}=1] ", 20_000) + many("n{} ", 500) + "}",
        "101 attributes",
    ),
    "too_large.gv": (lambda: "graph {" + " " * 2**21 + "}", "larger than 2 MiB"),
    "many_hosts.mn": (lambda: json.dumps({"hosts": [{}] * 400_000}), "has 400000 nodes"),
    "nested_lists.mn": (lambda: '{"hosts": ' + "[" * 10**6, "line 1"),
    "port_as_text.py": (
        lambda: mininet("self.addHost('a')", "self.addHost('b')", "self.addLink('a', 'b', 'x', 1)"),
        "a port of a is 'x'",
    ),
}


@pytest.mark.parametrize("name", TASK_FILES)
@pytest.mark.slow
def test_a_task_file(child, name):
    content, cause = TASK_FILES[name]
    assert cause in child.refusal(readers.tasks, {"tasks.json": content()})


@pytest.mark.parametrize("name", TOPOLOGY_FILES)
def test_a_topology_file(child, name):
    content, cause = TOPOLOGY_FILES[name]
    assert cause in child.refusal(readers.topology, {name: content()}, ":Net" * name.endswith(".py"))


def test_a_long_label_that_every_node_has_by_default_is_read(child):
    key = '<key id="l" attr.name="label"><default>' + "\xe9" * 900_000 + "</default></key>"
    graph = many('<node id="{0}"/><edge source="0" target="{0}"/>', 150)
    assert child.refusal(readers.topology, {"n.graphml": graphml(f"{key}<graph>{graph}</graph>")}) is None


def edited(run, file, place, value):
    run = copy.deepcopy(damaged.runs()[run])
    reduce(getitem, place[:-1], run[file][0])[place[-1]] = value
    return {name: as_lines(lines) for name, lines in run.items()}


@pytest.mark.parametrize(
    ("file", "place", "value", "cause"),
    [
        ("run.json", ["tasks"], 10**400, "tasks is out of range"),
        ("run.json", ["repeats"], -1, "repeats is out of range"),
        ("episodes.jsonl", ["settings", "max_steps"], 10**400, "max_steps is out of range"),
        ("episodes.jsonl", ["steps_to_fix"], 10**400, "steps_to_fix is not among its 4 steps"),
        ("episodes.jsonl", ["steps", 0, "machine"], None, "step 1 was run, and so needs a machine"),
        ("episodes.jsonl", ["steps", 0, "agent_seconds"], 1.7e308, "agent_seconds is out of range"),
        ("episodes.jsonl", ["usage", "cost"], 1.7e308, "cost is out of range"),
        ("episodes.jsonl", ["stages", 0, "checks", 0, "value"], 1.7e308, "value is out of range"),
        ("episodes.jsonl", ["stages", 0, "fault"], -99, "fault is out of range"),
        ("episodes.jsonl", ["stages", 0, "steps"], 3, "do not add up"),
        ("episodes.jsonl", ["stage_verdicts"], [], "disagree on the number of stages"),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_run_folder(child, file, place, value, cause):
    refusal = child.refusal(readers.run, edited(eventful.CHAIN, file, place, value))
    assert file in refusal
    assert cause in refusal
