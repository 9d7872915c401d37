"""Kernel settings."""

from random import Random

from arena.faults.catalogue import Incident, at_or_naming, fault, on
from arena.faults.site import Site, choose
from arena.faults.static.other_repairs import on_each_interface
from arena.topologies.model.network import Node


def _set(node: Node, key: str, wrong: int, right: int, interface: str = "all") -> Incident:
    return on(
        node,
        cause=f"{node.name} has {key} = {wrong}",
        inject=f"sysctl -w {key}={wrong}",
        repair=f"sysctl -w {key}={right}",
        places=() if interface == "all" else at_or_naming(node, interface),
        guard=f'[ "$(sysctl -n {key})" = {right} ]',
    )


@fault(layer="sysctl", category="sysctl", other_repair=on_each_interface)
def forwarding_off(site: Site, rng: Random) -> Incident:
    """A router answers for itself, but forwards nothing."""
    hop = choose(rng, site.forwarded).hop
    return _set(hop.node, "net.ipv4.ip_forward", 0, 1)


@fault(layer="sysctl", category="sysctl", guarded=True)
def interface_forwarding_off(site: Site, rng: Random) -> Incident:
    """A router has forwarding on, except for what comes in on one interface."""
    hop = choose(rng, site.leaving + site.routed).hop
    name = hop.next_in.name
    return _set(hop.next_node, f"net.ipv4.conf.{name}.forwarding", 0, 1, name)


@fault(layer="sysctl", category="sysctl")
def strict_rp_filter(site: Site, rng: Random) -> Incident | None:
    """Strict reverse-path filtering drops traffic that comes in one way and is answered another."""
    for flow, hop in rng.sample(site.routed, len(site.routed)):
        if site.path(hop.next_node.name, flow.src)[0].out != hop.next_in:
            scope = rng.choice(("all", hop.next_in.name))
            return _set(hop.next_node, f"net.ipv4.conf.{scope}.rp_filter", 1, 0, scope)
    return None


@fault(layer="sysctl", category="sysctl", guarded=True)
def echo_ignored(site: Site, rng: Random) -> Incident:
    """A host gets pings, and is set not to answer them."""
    flow = choose(rng, site.pings)
    return _set(site.network[flow.dst], "net.ipv4.icmp_echo_ignore_all", 1, 0)


@fault(layer="sysctl", category="sysctl", guarded=True)
def ttl_too_low(site: Site, rng: Random) -> Incident:
    """A host's packets expire before they reach the far side of the network."""
    flow, hop = choose(rng, site.leaving)
    routers = len(site.path(flow.src, flow.dst)) - 1
    return _set(hop.node, "net.ipv4.ip_default_ttl", routers, 64)
