"""A sketch that has been checked and given valid names. Nothing in it depends on a seed."""

from dataclasses import replace
from functools import cached_property
from ipaddress import IPv4Network

from arena.errors import InputError
from arena.topologies.files import cabling
from arena.topologies.files.addressing import as_address
from arena.topologies.files.flows import given_intent, hosts_meant
from arena.topologies.files.names import node_names, with_interfaces
from arena.topologies.files.parsed import GivenFlow, GivenRoute, Sketch, quoted
from arena.topologies.model.values import DEFAULT

MAX_SPEAKERS = 30  # machines that run FRR or Open vSwitch


def _checked(route: GivenRoute, names: dict[str, str]) -> GivenRoute:
    try:
        prefix = DEFAULT if route.prefix.lower() == "default" else str(IPv4Network(route.prefix))
    except ValueError as error:
        raise InputError(
            f"{route.where}: a route leads to `default` or an IPv4 prefix ({error!s:.80})"
        ) from None
    if not as_address(route.via) and route.via not in names:
        raise InputError(f"{route.where}: {quoted(route.via)} is no IPv4 address and no router")
    return route._replace(prefix=prefix, via=route.via if as_address(route.via) else names[route.via])


def _renamed(sketch: Sketch) -> Sketch:
    names = node_names(sketch.machines)
    machines = {
        names[key]: machine._replace(routes=tuple(_checked(route, names) for route in machine.routes))
        for key, machine in sketch.machines.items()
    }
    cables = [
        cable._replace(
            a=cable.a._replace(node=names[cable.a.node]), b=cable.b._replace(node=names[cable.b.node])
        )
        for cable in sketch.cables
    ]

    def resolved(flow: GivenFlow) -> GivenFlow:
        sources, destinations = (
            tuple(names[host] for host in hosts_meant(sketch, flow, words))
            for words in (flow.sources, flow.destinations)
        )
        return flow._replace(sources=sources, destinations=destinations)

    changes = [f"{machine.title} to {name}" for name, machine in machines.items() if machine.label != name]
    changes += with_interfaces(machines, cables)[1]
    remarks = sketch.remarks + [f"renamed {', '.join(changes)}"] * bool(changes)
    return Sketch(sketch.where, machines, cables, sketch.flows and list(map(resolved, sketch.flows)), remarks)


def _without_routes(sketch: Sketch, names: list[str], why: str) -> None:
    if routed := [name for name in names if sketch.machines[name].routes]:
        sketch.remarks.append(f"left out the routes of {sketch.titles(routed)}, since {why}")
        sketch.machines = sketch.machines | {n: sketch.machines[n]._replace(routes=()) for n in routed}


class Plan:
    def __init__(self, sketch: Sketch) -> None:
        cabling.tidy(sketch)
        if not sketch.of_kind("router"):
            _without_routes(sketch, sketch.of_kind("host"), "there is no router")
        self.sketch = _renamed(sketch)
        self.has_hosts = bool(sketch.of_kind("host"))
        if sketch.flows is not None and not self.has_hosts:
            raise InputError(f"{sketch.where} has flows, so it needs hosts of its own")
        self.intent = None if self.sketch.flows is None else given_intent(self.sketch, self.sketch.flows)

    def bare_graph(self, design: str) -> Sketch:
        """For a design that plans the hosts and addresses itself."""
        if self.has_hosts or self.sketch.has_numbering:
            raise InputError(
                f"{self.sketch.where}: the network {design} takes only a graph of routers, "
                "with no hosts, addresses or routes"
            )
        return self.sketch

    @cached_property
    def under_protocols(self) -> Sketch:
        """What OSPF and BGP can be designed for: routers joined by cables, and LANs with one router each."""
        sketch = replace(self.sketch, remarks=list(self.sketch.remarks))
        routers, needs = sketch.of_kind("router"), f"{sketch.where}: routing protocols need"
        if not 2 <= len(routers) <= MAX_SPEAKERS:
            raise InputError(f"{needs} from 2 to {MAX_SPEAKERS} routers, and it has {len(routers)}")
        seen, parallel = set(), []
        for at, (_, a, b) in enumerate(sketch.cables):
            if (pair := frozenset((a.node, b.node))) in seen:
                parallel.append(at)
            seen.add(pair)
        for segment in cabling.segments(sketch):
            own = [member.plug.node for member in segment if member.plug.node in routers]
            if len(own) > 1 and segment[0].is_switched:
                raise InputError(f"{needs} a cable between routers, but {sketch.titles(own)} share a switch")
            if len(segment) == 1:
                raise InputError(f"{needs} a host on each LAN, but one of {sketch.titles(own)} has none")
        cabling.leave_out(sketch, parallel, "parallel links, since a pair of routers has one adjacency")
        _without_routes(sketch, routers, "a protocol finds them")
        return sketch
