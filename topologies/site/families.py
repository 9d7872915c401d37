"""The shapes of router graphs. A family is one function; `draw` adds LANs, addresses and policy."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from random import Random
from typing import NamedTuple

import networkx as nx
import topohub

from arena import entrypoints


class Backbone(NamedTuple):
    graph: nx.Graph
    access: list[int] | None = None  # the routers that may have LANs; None for all
    variant: str | None = None


Family = Callable[[int, Random], Backbone]
_MOST_ROUTERS = 60  # of a plug-in's graph


class _Families(dict[str, Family]):
    """A plug-in's family is found by name but never listed, so installing one changes no seed's tasks."""

    def __missing__(self, name: str) -> Family:
        return _plugged(name)


FAMILIES = _Families()


@cache
def _plugged(name: str) -> Family:
    if not (plugin := entrypoints.find(entrypoints.FAMILIES, name, FAMILIES)):
        raise KeyError(name)
    function = plugin.load()

    def shape(routers: int, rng: Random) -> Backbone:
        with plugin.blamed("failed"):
            drawn = function(routers, rng)
        if not isinstance(drawn, nx.Graph) or not 2 <= len(drawn) <= _MOST_ROUTERS:
            raise plugin.broken(f"must return a networkx graph of 2 to {_MOST_ROUTERS} routers")
        number = {node: at for at, node in enumerate(drawn)}
        graph = nx.empty_graph(len(drawn))
        graph.add_edges_from((number[a], number[b]) for a, b in drawn.edges() if a != b)
        if not nx.is_connected(graph):
            raise plugin.broken("returned a graph that is not connected")
        return Backbone(graph)

    shape.__doc__ = entrypoints.summary_of(function)
    return shape


def family(shape: Family) -> Family:
    """Register a function from a wanted number of routers to a connected graph of about that many."""
    FAMILIES[shape.__name__.replace("_", "-")] = shape
    return shape


@family
def star(routers: int, rng: Random) -> Backbone:
    """One router, with every LAN on it."""
    return Backbone(nx.empty_graph(1))


@family
def tree(routers: int, rng: Random) -> Backbone:
    """A random tree of routers, with no second path."""
    return Backbone(nx.random_labeled_tree(routers, seed=rng))


@family
def campus(routers: int, rng: Random) -> Backbone:
    """Two core routers, a distribution layer in larger networks, and dual-homed access routers."""
    graph, core = nx.path_graph(2), [0, 1]
    uplinks = []
    for _ in range(routers // 7):
        pair = [len(graph), len(graph) + 1]
        graph.add_edges_from([tuple(pair), *zip(pair, core, strict=True)])
        uplinks.append(pair)
    access = list(range(len(graph), max(routers, len(graph) + 2)))
    for router in access:
        graph.add_edges_from((router, up) for up in (uplinks[router % len(uplinks)] if uplinks else core))
    return Backbone(graph, access)


@family
def ring(routers: int, rng: Random) -> Backbone:
    """Routers in a circle, so that there are two ways round."""
    return Backbone(nx.cycle_graph(routers))


@family
def waxman(routers: int, rng: Random) -> Backbone:
    """A random mesh in which near routers are the likelier neighbours."""
    while True:
        graph = nx.waxman_graph(routers, beta=min(1.0, 8 / routers), alpha=0.45, seed=rng)
        if nx.is_connected(graph) and graph.number_of_edges() >= routers:
            return Backbone(graph)


@family
def leaf_spine(routers: int, rng: Random) -> Backbone:
    """A data-centre fabric in which every leaf is cabled to every spine."""
    spines = 2 if routers < 12 else 3
    leaves = max(2, routers - spines)
    return Backbone(nx.complete_bipartite_graph(spines, leaves), list(range(spines, spines + leaves)))


@family
def fat_tree(routers: int, rng: Random) -> Backbone:
    """Pods of edge and aggregation routers under a core; a full k=4 tree when large."""
    width, cores_each, pods = (1, 2, 2) if routers < 7 else (2, 1, 2) if routers < 16 else (2, 2, 4)
    graph = nx.empty_graph(width * cores_each)
    access: list[int] = []
    for _ in range(pods):
        upper = range(len(graph), len(graph) + width)
        lower = range(upper.stop, upper.stop + width)
        for place, router in enumerate(upper):
            graph.add_edges_from((router, place * cores_each + core) for core in range(cores_each))
            graph.add_edges_from((router, edge) for edge in lower)
        access += lower
    return Backbone(graph, access)


@cache
def _zoo() -> dict[str, nx.Graph]:
    graphs = {}
    for name in sorted(entry.name for entry in (files(topohub) / "data" / "topozoo").iterdir()):
        if name.endswith(".json"):
            key = name.removesuffix(".json")
            edges = topohub.get(f"topozoo/{key}")["edges"]
            graph = nx.Graph((e["source"], e["target"]) for e in edges if e["source"] != e["target"])
            if nx.is_connected(graph):
                graphs[key] = nx.convert_node_labels_to_integers(graph)
    return graphs


@family
def isp(routers: int, rng: Random) -> Backbone:
    """A real provider's backbone, from the Internet Topology Zoo."""
    nearest = sorted(_zoo(), key=lambda name: abs(len(_zoo()[name]) - routers))
    name = rng.choice(nearest[:8])
    return Backbone(_zoo()[name], variant=name)
