"""Routes that survive the loss of any cable that has a way round, and a harmless order for them."""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Interface, IPv4Network
from itertools import combinations
from typing import NamedTuple

import networkx as nx

from arena.agents.baselines.rewrite.site import Site
from arena.protocol import End


class Hop(NamedTuple):
    router: str
    dev: str
    via: str
    neighbour: str
    subnet: IPv4Network


class Way(NamedTuple):
    """The backup is also for packets that the primary next hop sends back, since its own cable is gone."""

    primary: Hop
    backup: Hop | None


Table = dict[IPv4Network, Way]


class Routing:
    def __init__(self, site: Site) -> None:
        self.routers = [machine.name for machine in site.plan.machines if machine.kind == "router"]
        ports: dict[IPv4Network, list[tuple[str, str, str]]] = defaultdict(list)
        for machine in (machine for machine in site.plan.machines if machine.kind == "router"):
            for dev, text in machine.addresses.items():
                if End(machine.name, dev) not in site.drained:
                    address = IPv4Interface(text)
                    ports[address.network].append((machine.name, dev, str(address.ip)))
        self._hops: list[Hop] = []
        self._graph = nx.DiGraph()
        self._graph.add_nodes_from(self.routers)
        cables = [(subnet, *pair) for subnet, ends in ports.items() for pair in combinations(ends, 2)]
        for number, (subnet, a, b) in enumerate(cables):
            for near, far in ((a, b), (b, a)):
                self._hops.append(hop := Hop(near[0], near[1], far[2], far[0], subnet))
                # No two paths cost the same, so replies take the way of their requests through firewalls.
                self._graph.add_edge(near[0], far[0], weight=2 ** len(cables) + 2**number, hop=hop)
        self.tables: dict[str, Table] = {name: {} for name in self.routers}
        for lan in (lan for lan in site.lans if ports[lan]):
            for name, way in self._ways([end[0] for end in ports[lan]]):
                self.tables[name][lan] = way

    def _ways(self, gateways: list[str]) -> Iterator[tuple[str, Way]]:
        paths = nx.multi_source_dijkstra_path(self._graph, gateways)  # each from a gateway outwards
        primary = {name: self._graph[name][path[-2]]["hop"] for name, path in paths.items() if path[1:]}
        tree = {(hop.subnet, frozenset((hop.router, hop.neighbour))) for hop in primary.values()}
        spare = [
            hop
            for hop in self._hops
            if hop.router in paths and (hop.subnet, frozenset((hop.router, hop.neighbour))) not in tree
        ]
        # All take the spare cable that rejoins the tree nearest to the gateway, so they agree on the way.
        spare.sort(key=lambda hop: len({*paths[hop.router]} & {*paths[hop.neighbour]}))
        for name, first in primary.items():
            exits = (hop for hop in spare if name in paths[hop.router] and name not in paths[hop.neighbour])
            backup = next(exits, None)
            if backup and backup.router != name:
                backup = self._graph[name][paths[backup.router][len(paths[name])]]["hop"]
            yield name, Way(first, backup)

    def visits(self) -> Iterator[tuple[str, Table]]:
        """Each router with its routes so far. It gets one only after its next hop has, so none can loop."""
        given: dict[str, Table] = {}

        def ready(name: str) -> Table:
            return {
                lan: way
                for lan, way in self.tables[name].items()
                if (hop := way.primary.neighbour) in given
                and (lan in given[hop] or lan not in self.tables[hop])
            }

        def worth(name: str) -> tuple[bool, bool, int]:
            gained = len(ready(name)) - len(given.get(name, ()))
            return ready(name) == self.tables[name], name not in given or gained > 0, gained

        while left := [name for name in self.routers if given.get(name) != self.tables[name]]:
            name = max(left, key=worth)
            given[name] = ready(name)
            yield name, given[name]
