"""Routers with static routes."""

from itertools import pairwise

import networkx as nx

from arena.protocol import Command
from arena.topologies.designs.base import Design, Drain
from arena.topologies.model.editing import connects_all, is_shut, transits, with_shut, without_routes_over
from arena.topologies.model.network import End, Link, Network, Route
from arena.topologies.model.paths import Paths
from arena.topologies.site.lans import Lan, lans_of


def _detour(network: Network, link: Link) -> list[str]:
    """The routers on the way round, or none."""
    graph = nx.Graph()
    graph.add_nodes_from(ends := (link.a.node, link.b.node))
    usable = (each for each in transits(network) if each != link and not is_shut(network, each))
    graph.add_edges_from((each.a.node, each.b.node) for each in usable)
    return list(nx.shortest_path(graph, *ends)) if nx.has_path(graph, *ends) else []


def _beside(lan: Lan, network: Network) -> list[str]:
    """The prefixes of unlisted traffic that are routed as the LAN is."""
    own = (each.own for each in network.unlisted if each.dst in lan.hosts)
    return list(dict.fromkeys(prefix for prefix in own if prefix and not prefix.endswith("/32")))


def _steered(network: Network, router: str, neighbour: str, link: Link) -> Network:
    """The router sends to its neighbour whatever would reach the link, if the neighbour's way does not."""
    paths, node, cut = Paths(network), network[router], {link.a.interface, link.b.interface}
    port = next(port for port in node.ports if paths.across(node, port)[0].name == neighbour)

    def is_clear(start: str, lan: Lan) -> bool:
        hops = paths.path(start, lan.hosts[0]) or []
        return bool(hops) and all(hop.out.name not in cut and hop.next_node is not node for hop in hops)

    routes = list(node.routes)
    for lan in lans_of(network):
        if not is_clear(router, lan) and is_clear(neighbour, lan):
            for prefix in (lan.subnet, *_beside(lan, network)):
                metric = min((r.metric for r in routes if r.prefix == prefix and not r.table), default=0)
                routes = [r for r in routes if (r.prefix, r.metric, r.table) != (prefix, metric, None)]
                via = paths.across(node, port)[1].ip
                routes.append(Route(prefix=prefix, via=via, dev=port.name, metric=metric))
    return network.replacing(node, routes=tuple(routes))


class Static(Design):
    """Static routes, services and policy."""

    name = "static"
    takes_any_size = is_traced = True
    fault_count_weights = (3, 7, 5, 3, 2)

    def with_shut(self, network: Network, link: Link, end: End) -> Network | None:
        return rest if connects_all(rest := with_shut(network, link, end)) else None

    def drained(self, network: Network, link: Link) -> Drain | None:
        # One that the backups cover could simply be shut.
        if connects_all(without_routes_over(network, link)) or len(way := _detour(network, link)) < 3:
            return None
        plan, steps = network, list[Command]()
        for order in (way, way[::-1]):  # from the far end back, so that no step makes a loop
            for neighbour, router in pairwise(order):
                steps += self.steps_between(plan, plan := _steered(plan, router, neighbour, link))
        shut = self.with_shut(plan, link, link.a)
        return Drain(shut, steps) if shut else None
