"""The core: a ring with chords under IS-IS or OSPF, and two route reflectors."""

from collections.abc import Sequence
from itertools import combinations
from random import Random

import networkx as nx

from arena.topologies.model.frr_conf import OSPF
from arena.topologies.model.network import End, Link
from arena.topologies.production.wan.plan import Cable, Plan
from arena.topologies.production.wan.router import Router

REFLECTED = "wan"  # the purpose of the reflectors' prefix-list


def _has_no_ties(graph: nx.Graph) -> bool:
    """Also without any one cable."""
    for lost in ([], *([edge] for edge in graph.edges)):
        rest = nx.restricted_view(graph, [], lost)
        for start in rest:
            before, _ = nx.dijkstra_predecessor_and_distance(rest, start)
            if any(len(each) > 1 for each in before.values()):
                return False
    return True


def _layout(count: int, rng: Random) -> nx.Graph:
    """The ring's first circuit is the last resort."""
    graph = nx.cycle_graph(count)
    graph.add_edges_from(rng.sample([e for e in combinations(graph, 2) if e not in graph.edges], count // 3))
    while True:
        for edge in graph.edges:
            graph.edges[edge]["weight"] = rng.randint(20, 400)
        graph.edges[0, 1]["weight"] = rng.randrange(4000, 9000, 500)
        if _has_no_ties(graph):
            return graph


def join_by_ospf(plan: Plan, cable: Cable, cost: int, area: int, key: str | None) -> None:
    """A team that uses groups of peers names the area on the interface, and another lists networks."""
    lines = [f"ip ospf cost {cost}", "ip ospf network point-to-point"]
    if key:
        lines += ["ip ospf authentication message-digest", f"ip ospf message-digest-key 1 md5 {key}"]
    for side in (cable, cable.back):
        side.router.interface(side.port).extend(lines)
        enter_area(side.router, side.port, area)
    plan.adjacency("OSPF", cable, area)


def enter_area(router: Router, port: str, area: int) -> None:
    if OSPF not in router.frr:
        router.frr[OSPF] = [f"ospf router-id {router.machine.loopback}", "maximum-paths 1"]
    if router.team.uses_groups:
        router.interface(port).append(f"ip ospf area {area}")
    else:
        subnets = (each.subnet for each in router.machine.interfaces if each.name == port)
        router.frr[OSPF].append(f"network {next(subnets, f'{router.machine.loopback}/32')} area {area}")


class Core:
    def __init__(self, plan: Plan, count: int) -> None:
        self._plan, rng = plan, plan.rng
        self.protocol = rng.choice(("IS-IS", "OSPF"))
        self._process, self._area = rng.choice(("CORE", "WAN", "1", "backbone")), rng.randint(1, 99)
        self._mtu = rng.choice((4470, 9000, 9100, 1600))
        self.routers = [
            plan.router(f"{next(plan.places)}-cr", "core", plan.asn, plan.teams[n % len(plan.teams)])
            for n in range(count)
        ]
        self.reflectors = plan.twins("rr", "route-reflector", plan.asn)
        self._load = dict.fromkeys(self.routers, 0)
        for router in (*self.routers, *self.reflectors):
            self._start(router)
        self._graph = nx.relabel_nodes(_layout(count, rng), dict(enumerate(self.routers)))
        self._cables: dict[tuple[Router, Router], Cable] = {}
        for a, b, metric in self._graph.edges(data="weight"):
            self._join(a, b, metric)
        # Each has one cable, so that its twin alone must do when that is lost.
        for reflector, home in zip(self.reflectors, rng.sample(self.routers, 2), strict=True):
            self._join(reflector, home, rng.randint(11, 19))
        self._reflect()
        spare = self._cables[self.routers[0], self.routers[1]]
        plan.notes.append(
            f"The core (AS {plan.asn}) runs "
            f"{self.protocol}{f' at level 2 in area 49.{self._area:04}' * (self.protocol == 'IS-IS')} for "
            f"its loopbacks and cables only. Those cables have an MTU of {self._mtu}, and the same metric "
            f"and key at both ends. {spare.end} -- {spare.far} is a thin circuit of last resort. All other "
            f"routes are in BGP, which {' and '.join(sorted(each.name for each in self.reflectors))} reflect "
            "between loopbacks. Either must be able to do so alone. There is no MPLS, and zebra installs "
            "one path only."
        )

    def _start(self, router: Router) -> None:
        if self.protocol == "OSPF":
            enter_area(router, "lo", 0)
            return
        digits = "".join(f"{int(part):03}" for part in str(router.machine.loopback).split("."))
        router.frr[f"router isis {self._process}",] = [
            "is-type level-2-only",
            f"net 49.{self._area:04}.{digits[:4]}.{digits[4:8]}.{digits[8:]}.00",
            "lsp-timers gen-interval 2 refresh-interval 900 max-lifetime 1200",
            "log-adjacency-changes",
        ]
        router.interface("lo").extend([f"ip router isis {self._process}", "isis passive"])

    def _join(self, a: Router, b: Router, metric: int) -> None:
        cable, key = self._plan.cable(a, b), self._plan.secret()
        for side in (cable, cable.back):
            self._cables[side.router, side.peer] = side
            side.router.setup.append(f"ip link set {side.port} mtu {self._mtu}")
        if self.protocol == "OSPF":
            join_by_ospf(self._plan, cable, metric, 0, key)
            return
        for side in (cable, cable.back):
            side.router.interface(side.port).extend(
                [
                    f"ip router isis {self._process}",
                    "isis network point-to-point",
                    f"isis password md5 {key}",
                    f"isis metric {metric}",
                    "isis hello-interval 10",
                    "isis hello-multiplier 3",
                ]
            )
        self._plan.adjacency("IS-IS", cable)

    def _reflect(self) -> None:
        plan = self._plan
        session = [f"remote-as {plan.asn}", f"password {plan.secret()}", "update-source lo"]
        allowed = ["0.0.0.0/0", f"{plan.corporate} ge 20 le 24", f"{plan.acquired} ge 20 le 24"]
        for reflector in self.reflectors:
            check = f"prefix-list {reflector.prefix_list(REFLECTED, allowed)} in"
            if not reflector.team.shares_policy:
                clause = ["permit", reflector.match_prefixes(REFLECTED)]
                check = f"route-map {reflector.route_map('clients-in', clause)} in"
            for client in self.routers:
                near, far = str(reflector.machine.loopback), str(client.machine.loopback)
                reflector.neighbour(far, client.name, session, ["route-reflector-client", check], "clients")
                client.neighbour(near, reflector.name, session, ["next-hop-self"], "reflectors")
                a, b = (End(node=each.name, interface="lo") for each in (reflector, client))
                plan.adjacency("BGP", Link(a=a, b=b))

    def homes(self, count: int = 2) -> Sequence[Router]:
        """For a site's circuits, from among those that have the fewest."""
        rng = self._plan.rng
        chosen = sorted(self.routers, key=lambda each: self._load[each] + 2 * rng.random())[:count]
        for each in chosen:
            self._load[each] += 1
        return rng.sample(chosen, count)

    def first_hop(self, a: Router, b: Router) -> Cable:
        return self._cables[a, nx.dijkstra_path(self._graph, a, b)[1]]
