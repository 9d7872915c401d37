"""Faults that small packets get past."""

from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, choose
from arena.faults.static.other_repairs import by_another_table
from arena.topologies.model.network import Interface, Node

_SMALLER = (576, 1280, 1400, 1420, 1450, 1476, 1492)


def _shrunk(site: Site, node: Node, port: Interface, rng: Random) -> Incident:
    mtu = rng.choice(_SMALLER)
    return on(
        node,
        port,
        cause=f"{port.name} on {node.name} has an MTU of {mtu}",
        inject=f"ip link set {port.name} mtu {mtu}",
        repair=f"ip link set {port.name} mtu {port.mtu}",
        places=site.both_ends(node, port),
        guard=f'[ "$(cat /sys/class/net/{port.name}/mtu)" = {port.mtu} ]',
    )


@fault(layer="mtu", category="mtu", guarded=True)
def small_mtu(site: Site, rng: Random) -> Incident:
    """A host or router has a small MTU, and refuses full-size packets with an error."""
    hop = choose(rng, site.crossings(site.full_size)).hop
    return _shrunk(site, hop.node, hop.out, rng)


@fault(layer="mtu", category="mtu", guarded=True)
def switch_port_mtu(site: Site, rng: Random) -> Incident:
    """A switch port has a small MTU, and loses full-size frames without a word."""
    found = choose(rng, site.switch_ports(site.full_size))
    return _shrunk(site, found.switch, found.port, rng)


@fault(layer="ip", category="mtu route", other_repair=by_another_table)
def route_mtu(site: Site, rng: Random) -> Incident:
    """Every interface is right, but a route carries a small MTU of its own."""
    hop = choose(rng, (c for c in site.crossings(site.full_size) if c.hop.route)).hop
    node, route, mtu = hop.node, hop.route, rng.choice(_SMALLER)
    assert route
    return on(
        node,
        cause=f"the route to {route.prefix} on {node.name} has an MTU of {mtu}",
        inject=f"ip route replace {route} mtu {mtu}",
        repair=f"ip route replace {route}",
    )
