"""Graphs as the Topology Zoo, networkx and graph editors write them: GML, GraphML and node-link JSON."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast, get_args
from xml.etree import ElementTree

import networkx as nx

from arena.errors import InputError
from arena.topologies.files.parsed import MAX_LINKS, Cable, Kind, Machine, Plug, Sketch, check_size, quoted

_GML_TOKEN = re.compile(r'"[^"]*"|#.*|\b(graph|node|edge)\s*\[')
# Each is written once, and then copied into any number of elements.
_DECLARATION = re.compile("<!(ENTITY|ATTLIST)")
_LONG_NAMESPACE = re.compile(r"""xmlns(?::[^\s=:]*)?\s*=\s*(?:"[^"]{300}|'[^']{300})""")
_ATTRIBUTES = {"kind", "type", "label", "name", "role", "address"}  # all that are read
_LABEL = 200  # characters that are read

Vertex = tuple[object, Mapping[str, object]]


class Edge(NamedTuple):
    source: str
    target: str
    is_directed: bool


def _text(attributes: Mapping[str, object], *keys: str) -> str | None:
    found = (value for key in keys for name, value in attributes.items() if name.lower() == key)
    return next((str(v).strip() for v in found if isinstance(v, str | int | float) and str(v).strip()), None)


def _sketch(file: str, vertices: Sequence[Vertex], edges: Sequence[Edge]) -> Sketch:
    check_size(file, len(vertices), 0)
    sketch = Sketch(file)
    # The Zoo's `type` describes a site's equipment, so it counts only in a graph that has hosts.
    has_hosts = any((_text(data, "kind", "type") or "").lower() == "host" for _, data in vertices)
    labels = [(_text(data, "label", "name") or str(key))[:_LABEL] for key, data in vertices]
    for (key, data), label in zip(vertices, labels, strict=True):
        title = quoted(label) + (f" (id {key!s:.40})" if labels.count(label) > 1 else "")
        kind = (_text(data, "kind", "type") or "router").lower() if has_hosts else "router"
        if kind not in get_args(Kind):
            raise InputError(f"{file}: {title} is a {kind!r:.40}; it must be a host, a router or a switch")
        if str(key) in sketch.machines:
            raise InputError(f"{file}: two nodes have the id {key!r:.40}")
        role, address = (_text(data, name) if kind == "host" else None for name in ("role", "address"))
        sketch.machines[str(key)] = Machine(file, label, title, cast(Kind, kind), role, address)
    unpaired: Counter[tuple[str, str]] = Counter()
    for number, (source, target, is_directed) in enumerate(edges, start=1):
        if is_directed and unpaired[target, source]:  # the way back along a cable
            unpaired[target, source] -= 1
            continue
        unpaired[source, target] += is_directed
        for end in (source, target):
            if end not in sketch.machines:
                raise InputError(f"{file}, edge {number}: no node has the id {end!r:.40}")
        sketch.cables.append(Cable(file, Plug(source), Plug(target)))
    return sketch


def from_gml(text: str, file: str) -> Sketch:
    opened = [found for found in _GML_TOKEN.finditer(text) if found[1]]
    counts = Counter(found[1] for found in opened)
    # Before the parser, which is slow. A link can be two edges.
    check_size(file, counts["node"], counts["edge"] if counts["edge"] > 2 * MAX_LINKS else 0)
    # The Zoo has parallel edges in graphs that do not declare them.
    if start := next((found.end() for found in opened if found[1] == "graph"), None):
        text = f"{text[:start]} multigraph 1 {text[start:]}"
    try:
        graph = nx.parse_gml([line.rstrip() for line in text.split("\n")], label=None)
    except (nx.NetworkXError, AttributeError, IndexError, RecursionError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        found = re.fullmatch(r"(.*) at \((\d+), \d+\)", reason)
        where, reason = (f"{file}, line {found[2]}", found[1]) if found else (file, reason)
        raise InputError(f"{where}: not valid GML ({reason:.100})") from None
    edges = [Edge(str(a), str(b), graph.is_directed()) for a, b in graph.edges()]
    return _sketch(file, list(graph.nodes(data=True)), edges)


def from_graphml(text: str, file: str) -> Sketch:
    """Not by networkx, which merges nodes of one id, and invents a node for an edge that misspells one."""
    if found := _DECLARATION.search(text):
        what = "entities" if found[1] == "ENTITY" else "attribute lists"
        raise InputError(f"{file} declares XML {what}, which are not read; spell them out")
    if _LONG_NAMESPACE.search(text):
        raise InputError(f"{file}: not valid GraphML (the name of a namespace is too long)")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{file}: not valid GraphML ({error})") from None
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise InputError(f"{file} must hold one GraphML graph, not {len(graphs)}")
    if root.find(".//{*}hyperedge") is not None:
        raise InputError(f"{file} has a hyperedge; make it a switch, with an edge to each of its ends")
    keys = [key for key in root.findall("{*}key") if key.get("for", "all") in ("node", "all")]
    names = {key.get("id"): key.get("attr.name", "")[:_LABEL] for key in keys}
    read = (key for key in keys if names[key.get("id")].lower() in _ATTRIBUTES)
    defaults = {names[key.get("id")]: key.findtext("{*}default") for key in read}
    nodes = graphs[0].findall(".//{*}node")
    check_size(file, sum(node.find("{*}graph") is None for node in nodes), 0)  # each is searched to its depth
    vertices: list[Vertex] = []
    for number, node in enumerate(nodes, start=1):
        if node.get("id") is None:
            raise InputError(f"{file}: node {number} has no id")
        if node.find("{*}graph") is None:  # or it is only a frame around other nodes
            data = {names.get(d.get("key"), d.get("key", "")): d.text for d in node.findall("{*}data")}
            drawn = node.findtext(".//{*}NodeLabel")  # by yEd
            vertices.append((node.get("id"), defaults | data | ({"label": drawn} if drawn else {})))
    usual = "true" if graphs[0].get("edgedefault") == "directed" else "false"
    edges = [
        Edge(edge.get("source", ""), edge.get("target", ""), edge.get("directed", usual) == "true")
        for edge in graphs[0].iterfind(".//{*}edge")
    ]
    return _sketch(file, vertices, edges)


def is_node_link(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("nodes"), list) and "directed" in value


def from_node_link(value: Any, file: str) -> Sketch:
    try:
        vertices = [(node["id"], node) for node in value["nodes"]]
        listed = value["edges" if "edges" in value else "links"]
        edges = [Edge(str(edge["source"]), str(edge["target"]), value["directed"] is True) for edge in listed]
    except (KeyError, TypeError):
        raise InputError(f"{file}: each node needs an id, and each edge a source and a target") from None
    return _sketch(file, vertices, edges)
