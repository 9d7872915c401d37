"""For each reader, a function from a seeded generator to what it is given: a valid sample, damaged."""

import json
import tempfile
from functools import cache
from pathlib import Path
from typing import get_args

import eventful
import readers
import yaml
from mutations import as_json, as_lines, garbled, restructured, reworded
from places import EXAMPLES, FIXTURES

from arena.faults.netarena import TYPES
from arena.jobs import JOBS
from arena.scoring.record import Ending, Outcome

QUERY = {
    "num_switches": 3,
    "num_hosts_per_subnet": 2,
    "errornumber": 1,
    "errortype": "wrong_routing_table",
    "errordetail": {
        **{"method": 3, "subnet": "192.168.1.0/24", "interface": "p1_r0-eth1", "from": "192.168.2.0/24"},
        **{"del_interface": "r0-eth2", "add_interface": "r0-eth1", "to_ip": "192.168.1.9"},
        **{"wrong_mask": 8, "delay_ms": 100, "metric": 50},
    },
}
_NODE_LINK = {
    "directed": False,
    "nodes": [
        {"id": 0, "kind": "router", "label": "gw"},
        {"id": 1, "type": "switch"},
        {"id": "a", "kind": "host", "role": "servers", "address": "10.1.0.2/24"},
        {"id": "b", "kind": "host", "name": "pc"},
    ],
    "edges": [{"source": 0, "target": 1}, {"source": 1, "target": "a"}, {"source": 0, "target": "b"}],
}
_NETWORK = ("routes", "host", "router", "switch", "r1", "r2", "tcp", "blocked", "guests", "10.1.0.1", "eth0")
_WORDS = {
    ".yaml": (
        *_NETWORK,
        *("&a", "*a", "&a [*a]", "<<", "<<: *a", "!!binary", "!!set", "!x", "!%ff", "? ", "~", "---", "\t"),
        *("|", "{", "[", "%YAML 9.9", "%TAG ! !", '"\\U99999999"', '"\\ud800"', "2001-02-30", "="),
    ),
    ".dot": (
        *_NETWORK,
        *(
            "strict",
            "digraph",
            "subgraph",
            "node",
            "edge",
            "--",
            "->",
            "{",
            "}",
            "[",
            "]",
            ":",
            ",",
            "+",
            "=",
        ),
        *('"', '""', "<", "<<b>>", "/*", "//", "#", "\\", "{a b}", "[style=invis]", '"oob-switch"'),
    ),
    ".gml": (
        *(
            "graph",
            "node",
            "edge",
            "id",
            "key",
            "key 0",
            "key [ ]",
            "directed 1",
            "multigraph",
            "label",
            "[ ]",
        ),
        *(
            'kind "host"',
            "[",
            "]",
            '"',
            "NAN",
            "-INF",
            "1.e999",
            '"&#xd800;"',
            '"&#99999999999;"',
            '"[]"',
            '"()"',
        ),
        *("self 1", "node_for_adding 1", "u_for_edge 1", '"_networkx_list_start"', "#", '"a\n\nb"'),
    ),
    ".graphml": (
        *_NETWORK,
        *("node", "edge", "graph", "key", "data", "default", "kind", "directed", "id", "<node/>", "<graph/>"),
        *("&#10;", "&#xd800;", "&x;", "<![CDATA[", "<!--", "<!DOCTYPE a>", "a:b", "utf-16", "<default/>"),
    ),
}
_TOPO = """
from mininet.topo import Topo
class Net(Topo):
    def build(self, *arguments, **options):
        parts = __import__("json").loads({parts!r})
        for node in parts["nodes"]:
            self.addNode(**node)
        for link in parts["links"]:
            self.addLink(**link)
"""
_TOPO_PARTS = {
    "nodes": [
        {"name": "r", "cls": "Router", "ip": "10.1.0.1/24"},
        {"name": "s1", "isSwitch": True},
        {"name": "h1", "ip": "10.1.0.2/24", "defaultRoute": "via 10.1.0.1"},
        {"name": "h2", "cpu": 0.5},
    ],
    "links": [
        {"node1": "r", "node2": "s1", "port1": 0, "port2": 1, "intfName1": "lan0", "key": 1},
        {"node1": "h1", "node2": "s1", "bw": 10},
        {"node1": "h2", "node2": "r", "params2": {"ip": "10.2.0.1/24"}},
    ],
}
_RECORD = ("usage", *get_args(Ending), *get_args(Outcome), *JOBS, "complaint", "false_claim")


@cache
def values(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def _lines(sample, rng, words=()):
    return (
        garbled(as_lines(sample), rng) if rng.random() < 0.2 else as_lines(restructured(sample, rng, words))
    )


def _suite(rng):
    return rng.choice(("static", "static", "static", "routing", "sdn", "services"))


def task_file(rng):
    sample = rng.choice(values(FIXTURES / "tasks-format-1.jsonl") + values(FIXTURES / "jobs-format-1.jsonl"))
    return readers.tasks, {"t.jsonl": _lines([sample], rng, ("queries", *JOBS, "h1", "s1"))}


def netarena_file(rng):
    detail = QUERY["errordetail"] | {"method": rng.randint(1, 4)}
    one = QUERY | {"errortype": rng.choice(list(TYPES)), "errordetail": detail}
    two = one | {
        "errornumber": 2,
        "errortype": rng.sample(list(TYPES), 2),
        "errordetail": [detail, {**detail}],
    }
    return readers.tasks, {"q.json": _lines([{"queries": [one, two]}], rng, ("format", *TYPES))}


def case_file(rng):
    return readers.cases, {"c.json": _lines([json.loads((EXAMPLES / "debate_case.json").read_text())], rng)}


def _text(path, rng):
    text, name = path.read_text(), f"net{path.suffix}"
    data = garbled(text.encode(), rng) if rng.random() < 0.2 else reworded(text, rng, _WORDS[path.suffix])
    return readers.topology, {name: data}, "", _suite(rng)


@cache
def _office():
    return yaml.safe_load((EXAMPLES / "office.yaml").read_text())


def yaml_file(rng):
    if rng.random() < 0.5:
        return _text(EXAMPLES / "office.yaml", rng)
    text = as_json(restructured(_office(), rng, _NETWORK), indent=True)
    return readers.topology, {"net.yaml": text}, "", _suite(rng)


def json_file(rng):
    sample = rng.choice([_office(), _NODE_LINK])
    return readers.topology, {"net.json": _lines([sample], rng, _NETWORK)}, "", _suite(rng)


def gml_file(rng):
    return _text(FIXTURES / "topologies/backbone.gml", rng)


def graphml_file(rng):
    return _text(FIXTURES / "topologies/backbone.graphml", rng)


def dot_file(rng):
    return _text(FIXTURES / "topologies/pod.dot", rng)


def miniedit_file(rng):
    sample = json.loads((FIXTURES / "topologies/classroom.mn").read_text())
    return readers.topology, {"net.mn": _lines([sample], rng, (*_NETWORK, "legacyRouter"))}, "", _suite(rng)


def mininet_file(rng):
    """It is run, so only the data that it passes to Mininet changes, and where it ends."""
    source = _TOPO.format(parts=as_json(restructured(_TOPO_PARTS, rng, _NETWORK)))
    member = rng.choice([":Net"] * 20 + ["", ":", ":Topo", ":Net,,=,a=b=c", ":Net," + "9" * 5000, ":a\nb"])
    return readers.topology, {"net.py": source[: rng.choice([None] * 9 + [rng.randrange(200)])]}, member


def _folder(path):
    files = {file.name: values(file) for file in sorted(path.glob("*.jsonl"))}
    return files | {"run.json": [json.loads((path / "run.json").read_text())]}


@cache
def runs():
    """As a release stored it, and then one for each job, each with a single task."""
    with tempfile.TemporaryDirectory() as name:
        jobs = _folder(eventful.write_jobs(Path(name, "jobs")))
    header = jobs["run.json"][0] | {"tasks": 1}
    pairs = zip(jobs["tasks.jsonl"], jobs["episodes.jsonl"], strict=True)
    return [
        _folder(FIXTURES / "run-format-1"),
        *(
            {"run.json": [header], "tasks.jsonl": [task], "episodes.jsonl": [record]}
            for task, record in pairs
        ),
    ]


def _one_damaged(folder, names, rng):
    name = rng.choice(names)
    return {file: as_lines(lines) for file, lines in folder.items()} | {
        name: _lines(folder[name], rng, _RECORD)
    }


def run_folder(rng):
    folder = rng.choice([*runs(), runs()[0], runs()[0], runs()[eventful.CHAIN], runs()[eventful.CHAIN]])
    return readers.run, _one_damaged(folder, ("run.json", "tasks.jsonl", *["episodes.jsonl"] * 3), rng)


def plotted_run_folder(rng):
    return *run_folder(rng), True


def debate_folder(rng):
    folder = _folder(FIXTURES / "debate-format-1")
    return readers.debates, _one_damaged(folder, ("run.json", *["debates.jsonl"] * 4), rng)
