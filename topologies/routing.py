"""Static routes: one best path to each subnet, and a floating backup wherever one cannot loop."""

from random import Random

import networkx as nx

from arena.topologies.layout import Layout
from arena.topologies.network import Route
from arena.topologies.values import DEFAULT


def _costed_graph(layout: Layout, rng: Random) -> nx.DiGraph:
    """Random costs leave some links idle. In some networks they differ by direction, as on the Internet."""
    graph = nx.DiGraph()
    graph.add_nodes_from(layout.routers)
    asymmetric = rng.random() < 0.5
    for link in layout.transits.values():
        cost = rng.randint(10, 40)
        for near, far in ((link.a, link.b), (link.b, link.a)):
            via = next(port.ip for port in layout.ports[far.node] if port.name == far.interface)
            cost = rng.randint(10, 40) if asymmetric else cost
            graph.add_edge(near.node, far.node, weight=cost, via=via, dev=near.interface)
    return graph


def static_routes(layout: Layout, rng: Random) -> dict[str, list[Route]]:
    graph = _costed_graph(layout, rng)
    distance = dict(nx.all_pairs_dijkstra_path_length(graph))
    best, backup = rng.choice(((0, 100), (10, 20), (20, 200), (100, 250)))
    owners = {lan.subnet: [lan.router] for lan in layout.lans}
    owners |= {subnet: [link.a.node, link.b.node] for subnet, link in layout.transits.items()}

    def route(router: str, prefix: str, neighbour: str, metric: int) -> Route:
        edge = graph[router][neighbour]
        return Route(prefix=prefix, via=edge["via"], dev=edge["dev"], metric=metric)

    routes: dict[str, list[Route]] = {router: [] for router in layout.routers}
    for router, table in routes.items():
        neighbours = list(graph[router])
        if len(neighbours) == 1 and len(graph[neighbours[0]]) > 1:
            table.append(route(router, DEFAULT, neighbours[0], best))
            continue
        for prefix, ends in owners.items():
            if router in ends:
                continue
            left = {node: min(distance[node][end] for end in ends) for node in (router, *neighbours)}
            cost = {node: graph[router][node]["weight"] + left[node] for node in neighbours}
            first, *others = sorted(neighbours, key=cost.__getitem__)
            table.append(route(router, prefix, first, best))
            # RFC 5286's test for a loop-free alternate: its own best path does not come back here.
            safe = [node for node in others if left[node] < distance[node][router] + left[router]]
            if safe and prefix not in layout.transits:
                table.append(route(router, prefix, safe[0], backup))
    return routes
