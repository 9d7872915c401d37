"""Static routes: one best path to each subnet, and a floating backup wherever one cannot loop."""

from ipaddress import IPv4Network
from math import inf
from random import Random

import networkx as nx

from arena.topologies.model.network import Route
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.pair_sampling import MOST_HOSTS
from arena.topologies.site.wiring import Wiring


def _costed_graph(layout: Wiring, rng: Random) -> nx.DiGraph:
    """Random costs leave some links idle. In some networks they differ by direction, as on the Internet."""
    graph = nx.DiGraph()
    graph.add_nodes_from(layout.routers)
    asymmetric = rng.random() < 0.5
    # So many paths cross a stateful firewall that one would do so in one direction alone, also by a tie.
    is_large = len(layout.roles) > MOST_HOSTS
    asymmetric = asymmetric and not is_large
    for link in layout.peerings:
        cost = rng.randint(10**7, 4 * 10**7) if is_large else rng.randint(10, 40)
        for near, far in ((link.a, link.b), (link.b, link.a)):
            via = next(port.ip for port in layout.ports[far.node] if port.name == far.interface)
            cost = rng.randint(10, 40) if asymmetric else cost
            graph.add_edge(near.node, far.node, weight=cost, via=via, dev=near.interface)
    return graph


def _pinned(layout: Wiring, subnet: str) -> dict[str, str]:
    """The next router toward the subnet, from each router whose own routes decide that."""
    hops = {}
    for router in layout.routers:
        given = [r for r in layout.routes[router] if IPv4Network(r.prefix).supernet_of(IPv4Network(subnet))]
        if given and router not in layout.attached[subnet]:
            used = min(given, key=lambda route: (-IPv4Network(route.prefix).prefixlen, route.metric))
            shared = next(port.subnet for port in layout.ports[router] if port.name == used.dev)
            peers = layout.attached[shared]
            hops[router] = next(peer for peer in peers for port in layout.ports[peer] if port.ip == used.via)
    return hops


def _distances_by(graph: nx.DiGraph, pinned: dict[str, str], ends: list[str]) -> dict[str, float]:
    """So that no route is added which leads to a router that would send the packet back."""
    allowed = nx.subgraph_view(graph, filter_edge=lambda near, far: pinned.get(near, far) == far)
    return dict(nx.multi_source_dijkstra_path_length(nx.reverse_view(allowed), ends))


def static_routes(layout: Wiring, rng: Random) -> dict[str, list[Route]]:
    graph = _costed_graph(layout, rng)
    distance = dict(nx.all_pairs_dijkstra_path_length(graph))
    best, backup = rng.choice(((0, 100), (10, 20), (20, 200), (100, 250)))
    pinned = {prefix: _pinned(layout, prefix) for prefix in layout.attached}
    detours = {p: _distances_by(graph, hops, layout.attached[p]) for p, hops in pinned.items() if hops}

    def route(router: str, prefix: str, neighbour: str, metric: int) -> Route:
        edge = graph[router][neighbour]
        return Route(prefix=prefix, via=edge["via"], dev=edge["dev"], metric=metric)

    routes: dict[str, list[Route]] = {router: list(layout.routes[router]) for router in layout.routers}
    for router, table in routes.items():
        neighbours = list(graph[router])
        if len(neighbours) == 1 and len(graph[neighbours[0]]) > 1:
            if all(given.prefix != DEFAULT for given in table):
                table.append(route(router, DEFAULT, neighbours[0], best))
            continue
        for prefix, ends in layout.attached.items():
            if router in ends or router in pinned[prefix]:
                continue
            left = {node: min(distance[node][end] for end in ends) for node in (router, *neighbours)}
            if prefix in detours:
                left = {node: detours[prefix].get(node, inf) for node in left}
            cost = {node: graph[router][node]["weight"] + left[node] for node in neighbours}
            first, *others = sorted(neighbours, key=cost.__getitem__)
            table.append(route(router, prefix, first, best))
            # RFC 5286's test for a loop-free alternate: its own best path does not come back here.
            safe = [node for node in others if left[node] < distance[node][router] + left[router]]
            if safe and prefix not in layout.transits and prefix not in detours:
                table.append(route(router, prefix, safe[0], backup))
    return routes
