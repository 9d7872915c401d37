"""OSPF and BGP for a layout: each router's configuration, and the adjacencies that should form.

Timers are FRR's own. Each design has one stable state, whatever the order in which its sessions come up:
there is one path to a prefix, and no preference that outranks length.
"""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Network
from random import Random

import networkx as nx

from arena.topologies.model.firewall import Firewall, Rule
from arena.topologies.model.frr_conf import OSPF, PROFILE, UNICAST, Config, files
from arena.topologies.model.network import Adjacency, End, Link, Node
from arena.topologies.site.wiring import Wiring


class Protocols:
    def __init__(self, layout: Wiring, rng: Random) -> None:
        self._layout, self._rng = layout, rng
        self.configs: dict[str, Config] = defaultdict(Config)
        self.adjacencies: list[Adjacency] = []
        self.asns: dict[str, int] = {}
        self.no_transit: dict[str, list[Rule]] = {}  # for the firewall of a customer that is no provider
        spare = IPv4Network(layout.unused_subnet())
        numbers = rng.sample(range(1, 255), len(layout.routers))
        self.loopbacks = {name: str(spare[n]) for name, n in zip(layout.routers, numbers, strict=True)}
        self.graph = nx.Graph((link.a.node, link.b.node) for link in layout.transits.values())
        for name, address in self.loopbacks.items():
            self.configs[name][()].append(f"frr defaults {PROFILE}")
            self.configs[name]["interface lo",].append(f"ip address {address}/32")

    def running(self, router: Node) -> Node:
        name, firewall = router.name, router.firewall
        if name in self.no_transit:
            firewall = firewall or Firewall(backend="nftables")
            rules = (*self.no_transit[name], *firewall.chain("forward").rules)
            firewall = firewall.with_rules("forward", rules)
        plan = {"loopback": self.loopbacks[name], "asn": self.asns.get(name), "firewall": firewall}
        return router.model_copy(update={"files": files(self.configs[name]), "units": ("frr",), **plan})

    def _address(self, end: End) -> str:
        return next(port.ip for port in self._layout.ports[end.node] if port.name == end.interface)

    def _lans(self, router: str) -> Iterator[tuple[str, str]]:
        """Each one's interface and subnet."""
        own = {lan.subnet for lan in self._layout.lans if lan.router == router}
        return ((port.name, port.subnet) for port in self._layout.ports[router] if port.subnet in own)

    def _start_ospf(self, router: str, area: int) -> None:
        self.configs[router][OSPF] += [f"ospf router-id {self.loopbacks[router]}", "maximum-paths 1"]
        self.configs[router]["interface lo",].append(f"ip ospf area {area}")

    def _join_by_ospf(self, link: Link, area: int, key: str | None = None) -> None:
        lines = [f"ip ospf cost {self._rng.randint(100, 4000)}", "ip ospf network point-to-point"]
        if key:
            lines += ["ip ospf authentication message-digest", f"ip ospf message-digest-key 1 md5 {key}"]
        # Last, since it starts the hellos. An exchange that begins before the key is read can stick for good.
        lines.append(f"ip ospf area {area}")
        for end in (link.a, link.b):
            self.configs[end.node][f"interface {end.interface}",] += lines
        self.adjacencies.append(Adjacency(protocol="OSPF", a=link.a, b=link.b, area=area))

    def ospf(self) -> None:
        rng, leaves = self._rng, [name for name in self._layout.routers if self.graph.degree(name) == 1]
        # A leaf may have an area of its own, as long as two routers are left for the backbone.
        outlying = leaves[: len(self.graph) - 2] if rng.random() < 0.6 else []
        areas = dict(zip(outlying, rng.sample(range(1, 100), len(outlying)), strict=True))
        is_authenticated = rng.random() < 0.4
        for router in self._layout.routers:
            self._start_ospf(router, area := areas.get(router, 0))
            if any(self._lans(router)) and not area and rng.random() < 0.25:
                self.configs[router][OSPF].append("redistribute connected")
                continue
            for port, _ in self._lans(router):
                self.configs[router][f"interface {port}",] += [f"ip ospf area {area}", "ip ospf passive"]
        for link in self._layout.transits.values():
            area = areas.get(link.a.node) or areas.get(link.b.node) or 0
            self._join_by_ospf(link, area, rng.randbytes(4).hex() if is_authenticated else None)
            if area and rng.random() < 0.5:
                for end in (link.a, link.b):
                    self.configs[end.node][OSPF].append(f"area {area} stub")

    def _divide(self) -> str | None:
        """Into connected systems. Returns the router that is a customer of several, if there is one."""
        rng, routers = self._rng, self._layout.routers
        cuts = set(nx.articulation_points(self.graph))
        able = [
            name
            for name in routers
            if self.graph.degree(name) > 1 and name not in cuts and any(self._lans(name))
        ]
        customer = rng.choice(able) if able and rng.random() < 0.4 else None
        others = [name for name in routers if name != customer]
        seeds = rng.sample(others, rng.randint(2, max(2, (2 * len(others) + 1) // 3)))
        first = [*seeds, *filter(None, [customer])]
        self.asns = dict(zip(first, rng.sample(range(64512, 65535), len(first)), strict=True))
        while len(self.asns) < len(routers):
            edge = [(a, b) for a in self.asns if a != customer for b in self.graph[a] if b not in self.asns]
            member, newcomer = rng.choice(edge)
            self.asns[newcomer] = self.asns[member]
        return customer

    def _peer(self, router: str, address: str, asn: int, session: list[str], unicast: list[str]) -> None:
        section = (f"router bgp {self.asns[router]}",)
        self.configs[router][section] += [
            f"neighbor {address} {words}" for words in (f"remote-as {asn}", *session)
        ]
        self.configs[router][*section, UNICAST] += [f"neighbor {address} {words}" for words in unicast]

    def _start_bgp(self, router: str, is_customer: bool) -> None:
        config, section = self.configs[router], (f"router bgp {self.asns[router]}",)
        config[()].append(f"ip prefix-list SITE seq 10 permit {self._layout.block} le 32")
        config[section] += [f"bgp router-id {self.loopbacks[router]}", "bgp log-neighbor-changes"]
        config[section].append("bgp bestpath compare-routerid")
        config[*section, UNICAST] += [f"network {subnet}" for _, subnet in self._lans(router)]
        pool = self._layout.unused_subnet()  # held in reserve, and so like a hijack to the careless eye
        config[()].append(f"ip route {pool} blackhole")
        config[*section, UNICAST] += [f"network {pool}", "maximum-paths 1", "maximum-paths ibgp 1"]
        if is_customer:
            own = [subnet for _, subnet in self._lans(router)]
            config[()] += [
                f"ip prefix-list OWN seq {10 * n} permit {subnet}" for n, subnet in enumerate(own, start=1)
            ]
            uplinks = [
                port.name for port in self._layout.ports[router] if port.subnet in self._layout.transits
            ]
            foreign = [lan.subnet for lan in self._layout.lans if lan.subnet not in own]
            self.no_transit[router] = [
                Rule(action="drop", iif=port, dst=subnet) for port in uplinks for subnet in foreign
            ]

    def _join_by_ebgp(self, link: Link, customer: str | None) -> None:
        for near, far in ((link.a, link.b), (link.b, link.a)):
            config, tag = self.configs[near.node], far.node.upper()
            config[f"route-map FROM-{tag} permit 10",].append("match ip address prefix-list SITE")
            export = config[f"route-map TO-{tag} permit 10",]
            export.append(f"match ip address prefix-list {'OWN' if near.node == customer else 'SITE'}")
            if customer and customer not in (near.node, far.node):  # providers prefer their customer's paths
                export.append(f"set as-path prepend {self.asns[near.node]} {self.asns[near.node]}")
            policy = ["maximum-prefix 500", f"route-map FROM-{tag} in", f"route-map TO-{tag} out"]
            self._peer(near.node, self._address(far), self.asns[far.node], [], policy)
        self.adjacencies.append(Adjacency(protocol="BGP", a=link.a, b=link.b))

    def bgp(self) -> None:
        customer, routers = self._divide(), self._layout.routers
        for router in routers:
            self._start_bgp(router, router == customer)
            for other in routers:
                if other != router and self.asns[other] == self.asns[router]:
                    if OSPF not in self.configs[router]:
                        self._start_ospf(router, 0)
                    self._peer(
                        router,
                        self.loopbacks[other],
                        self.asns[other],
                        ["update-source lo"],
                        ["next-hop-self"],
                    )
                    if routers.index(router) < routers.index(other):
                        a, b = (End(node=name, interface="lo") for name in (router, other))
                        self.adjacencies.append(Adjacency(protocol="BGP", a=a, b=b))
        for link in self._layout.transits.values():
            if self.asns[link.a.node] == self.asns[link.b.node]:
                self._join_by_ospf(link, 0)
            else:
                self._join_by_ebgp(link, customer)
