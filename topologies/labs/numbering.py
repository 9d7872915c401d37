"""The addresses and routes that a lab of our own format leaves out, in both families."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Interface, IPv6Interface, IPv6Network, ip_address, ip_network
from random import Random

import networkx as nx

from arena.errors import InputError
from arena.topologies.files.addressing import Addressing
from arena.topologies.files.cabling import Member
from arena.topologies.files.parsed import GivenRoute, Plug, Sketch
from arena.topologies.model.values import DEFAULT

_DEFAULTS = {4: DEFAULT, 6: "::/0"}


@dataclass
class Port:
    """Of a host or router, on one LAN."""

    where: str
    node: str
    name: str
    given: dict[int, str | None]  # by the version of IP
    addresses: dict[int, IPv4Interface | IPv6Interface] = field(default_factory=dict)


Lan = list[Port]


def _numbered(lan: Lan, version: int, independent: set[str]) -> Lan:
    """The ports that get an address."""
    ours = [port for port in lan if port.given[version] or port.node not in independent]
    if len(ours) < len(lan) and not any(port.given[version] for port in lan):
        if ours and version == 4 and not any(port.given[6] for port in lan):
            other = next(port.node for port in lan if port not in ours)
            raise InputError(
                f"{ours[0].where}: {ours[0].node} needs an address, since {other} sets its own there"
            )
        return []
    return ours


def number4(sketch: Sketch, lans: Sequence[Lan], independent: set[str]) -> None:
    """The `independent` machines set their own addresses."""
    chosen = list(filter(None, (_numbered(lan, 4, independent) for lan in lans)))
    plugs = {id(port): Plug(port.node, port.name, port.given[4]) for lan in chosen for port in lan}
    segments = [[Member(port.where, plugs[id(port)], False) for port in lan] for lan in chosen]
    # Only the next hops matter here, and the prefixes may be of IPv6.
    routed = {
        n: m._replace(routes=tuple(r._replace(prefix=DEFAULT) for r in m.routes))
        for n, m in sketch.machines.items()
    }
    found = Addressing(replace(sketch, machines=routed), segments, Random(0)).of
    for port in (port for lan in chosen for port in lan):
        port.addresses[4] = found[plugs[id(port)]]


def _parsed6(port: Port) -> IPv6Interface:
    text = port.given[6] or ""
    try:
        if "/" in text and "%" not in text and not (address := IPv6Interface(text)).is_multicast:
            return address
    except ValueError:
        pass
    raise InputError(f"{port.where}: {text!r:.60} of {port.node} is no IPv6 address such as 2001:db8::1/64")


def number6(lans: Sequence[Lan], routers: set[str], independent: set[str]) -> None:
    """On the LANs where the file gives one, and between routers."""
    owners: dict[object, Port] = {}
    for number, lan in enumerate(lans, start=1):
        ports = _numbered(lan, 6, independent)
        for port in (port for port in ports if port.given[6]):
            port.addresses[6] = _parsed6(port)
            if (other := owners.setdefault(port.addresses[6].ip, port)) is not port:
                raise InputError(
                    f"{port.where}: {other.node} and {port.node} both have {port.addresses[6].ip}"
                )
        subnets = [port.addresses[6].network for port in ports if port.given[6]]
        if len(set(subnets)) > 1:
            raise InputError(f"{ports[-1].where}: {subnets[0]} and {subnets[-1]} are on one segment")
        if subnets or sum(port.node in routers for port in ports) > 1:
            subnet = subnets[0] if subnets else IPv6Network(f"fd00:a7e:{number:x}::/64")
            free = (each for each in subnet.hosts() if each not in owners)
            for port in sorted((p for p in ports if not p.given[6]), key=lambda p: p.node not in routers):
                if (address := next(free, None)) is None:
                    raise InputError(f"{port.where}: {subnet} has no address left for {port.node}")
                port.addresses[6] = IPv6Interface((address, subnet.prefixlen))


class Routes:
    def __init__(self, lans: Sequence[Lan], routers: set[str]) -> None:
        self._lans, self._routers = lans, routers
        self._graphs = {version: nx.Graph() for version in _DEFAULTS}
        for number, lan in enumerate(lans):
            for port in (port for port in lan if port.node in routers):
                for version in port.addresses:
                    self._graphs[version].add_edge(port.node, number, ip=port.addresses[version].ip)

    def _neighbours(self, node: str, version: int) -> Iterator[Port]:
        for lan in (lan for lan in self._lans if any(port.node == node for port in lan)):
            yield from (p for p in lan if p.node in self._routers - {node} and version in p.addresses)

    def _given(self, node: str, route: GivenRoute, names: Mapping[str, str]) -> tuple[str, str]:
        try:
            via = None if route.via in names else ip_address(route.via)
            is_default = route.prefix.lower() == "default"
            prefix = ip_network(_DEFAULTS[via.version if via else 4] if is_default else route.prefix)
        except ValueError as error:
            raise InputError(
                f"{route.where}: a route leads to a prefix, via an address or a router ({error!s:.80})"
            ) from None
        named = (p for p in self._neighbours(node, prefix.version) if p.node == names.get(route.via))
        if (
            not (hop := via or next((port.addresses[prefix.version].ip for port in named), None))
            or "%" in f"{hop}{prefix}"
        ):
            raise InputError(f"{route.where}: {route.via:.40} has no known address on a subnet of {node}")
        return str(prefix), f"via {hop}{f' metric {route.metric}' * bool(route.metric)}"

    def _added(self, node: str, version: int) -> Iterator[tuple[str, str]]:
        graph = self._graphs[version]
        if node not in self._routers:
            for port in list(self._neighbours(node, version))[:1]:
                yield _DEFAULTS[version], f"via {port.addresses[version].ip}"
        elif node in graph:
            for end, path in nx.single_source_shortest_path(graph, node).items():
                if isinstance(end, int) and len(path) > 2:
                    subnet = next(
                        p.addresses[version].network for p in self._lans[end] if version in p.addresses
                    )
                    yield str(subnet), f"via {graph.edges[path[1], path[2]]['ip']}"

    def of(
        self, node: str, given: Sequence[GivenRoute], names: Mapping[str, str], is_completed: bool
    ) -> list[str]:
        """As commands. If it `is_completed`, it gets one to whatever the `given` ones do not cover."""
        routes = [self._given(node, route, names) for route in given]
        covered = [ip_network(prefix) for prefix, _ in routes]
        for version in _DEFAULTS if is_completed else ():
            for prefix, hop in self._added(node, version):
                new = ip_network(prefix)
                if not any(new[0] in old and old.prefixlen <= new.prefixlen for old in covered):
                    routes.append((prefix, hop))
        return [f"ip{' -6' * (':' in prefix)} route add {prefix} {hop}" for prefix, hop in routes]
