"""A random healthy network of a given family and size, with its intent."""

from random import Random

from arena.topologies.families import FAMILIES
from arena.topologies.intent import Intent
from arena.topologies.layout import Layout
from arena.topologies.network import Network, Node, Route
from arena.topologies.oddities import with_oddities
from arena.topologies.policy import Policy
from arena.topologies.protocols import Design
from arena.topologies.routing import static_routes
from arena.topologies.values import DEFAULT

# The ranges of nodes in all, and of routers among them.
SIZES = {"small": ((10, 12), (3, 5)), "medium": ((28, 32), (7, 10)), "large": ((95, 105), (18, 28))}

_ROUTER = {
    "net.ipv4.ip_forward": 1,
    "net.ipv4.conf.all.ignore_routes_with_linkdown": 1,  # or a floating backup would never take over
}


def draw_network(family: str, size: str, rng: Random, protocol: str | None = None) -> tuple[Network, Intent]:
    """With static routes, or with the protocol "ospf" or "bgp"."""
    total, routers = (rng.randint(*bounds) for bounds in SIZES[size])
    backbone = FAMILIES[family](routers, rng)
    layout = Layout(backbone, total, rng)
    design = Design(layout, rng) if protocol else None
    if design:
        design.ospf() if protocol == "ospf" else design.bgp()
    routes = {name: [] for name in layout.routers} if design else static_routes(layout, rng)
    policy = Policy(layout, rng)
    firewalls = policy.firewalls()
    lan_of = {host: lan for lan in layout.lans for host in lan.hosts}

    def node(name: str) -> Node:
        ports, firewall = tuple(layout.ports[name]), firewalls.get(name)
        if name in routes and design:
            return design.running(
                Node(name=name, kind="router", interfaces=ports, sysctls=_ROUTER, firewall=firewall)
            )
        if name in routes:
            table = tuple(routes[name])
            return Node(
                name=name, kind="router", interfaces=ports, routes=table, sysctls=_ROUTER, firewall=firewall
            )
        if lan := lan_of.get(name):
            table = (Route(prefix=DEFAULT, via=lan.gateway, dev=ports[0].name),)
            return Node(
                name=name, kind="host", role=lan.role, interfaces=ports, routes=table, firewall=firewall
            )
        return Node(name=name, kind="switch", interfaces=ports)

    retired = [layout.unused_subnet() for _ in range(8)]
    names = sorted(layout.ports, key=lambda name: ("rsh".index(name[0]), int(name[1:])))
    network = Network(
        family=f"{family}/{backbone.variant}" if backbone.variant else family,
        nodes=tuple(with_oddities(node(name), layout, retired, rng) for name in names),
        links=tuple(layout.links),
        adjacencies=tuple(design.adjacencies) if design else (),
    )
    return network, policy.intent
