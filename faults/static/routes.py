"""The main routing table."""

from ipaddress import IPv4Network
from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, choose
from arena.faults.static.other_repairs import by_another_table
from arena.topologies.model.network import Node, Route


def _added(node: Node, route: Route, cause: str) -> Incident:
    return on(node, cause=cause, inject=f"ip route add {route}", repair=f"ip route del {route}")


def _changed(node: Node, right: Route, wrong: Route, cause: str) -> Incident:
    """`wrong` overwrites the route in use, or overrides it if that is a default route."""
    if wrong.prefix != right.prefix:
        return _added(node, wrong, cause)
    return on(node, cause=cause, inject=f"ip route replace {wrong}", repair=f"ip route replace {right}")


def _part_of_subnet(site: Site, host: str, rng: Random) -> str:
    length = rng.randint(IPv4Network(site.subnet(host)).prefixlen + 1, 32)
    return str(IPv4Network(f"{site.address(host)}/{length}", strict=False))


@fault(layer="ip", category="route", other_repair=by_another_table)
def missing_route(site: Site, rng: Random) -> Incident:
    """A router has no route to a LAN, and no backup."""
    flow, hop = choose(rng, site.routed)
    router, used = hop.node, hop.route
    assert used
    routes = [route for route in router.routes if route.prefix == used.prefix and not route.table]
    return on(
        router,
        cause=f"{router.name} has no route to {site.subnet(flow.dst)}",
        inject=" && ".join(f"ip route del {route}" for route in routes),
        repair=" && ".join(f"ip route add {route}" for route in routes),
    )


@fault(layer="ip", category="route", other_repair=by_another_table)
def missing_connected_route(site: Site, rng: Random) -> Incident:
    """A gateway has its address on a LAN, but the route that came with it was deleted."""
    hop = choose(rng, site.delivered).hop
    router, port = hop.node, hop.out
    return on(
        router,
        port,
        cause=f"{router.name} has no route to its own LAN {port.subnet}",
        inject=f"ip route del {port.subnet} dev {port.name}",
        repair=f"ip route add {port.subnet} dev {port.name} proto kernel scope link src {port.ip}",
        places=[router.name],
    )


@fault(layer="ip", category="route", other_repair=by_another_table)
def route_on_wrong_interface(site: Site, rng: Random) -> Incident:
    """A router takes a remote LAN to be directly attached, and asks for its hosts by ARP."""
    flow, hop = choose(rng, site.routed)
    router, right, subnet = hop.node, hop.route, site.subnet(flow.dst)
    assert right
    # Not toward the next router: if it is the gateway, it would make a good guess of a bad route.
    port = choose(rng, (port for port in router.ports if port != hop.out))
    wrong = Route(prefix=subnet, dev=port.name, metric=right.metric)
    return _changed(router, right, wrong, f"{router.name} looks for {subnet} on {port.name}")


@fault(layer="ip", category="route", other_repair=by_another_table)
def wrong_next_hop(site: Site, rng: Random) -> Incident:
    """A router sends a LAN's traffic to a host, which does not forward it."""
    candidates = [
        (crossing, host)
        for crossing in site.routed
        for host in site.network.of_kind("host")
        if host.gateway and site.paths.owners[host.gateway][0] is crossing.hop.node
    ]
    (flow, hop), host = choose(rng, candidates)
    assert hop.route
    assert host.gateway
    subnet, port = site.subnet(flow.dst), site.paths.owners[host.gateway][1]
    wrong = Route(prefix=subnet, via=host.ip, dev=port.name, metric=hop.route.metric)
    return _changed(hop.node, hop.route, wrong, f"{hop.node.name} sends {subnet} to the host {host.name}")


@fault(layer="ip", category="route", other_repair=by_another_table)
def routing_loop(site: Site, rng: Random) -> Incident | None:
    """Two routers each take the other for the way to a LAN."""
    for flow, before in rng.sample(site.routed, len(site.routed)):
        onward = site.path(before.next_node.name, flow.dst)[0]
        if right := onward.route:
            subnet = site.subnet(flow.dst)
            wrong = Route(prefix=subnet, via=before.out.ip, dev=before.next_in.name, metric=right.metric)
            cause = f"{onward.node.name} sends {subnet} back to {before.node.name}"
            either = onward.node.name, before.node.name  # each can be said to point the wrong way
            return _changed(onward.node, right, wrong, cause)._replace(places=either)
    return None


@fault(layer="ip", category="route", guarded=True, other_repair=by_another_table)
def more_specific_route(site: Site, rng: Random) -> Incident:
    """The right route is there, but a longer prefix takes part of a LAN's traffic elsewhere."""
    flow, hop = choose(rng, site.delivered)
    router = hop.node
    model = choose(rng, (route for route in router.routes if route.via and not route.table))
    wrong = model.model_copy(update={"prefix": _part_of_subnet(site, flow.dst, rng)})
    return _added(router, wrong, f"{router.name} sends {wrong.prefix}, part of its own LAN, to {wrong.via}")


@fault(layer="ip", category="route", guarded=True, other_repair=by_another_table)
def blackhole_route(site: Site, rng: Random) -> Incident:
    """A null route, once a defence against an attack, still discards traffic for some hosts."""
    flow, hop = choose(rng, site.forwarded)
    prefix = _part_of_subnet(site, flow.dst, rng)
    wrong = Route(prefix=prefix, kind=rng.choice(("blackhole", "unreachable", "prohibit")))
    return _added(hop.node, wrong, f"{hop.node.name} has a {wrong.kind} route for {prefix}")


@fault(layer="ip", category="route", guarded=True, other_repair=by_another_table)
def one_way_route(site: Site, rng: Random) -> Incident:
    """Requests reach a host, but its own route sends the replies to a router that is gone."""
    flow, hop = choose(rng, site.delivered)
    host, port, clients = hop.next_node, hop.next_in, site.subnet(flow.src)
    wrong = Route(prefix=clients, via=site.free_address(port, rng), dev=port.name)
    return _added(host, wrong, f"{host.name} answers {clients} through {wrong.via}, where nothing is")


@fault(layer="ip", category="route address")
def unroutable_source_address(site: Site, rng: Random) -> Incident:
    """A host's default route prefers a source address that nobody can answer."""
    hop = choose(rng, site.leaving).hop
    host, route, stray = hop.node, hop.route, f"198.51.100.{rng.randint(2, 250)}"
    return on(
        host,
        cause=f"{host.name} sends from {stray}, to which no router has a route",
        inject=f"ip address add {stray}/32 dev lo && ip route replace {route} src {stray}",
        repair=f"ip route replace {route} && ip address del {stray}/32 dev lo",
    )
