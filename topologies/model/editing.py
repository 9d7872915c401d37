"""Edits to a healthy network that keep its description true."""

from arena.topologies.model.network import End, Interface, Link, Network, Node
from arena.topologies.model.paths import Paths

MONITOR = "noc"


def transits(network: Network) -> list[Link]:
    """The cables between two routers."""
    return [
        link for link in network.links if {network[link.a.node].kind, network[link.b.node].kind} == {"router"}
    ]


def without_routes_over(network: Network, link: Link) -> Network:
    for end in (link.a, link.b):
        routes = tuple(route for route in network[end.node].routes if route.dev != end.interface)
        network = network.replacing(network[end.node], routes=routes)
    return network


def _shutting(end: End) -> str:
    return f"ip link set {end.interface} down\n"


def with_shut(network: Network, link: Link, end: End) -> Network:
    rest = without_routes_over(network, link)
    return rest.replacing(rest[end.node], setup=rest[end.node].setup + _shutting(end))


def is_shut(network: Network, link: Link) -> bool:
    return any(_shutting(end) in network[end.node].setup for end in (link.a, link.b))


def connects_all(network: Network) -> bool:
    """Whether each two hosts that have addresses have a path."""
    paths = Paths(network)
    hosts = {
        host.interfaces[0].subnet: host.name for host in network.of_kind("host") if host.gateway
    }.values()
    return all(paths.path(a, b) for a in hosts for b in hosts if a != b)


def carried_by(network: Network, link: Link) -> tuple[str, ...]:
    """The names of the cable and of the adjacencies that end with it."""
    return str(link), *(str(each) for each in network.adjacencies if (each.a, each.b) == (link.a, link.b))


def with_monitor(network: Network) -> Network:
    """It has no cable, since it reaches the machines by a management network that nothing can break."""
    host = Node(name=MONITOR, kind="host", role="monitoring", interfaces=(Interface(name="lo"),))
    return network.with_all(nodes=(host, *network.nodes), monitor=MONITOR)
