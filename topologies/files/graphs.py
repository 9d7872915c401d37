"""Graphs as the Topology Zoo, networkx and graph editors write them: GML, GraphML and node-link JSON."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import networkx as nx

from arena.errors import InputError
from arena.topologies.files.node_kinds import KIND_ATTRIBUTES, Described, kinds_of, plain_name
from arena.topologies.files.parsed import MAX_LINKS, Cable, Machine, Plug, Sketch, check_size, quoted

_GML_TOKEN = re.compile(r'"[^"]*"|#.*|\b(graph|node|edge)\s*\[')
# Each is written once, and then copied into any number of elements.
_DECLARATION = re.compile("<!(ENTITY|ATTLIST)")
_LONG_NAMESPACE = re.compile(r"""xmlns(?::[^\s=:]*)?\s*=\s*(?:"[^"]{300}|'[^']{300})""")
_ATTRIBUTES = {*KIND_ATTRIBUTES, "label", "name", "address"}  # all that are read
_LONGEST = 200  # characters of a value that are read

Vertex = tuple[object, Mapping[str, object]]


class Edge(NamedTuple):
    where: str
    source: Plug
    target: Plug
    is_directed: bool


def _edges(file: str, listed: Iterable[tuple[object, object, bool]]) -> list[Edge]:
    return [
        Edge(f"{file}, edge {number}", Plug(str(source)), Plug(str(target)), is_directed)
        for number, (source, target, is_directed) in enumerate(listed, start=1)
    ]


def _texts(attributes: Mapping[str, object]) -> dict[str, str]:
    """By plain name. Those in a group, such as `data`, are not read, but may earn a remark."""
    found = {}
    for name, value in attributes.items():
        group = value if isinstance(value, Mapping) else {}
        for key, each in [(name, value), *((f"{name:.40}.{key}", each) for key, each in group.items())]:
            if isinstance(each, str | int | float) and (text := str(each).strip()[:_LONGEST]):
                found[plain_name(key)] = text
    return found


def _described(vertices: Sequence[Vertex]) -> list[Described]:
    texts = [(str(key), _texts(data)) for key, data in vertices]
    labels = [data.get("label") or data.get("name") or key[:_LONGEST] for key, data in texts]
    return [
        Described(quoted(label) + (f" (id {key:.40})" if labels.count(label) > 1 else ""), label, data)
        for (key, data), label in zip(texts, labels, strict=True)
    ]


def sketch_of_graph(file: str, vertices: Sequence[Vertex], edges: Sequence[Edge]) -> Sketch:
    check_size(file, len(vertices), 0)
    nodes = _described(vertices)
    found, remarks = kinds_of(file, nodes)
    sketch = Sketch(file, remarks=remarks)
    for (key, _), (title, label, data), (kind, attribute) in zip(vertices, nodes, found, strict=True):
        if str(key) in sketch.machines:
            raise InputError(f"{file}: two nodes have the id {key!r:.40}")
        role = data.get("role") if kind == "host" and attribute != "role" else None
        address = data.get("address") if kind == "host" else None
        sketch.machines[str(key)] = Machine(file, label, title, kind, role, address)
    unpaired: Counter[tuple[Plug, Plug]] = Counter()
    for where, source, target, is_directed in edges:
        if is_directed and unpaired[target, source]:  # the way back along a cable
            unpaired[target, source] -= 1
            continue
        unpaired[source, target] += is_directed
        for end in (source.node, target.node):
            if end not in sketch.machines:
                raise InputError(f"{where}: no node has the id {end!r:.40}")
        sketch.cables.append(Cable(where, source, target))
    check_size(file, 0, len(sketch.cables))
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
    edges = _edges(file, ((a, b, graph.is_directed()) for a, b in graph.edges()))
    return sketch_of_graph(file, list(graph.nodes(data=True)), edges)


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
    names = {key.get("id"): plain_name(key.get("attr.name", "")) for key in keys}
    read = (key for key in keys if names[key.get("id")] in _ATTRIBUTES)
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
    listed = (
        (edge.get("source", ""), edge.get("target", ""), edge.get("directed", usual) == "true")
        for edge in graphs[0].iterfind(".//{*}edge")
    )
    return sketch_of_graph(file, vertices, _edges(file, listed))


def is_node_link(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("nodes"), list) and "directed" in value


def from_node_link(value: Any, file: str) -> Sketch:
    try:
        vertices = [(node["id"], node) for node in value["nodes"]]
        listed = value["edges" if "edges" in value else "links"]
        edges = _edges(file, ((edge["source"], edge["target"], value["directed"] is True) for edge in listed))
    except (KeyError, TypeError):
        raise InputError(f"{file}: each node needs an id, and each edge a source and a target") from None
    return sketch_of_graph(file, vertices, edges)
