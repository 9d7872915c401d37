"""Interfaces that are down, or unable to use their link."""

from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, choose, first, restoring
from arena.topologies.model.paths import Hop


def _shut(hop: Hop) -> Incident:
    return on(
        hop.node,
        hop.out,
        cause=f"{hop.out.name} on {hop.node.name} is shut down",
        inject=f"ip link set {hop.out.name} down",
        repair=restoring(hop.node, hop.out, f"ip link set {hop.out.name} up"),
    )


@fault(layer="ip", category="link")
def interface_down(site: Site, rng: Random) -> Incident:
    """An interface with no backup is shut down, and the routes through it went with it."""
    fatal = (
        hop
        for flow, hop in rng.sample(site.hops, len(site.hops))
        if not site.paths.path(flow.src, flow.dst, cut=(hop.out.name, hop.next_in.name))
    )
    return _shut(first(fatal))


@fault(layer="ip")
def primary_and_backup_down(site: Site, rng: Random) -> Incident | None:
    """A link failed over unnoticed, and then a link on the backup path went down too."""
    for flow, primary in rng.sample(site.routed, len(site.routed)):
        cut = [primary.out.name, primary.next_in.name]
        for second in site.paths.path(flow.src, flow.dst, cut) or []:
            both = [*cut, second.out.name, second.next_in.name]
            is_backup = second.node.kind == "router" and second.route
            if is_backup and second not in site.path(flow.src, flow.dst):
                if not site.paths.path(flow.src, flow.dst, both):
                    a, b = _shut(primary), _shut(second)
                    cause = f"{a.cause}, and so is its backup {second.out.name}"
                    return Incident(a.place, cause, a.inject + b.inject, a.repair + b.repair)
                break
    return None


@fault(layer="ip", category="link neighbour")
def arp_disabled(site: Site, rng: Random) -> Incident:
    """An interface has ARP switched off, so it neither asks nor answers."""
    hop = choose(rng, site.hops).hop
    node, port = hop.node, hop.out
    return on(
        node,
        port,
        cause=f"{port.name} on {node.name} has ARP switched off",
        inject=f"ip link set {port.name} arp off",
        repair=restoring(node, port, f"ip link set {port.name} arp on"),
    )
