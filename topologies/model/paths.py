"""Where a healthy network sends a packet. Faults use it to find a place that matters; verdicts never do."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from arena.topologies.model.network import End, Interface, Network, Node, Route


class SubnetFull(LookupError):
    """It has no free address, as where a file gives a host a /30."""


class Hop(NamedTuple):
    """A node's decision about a packet. `route` is None for a destination on a connected subnet."""

    node: Node
    out: Interface
    route: Route | None
    next_node: Node
    next_in: Interface


@lru_cache(maxsize=4096)
def _bits(prefix: str) -> tuple[int, int]:
    network = IPv4Network(prefix, strict=False)
    return int(network.network_address), int(network.netmask)


def covers(prefix: str, address: str) -> bool:
    first, mask = _bits(prefix)
    return _bits(address)[0] & mask == first


def segments(network: Network) -> list[list[End]]:
    """The ports of hosts and routers that a cable, or cables and switches, join."""
    far, found = dict(network.cable_ends()), []
    while far:
        waiting, members = [next(iter(far))], []
        for end in waiting:
            if end in far:
                waiting.append(far.pop(end))
                if (node := network[end.node]).kind == "switch":
                    waiting += (End(node=node.name, interface=port.name) for port in node.ports)
                else:
                    members.append(end)
        found.append(members)
    return found


class Paths:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.owners = {p.ip: (node, p) for node in network.nodes for p in node.interfaces if p.address}
        self._far = dict(network.cable_ends())

    def across(self, node: Node, port: Interface) -> tuple[Node, Interface]:
        """What is at the other end of the cable."""
        far = self._far[End(node=node.name, interface=port.name)]
        return self.network[far.node], self.network[far.node].interface(far.interface)

    def path(self, src: str, dst: str, cut: Collection[str] = ()) -> list[Hop] | None:
        """The hops from one node to another without the interfaces in `cut`, or None if it has none."""
        node, address = self.network[src], self.network[dst].ip
        hops: list[Hop] = []
        while node.name != dst:
            hop = self.toward(node, address, cut)
            if hop is None or any(earlier.node is node for earlier in hops):
                return None
            hops.append(hop)
            node = hop.next_node
        return hops

    def toward(self, node: Node, address: str, cut: Collection[str] = ()) -> Hop | None:
        """The node's own decision."""
        for port in node.interfaces:
            if port.address and port.name not in cut and covers(port.address, address):
                return Hop(node, port, None, *self.owners[address]) if address in self.owners else None
        usable = [r for r in node.routes if not r.table and r.dev not in cut and covers(r.prefix, address)]
        route = min(usable, key=lambda r: (-_bits(r.prefix)[1], r.metric), default=None)
        if route is None or not route.via or route.via not in self.owners:
            return None
        ports = (port for port in node.interfaces if port.address and covers(port.address, str(route.via)))
        out = node.interface(route.dev) if route.dev else next(ports, None)
        return Hop(node, out, route, *self.owners[route.via]) if out else None

    def free_addresses(self, port: Interface) -> list[str]:
        """Near the interface's own, since a file's subnet may have millions."""
        length = max(24, IPv4Network(port.subnet).prefixlen)
        hosts: list[IPv4Address] = list(IPv4Network((port.ip, length), strict=False).hosts())
        taken = {*self.owners, *(each.at for each in self.network.unlisted)}
        if not (free := [str(address) for address in hosts if str(address) not in taken]):
            raise SubnetFull(port.subnet)
        return free


class LearnedPaths(Paths):
    """In a user's lab, by the routes that its protocols gave each machine too."""

    def __init__(self, network: Network, routes: Mapping[str, Sequence[Route]]) -> None:
        super().__init__(network)
        self._routes = routes

    def path(self, src: str, dst: str, cut: Collection[str] = ()) -> list[Hop] | None:
        """None with any `cut`: its machines' interfaces have the same names, and protocols would reroute."""
        return None if cut else super().path(src, dst)

    def toward(self, node: Node, address: str, cut: Collection[str] = ()) -> Hop | None:
        routes = (*node.routes, *self._routes.get(node.name, ()))
        own = [port.subnet for port in node.interfaces if port.address and covers(port.address, address)]
        route = max(
            (r for r in routes if covers(r.prefix, address)), key=lambda r: _bits(r.prefix)[1], default=None
        )
        if own or not route:
            return super().toward(node, address)
        if not (out := next((port for port in node.interfaces if port.name == route.dev), None)):
            return None
        if route.via in self.owners:
            return Hop(node, out, route, *self.owners[route.via])
        return Hop(node, out, route, *self.across(node, out)) if out.is_cabled else None  # it is unnumbered
