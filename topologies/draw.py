"""A random healthy network of a given family and size, or from a file, with its intent."""

from os import PathLike
from random import Random

from arena.errors import InputError
from arena.topologies.files.completion import Fitted, with_lans
from arena.topologies.files.flows import enforcing
from arena.topologies.files.parsed import Sketch
from arena.topologies.files.reading import TopologyFile
from arena.topologies.filespec import names_a_file
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import MAX_NODES, Network, Node
from arena.topologies.model.paths import Paths, covers
from arena.topologies.site.decoys import with_oddities
from arena.topologies.site.families import FAMILIES
from arena.topologies.site.pair_sampling import MOST_HOSTS, NOTE
from arena.topologies.site.policy import Policy
from arena.topologies.site.protocols import Protocols
from arena.topologies.site.static_routes import static_routes
from arena.topologies.site.wiring import Layout, Wiring

# The ranges of nodes in all, and of routers among them.
SIZES = {"small": ((10, 12), (3, 5)), "medium": ((28, 32), (7, 10)), "large": ((95, 105), (18, 28))}

_ROUTER = {
    "net.ipv4.ip_forward": 1,
    "net.ipv4.conf.all.ignore_routes_with_linkdown": 1,  # or a floating backup would never take over
}


def bounds_of(size: str | int) -> tuple[tuple[int, int], tuple[int, int]]:
    if isinstance(size, str):
        return SIZES[size]
    # Each router has a route to each subnet, so in a larger network they must be a smaller share.
    routers = max(3, min(size // 4, round(2 * size**0.5)))
    return (size, size), (routers, routers)


def draw_network(
    family: str | PathLike[str], size: str | int, rng: Random, protocol: str | None = None
) -> tuple[Network, Intent]:
    """From a family or a file. With static routes, or with the protocol "ospf" or "bgp"."""
    total, routers = (rng.randint(*bounds) for bounds in bounds_of(size))
    if not isinstance(family, str) or names_a_file(family):
        return _from_file(TopologyFile.read(family), total - routers, rng, protocol)
    backbone = FAMILIES[family](routers, rng)
    name = f"{family}/{backbone.variant}" if backbone.variant else family
    return _equipped(name, Layout(backbone, total, rng), protocol, None, rng)


def _from_file(file: TopologyFile, added: int, rng: Random, protocol: str | None) -> tuple[Network, Intent]:
    plan = file.plan
    sketch = plan.under_protocols if protocol else plan.sketch
    room = MAX_NODES - len(sketch.machines) - 1  # a LAN's second host brings a switch
    layout = Fitted(sketch if plan.has_hosts else with_lans(sketch, min(added, room), rng), rng)
    network, intent = _equipped(file.family, layout, protocol, plan.intent, rng)
    if any(sketch.machines[router].routes for router in layout.routers):
        _check_routes(sketch, network)
    return network, intent


def _check_routes(sketch: Sketch, network: Network) -> None:
    paths = Paths(network)
    for router in sketch.of_kind("router"):
        for host in network.of_kind("host"):
            given = [route for route in sketch.machines[router].routes if covers(route.prefix, host.ip)]
            if given and not paths.path(router, host.name):
                raise InputError(
                    f"{given[0].where}: by the route of {sketch.machines[router].title} to "
                    f"{given[0].prefix}, packets for {host.name} ({host.ip}) go round in a loop"
                )


def _equipped(
    family: str, layout: Wiring, protocol: str | None, given: Intent | None, rng: Random
) -> tuple[Network, Intent]:
    """With routes or protocols, and with firewalls for the given intent or for one that is drawn."""
    protocols = Protocols(layout, rng) if protocol else None
    if protocols:
        protocols.ospf() if protocol == "ospf" else protocols.bgp()
    # Whether a file's routes and the added ones make a loop must not depend on the seed.
    is_routed = any(layout.routes[router] for router in layout.routers)
    routes = {} if protocols else static_routes(layout, Random(0) if is_routed else rng)
    policy = Policy(layout, rng)
    intent = given or policy.intent
    firewalls = policy.firewalls() if layout.is_zoned and not given else enforcing(intent, layout, rng)

    def node(name: str) -> Node:
        is_router = layout.kinds[name] == "router"
        plain = Node(
            name=name,
            kind=layout.kinds[name],
            role=layout.roles.get(name),
            interfaces=tuple(layout.ports[name]),
            routes=tuple(routes.get(name, layout.routes[name])),
            sysctls=_ROUTER if is_router else {},
            firewall=firewalls.get(name),
        )
        return protocols.running(plain) if protocols and is_router else plain

    network = Network(
        family=family,
        nodes=tuple(with_oddities(node(name), rng) for name in layout.kinds),
        links=tuple(layout.links),
        adjacencies=tuple(protocols.adjacencies) if protocols else (),
        notes=(NOTE,) * (len(layout.roles) > MOST_HOSTS),
    )
    return network, intent
