"""A Graphviz cabling file, as Cumulus's PTM and topology_converter read it, with ends as `node:port`."""

from collections import Counter
from collections.abc import Iterator

from arena.topologies.files.cabling import leave_out
from arena.topologies.files.dot_syntax import DotEdge, DotGraph, End
from arena.topologies.files.graphs import Edge, Vertex, sketch_of_graph
from arena.topologies.files.parsed import Plug, Sketch, quoted, some

_SIDES = ("n", "ne", "e", "se", "s", "sw", "w", "nw", "c", "_")  # of a node's shape, in the place of a port
_MANAGEMENT = ("oob-server", "oob-switch")


def _plug(end: End, attribute: str) -> Plug:
    port = end.port or attribute.partition(":")[0]
    return Plug(end.node, port if port and port not in _SIDES else None)


def _edges(graph: DotGraph, drawn: list[DotEdge], file: str) -> Iterator[Edge]:
    seen = set()
    for line, tail, head, attributes in drawn:
        a, b = _plug(tail, attributes.get("tailport", "")), _plug(head, attributes.get("headport", ""))
        # A cable between two ports is often listed from each of its ends.
        is_unique = graph.is_strict or (a.interface and b.interface)
        if not (is_unique and frozenset((a, b)) in seen):
            yield Edge(f"{file}, line {line}", a, b, graph.is_directed)
        seen.add(frozenset((a, b)))


def _vertex(name: str, attributes: dict[str, str]) -> Vertex:
    """A label is a caption, often of several lines, so it names only a node that has a mere number."""
    return name, attributes if name.isdigit() else attributes | {"label": name}


def _keep_first_links(sketch: Sketch) -> None:
    """In such files a server has a bond to a pair of leaves, and a host here has one link."""
    hosts, links, others = set(sketch.of_kind("host")), Counter[str](), []
    for at, (_, a, b) in enumerate(sketch.cables):
        ends = hosts & {a.node, b.node} if a.node != b.node else set()
        if any(links[host] for host in ends):
            others.append(at)
        else:
            links.update(ends)
    leave_out(sketch, others, "all but the first link of a host")


def from_dot(text: str, file: str) -> Sketch:
    graph = DotGraph(text, file)
    # As a LAN that reaches every machine, it would carry traffic round the network that the file is about.
    management = [
        name for name, attributes in graph.nodes.items() if attributes.get("function") in _MANAGEMENT
    ]
    vertices = [
        _vertex(name, attributes) for name, attributes in graph.nodes.items() if name not in management
    ]
    edges = [edge for edge in graph.edges if {edge.tail.node, edge.head.node}.isdisjoint(management)]
    drawn = [edge for edge in edges if "invis" not in edge.attributes.get("style", "")[:200]]
    sketch = sketch_of_graph(file, vertices, list(_edges(graph, drawn, file)))
    if management:
        sketch.remarks.append(f"left out the management network: {some(list(map(quoted, management)))}")
    if hidden := len(edges) - len(drawn):
        sketch.remarks.append(f"left out invisible edges, which only arrange the picture: {hidden}")
    _keep_first_links(sketch)
    return sketch
