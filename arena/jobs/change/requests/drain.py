"""The request to take a link between routers out of use."""

from itertools import pairwise
from random import Random

import networkx as nx

from arena.job_data import Condition, Request, Shortcut
from arena.jobs.change.requests.steps import asking, steps_between
from arena.protocol import Command
from arena.task import Stage
from arena.topologies.model.editing import connects_all, is_shut, transits, with_shut, without_routes_over
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Link, Network, Route
from arena.topologies.model.paths import Paths
from arena.topologies.site.lans import Lan, lans_of


def _detour(network: Network, link: Link) -> list[str]:
    """The routers on the way round, or none."""
    graph = nx.Graph()
    graph.add_nodes_from(ends := (link.a.node, link.b.node))
    usable = (each for each in transits(network) if each != link and not is_shut(network, each))
    graph.add_edges_from((each.a.node, each.b.node) for each in usable)
    return list(nx.shortest_path(graph, *ends)) if nx.has_path(graph, *ends) else []


def _steered(network: Network, router: str, neighbour: str, link: Link) -> Network:
    """The router sends to its neighbour whatever would reach the link, if the neighbour's way does not."""
    paths, node, cut = Paths(network), network[router], {link.a.interface, link.b.interface}
    port = next(port for port in node.interfaces if paths.across(node, port)[0].name == neighbour)

    def is_clear(start: str, lan: Lan) -> bool:
        hops = paths.path(start, lan.hosts[0]) or []
        return bool(hops) and all(hop.out.name not in cut and hop.next_node is not node for hop in hops)

    routes = list(node.routes)
    for lan in lans_of(network):
        if not is_clear(router, lan) and is_clear(neighbour, lan):
            metric = min((r.metric for r in routes if r.prefix == lan.subnet and not r.table), default=0)
            routes = [r for r in routes if (r.prefix, r.metric, r.table) != (lan.subnet, metric, None)]
            via = paths.across(node, port)[1].ip
            routes.append(Route(prefix=lan.subnet, via=via, dev=port.name, metric=metric))
    return network.replacing(node, routes=tuple(routes))


def drain_link(network: Network, intent: Intent, rng: Random) -> Stage | None:
    links = transits(network)
    for link in rng.sample(links, len(links)):
        # One that the backups cover could simply be shut.
        if connects_all(without_routes_over(network, link)) or len(way := _detour(network, link)) < 3:
            continue
        plan, steps = network, list[Command]()
        for order in (way, way[::-1]):  # from the far end back, so that no step makes a loop
            for neighbour, router in pairwise(order):
                steps += steps_between(plan, plan := _steered(plan, router, neighbour, link))
        if not connects_all(plan := with_shut(plan, link, link.a)):
            continue
        shut = Command(link.a.node, f"ip link set {link.a.interface} down")
        is_down = Command(link.a.node, f"! ip -br link | grep -q '^{link.a.interface}@.*LOWER_UP'")
        request = Request(
            kind="drain_link",
            text=f"Drain the cable {link}: move its traffic elsewhere, then shut it down at either end.",
            plan=plan,
            releases=(str(link),),
            conditions=(Condition(check="drained", text=f"the cable {link} is down", command=is_down),),
        )
        return asking(request, intent, [*steps, shut], Shortcut(name="just shutting it", commands=(shut,)))
    return None
