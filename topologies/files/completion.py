"""Completes a file's network for one seed: LANs if it has none, then addresses, roles and gateways."""

from collections import Counter
from dataclasses import replace
from ipaddress import IPv4Network
from itertools import combinations, islice
from random import Random

from arena.errors import InputError
from arena.topologies.files.addressing import Addressing
from arena.topologies.files.cabling import Segment, segments
from arena.topologies.files.names import numbered, with_interfaces
from arena.topologies.files.parsed import Cable, GivenRoute, Kind, Machine, Plug, Sketch
from arena.topologies.model.network import End, Interface, Link, Route
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.wiring import ROLES, Lan, Wiring, lan_sizes, mac_address, some_roles

_SPARE_SUBNETS = 48  # for oddities, loopbacks and each BGP speaker's pool


def with_lans(sketch: Sketch, nodes: int, rng: Random) -> Sketch:
    """A graph of routers, with about this many hosts and switches more."""
    machines, cables = dict(sketch.machines), list(sketch.cables)
    names = {"host": numbered("h", machines), "switch": numbered("s", machines)}
    degrees = Counter(plug.node for cable in cables for plug in (cable.a, cable.b))
    unplugged = {name: machine.address for name, machine in machines.items() if not degrees[name]}
    access = rng.sample(list(machines), len(machines))
    access.sort(key=lambda router: degrees[router] > 1)  # a dead end needs a LAN to matter

    def attach(kind: Kind, to: str) -> str:
        name = next(names[kind])
        machines[name] = Machine(sketch.where, name, name, kind)
        address = unplugged.pop(to, None)
        cables.append(Cable(sketch.where, Plug(to, address=address), Plug(name)))
        return name

    for number, size in enumerate(lan_sizes(nodes, rng)):
        router = access[number % len(access)]
        hub = attach("switch", router) if size > 1 else router
        for _ in range(size):
            attach("host", hub)
    return replace(sketch, machines=machines, cables=cables)


def _end(plug: Plug) -> End:
    return End(node=plug.node, interface=str(plug.interface))


class Fitted(Wiring):
    def __init__(self, sketch: Sketch, rng: Random) -> None:
        super().__init__()
        self._sketch = sketch = replace(sketch, cables=with_interfaces(sketch.machines, sketch.cables)[0])
        self.kinds = {name: machine.kind for name, machine in sketch.machines.items()}
        self.routers = sketch.of_kind("router")
        self._segments = segments(sketch)
        # Around the user's own addresses and routes, no seed may find a clash that another does not.
        addressing = Addressing(sketch, self._segments, Random(0) if sketch.has_numbering else rng)
        self._address = addressing.of
        self._spare = list(islice(addressing.spare, _SPARE_SUBNETS))
        subnets = [address.network for address in self._address.values()] + self._spare
        block, last = IPv4Network(min(subnet[0] for subnet in subnets)), max(subnet[-1] for subnet in subnets)
        while last not in block:
            block = block.supernet()
        self.block = str(block)

        macs = iter(rng.sample(range(2**40), 2 * len(sketch.cables)))
        for _, a, b in sketch.cables:
            self.links.append(Link(a=_end(a), b=_end(b)))
            for plug in (a, b):
                address = str(self._address[plug]) if plug in self._address else None
                port = Interface(name=str(plug.interface), mac=mac_address(next(macs)), address=address)
                self.ports[plug.node].append(port)
        self._cast_roles(rng)
        for name, machine in sketch.machines.items():
            for route in machine.routes:
                self._add_route(name, route)
        for segment in self._segments:
            self._add_segment(segment)

    def _plugs(self, segment: Segment, kind: Kind) -> list[Plug]:
        return [member.plug for member in segment if self.kinds[member.plug.node] == kind]

    def _cast_roles(self, rng: Random) -> None:
        hosts = self._sketch.of_kind("host")
        self.roles = {host: self._sketch.machines[host].role for host in hosts}
        if self._sketch.flows is not None:
            return
        if any(self.roles.values()):
            self.roles = {host: role or "staff" for host, role in self.roles.items()}
            return
        lans = [[plug.node for plug in self._plugs(segment, "host")] for segment in self._segments]
        groups = [lan for lan in lans if lan]
        if len(groups) < len(ROLES):
            groups = [[host] for host in hosts]
        roles = some_roles(len(groups), rng) if len(groups) >= len(ROLES) else ["servers", "staff"]
        self.roles |= {host: role for group, role in zip(groups, roles, strict=True) for host in group}

    def _add_route(self, name: str, route: GivenRoute) -> None:
        about = f"{route.where}: the route of {self._sketch.machines[name].title} to {route.prefix}"
        ways = [
            (own.plug, far)
            for segment in self._segments
            for own in segment
            if own.plug.node == name
            for far in self._plugs(segment, "router")
            if far.node != name and route.via in (far.node, str(self._address[far].ip))
        ]
        if not ways:
            raise InputError(f"{about} goes via {route.via}, which is no router on one of its subnets")
        for port in self.ports[name]:
            if IPv4Network(route.prefix).subnet_of(IPv4Network(port.subnet)):
                raise InputError(f"{about} leads into its own subnet {port.subnet}")
        if any((other.prefix, other.metric) == (route.prefix, route.metric) for other in self.routes[name]):
            raise InputError(f"{about} is given twice; a backup needs a higher metric")
        own, far = ways[0]
        via = str(self._address[far].ip)
        self.routes[name].append(Route(prefix=route.prefix, via=via, dev=own.interface, metric=route.metric))

    def _add_segment(self, segment: Segment) -> None:
        routers, hosts = self._plugs(segment, "router"), self._plugs(segment, "host")
        if not routers:
            return
        subnet, gateway = str(self._address[routers[0]].network), str(self._address[routers[0]].ip)
        self.attached[subnet] = [plug.node for plug in routers]
        pairs = [Link(a=_end(a), b=_end(b)) for a, b in combinations(routers, 2)]
        self.peerings += pairs
        if pairs and not hosts:
            self.transits[subnet] = pairs[0]
        for host in hosts:
            if all(route.prefix != DEFAULT for route in self.routes[host.node]):
                self.routes[host.node].insert(0, Route(prefix=DEFAULT, via=gateway, dev=host.interface))
        if hosts:
            roles = {self.roles[host.node] for host in hosts}
            role = roles.pop() if len(roles) == 1 else None
            self.lans.append(Lan(role, subnet, routers[0].node, tuple(host.node for host in hosts)))
