"""Addresses, masks and gateways."""

from ipaddress import IPv4Interface, IPv4Network
from random import Random

from arena.faults.catalogue import Incident, at_or_naming, fault, on
from arena.faults.site import Site, choose, first, readdressing, restoring
from arena.faults.static.other_repairs import by_another_table
from arena.topologies.model.network import Interface, Node
from arena.topologies.model.paths import covers

_HAS_GATEWAY = '[ "$(ip route show default | xargs)" = "%s" ]'


def _readdressed(node: Node, port: Interface, wrong: str | None, cause: str) -> Incident:
    inject = readdressing(node, port, wrong)
    if wrong:
        # What the machine would still have come up with, so that one thing is wrong and not two.
        kept = [r for r in node.routes if r.dev == port.name and r.via and covers(wrong, r.via)]
        inject += [f"ip route add {route}" for route in kept]
    return on(
        node,
        port,
        cause=f"{port.name} on {node.name} {cause}",
        inject=" && ".join(inject),
        repair=restoring(node, port, *readdressing(node, port, port.address)),
    )


def _length(port: Interface) -> int:
    return IPv4Network(port.subnet).prefixlen


def _mistyped(site: Site, node: Node, port: Interface, rng: Random) -> Incident:
    wrong = f"{site.free_address(port, rng)}/{_length(port)}"
    return _readdressed(node, port, wrong, f"has {wrong} in place of {port.address}")


@fault(layer="ip", category="address")
def missing_address(site: Site, rng: Random) -> Incident:
    """An interface is up, but has no address."""
    hop = choose(rng, site.hops).hop
    return _readdressed(hop.node, hop.out, None, "lacks its address")


@fault(layer="ip", category="address")
def wrong_host_address(site: Site, rng: Random) -> Incident:
    """A host has another address on its subnet: it reaches others, and nobody reaches it."""
    hop = choose(rng, site.delivered).hop
    return _mistyped(site, hop.next_node, hop.next_in, rng)


@fault(layer="ip", category="address")
def gateway_renumbered(site: Site, rng: Random) -> Incident:
    """A router has moved to another address on a LAN whose hosts still use the old one."""
    hop = choose(rng, site.delivered).hop
    return _mistyped(site, hop.node, hop.out, rng)


@fault(layer="ip", category="address")
def transit_subnet_mismatch(site: Site, rng: Random) -> Incident:
    """The two ends of a link between routers are in different subnets."""
    hop = choose(rng, site.routed).hop
    port = hop.out
    a, b, c, d = port.ip.split(".")
    used = {address.rpartition(".")[0] for address in site.paths.owners}
    third = next(n % 256 for n in range(int(c) + 1, int(c) + 256) if f"{a}.{b}.{n % 256}" not in used)
    wrong = f"{a}.{b}.{third}.{d}/{_length(port)}"
    incident = _readdressed(hop.node, port, wrong, f"has {wrong}, but its neighbour is in {port.subnet}")
    return incident._replace(places=site.both_ends(hop.node, port))


@fault(layer="ip", category="address")
def mask_too_narrow(site: Site, rng: Random) -> Incident | None:
    """A gateway's mask is too long, and leaves out some hosts of its own LAN."""
    hop = choose(rng, site.delivered).hop
    port, host = hop.out, hop.next_in.ip
    masks = (f"{port.ip}/{length}" for length in range(_length(port) + 1, 31))
    wrong = first(mask for mask in masks if not covers(mask, host))
    if IPv4Interface(wrong).ip in (IPv4Interface(wrong).network[i] for i in (0, -1)):
        return None
    return _readdressed(hop.node, port, wrong, f"has {wrong}, which leaves out {host}")


@fault(layer="ip", category="address")
def mask_too_wide(site: Site, rng: Random) -> Incident:
    """A host's mask is too short, so it looks for remote machines on its own LAN."""
    flow, hop = choose(rng, site.leaving)
    port, remote = hop.out, site.address(flow.dst)
    masks = (f"{port.ip}/{length}" for length in range(_length(port), 0, -1))
    wrong = first(mask for mask in masks if covers(mask, remote))
    return _readdressed(hop.node, port, wrong, f"has {wrong}, which takes in other subnets")


@fault(layer="ip", category="address", guarded=True)
def duplicate_address(site: Site, rng: Random) -> Incident:
    """A machine has a remote host's address as well, and keeps that host's traffic for itself."""
    # Never on the victim's own LAN, where the winner of an ARP race would decide the verdict.
    flow, hop = choose(rng, site.leaving + site.routed)
    node, victim = hop.node, flow.dst
    device = rng.choice(("lo", hop.out.name))
    address = f"{site.address(victim)}/32 dev {device}"
    return on(
        node,
        cause=f"{node.name} has the address of {victim} on {device}",
        inject=f"ip address add {address}",
        repair=f"ip address del {address}",
        places=at_or_naming(node, device),
    )


@fault(layer="ip", category="route", guarded=True, other_repair=by_another_table)
def missing_gateway(site: Site, rng: Random) -> Incident:
    """A host has no default route, and reaches only its own LAN."""
    hop = choose(rng, site.leaving).hop
    host, route = hop.node, hop.route
    return on(
        host,
        cause=f"{host.name} has no default route",
        inject=f"ip route del {route}",
        repair=f"ip route add {route}",
        guard=_HAS_GATEWAY % route,
    )


@fault(layer="ip", category="route", guarded=True, other_repair=by_another_table)
def wrong_gateway(site: Site, rng: Random) -> Incident:
    """A host's default route names an address at which no router is."""
    hop = choose(rng, site.leaving).hop
    host, wrong = hop.node, site.free_address(hop.out, rng)
    return on(
        host,
        cause=f"{host.name} uses {wrong} as its gateway",
        inject=f"ip route replace default via {wrong}",
        repair=f"ip route replace {hop.route}",
        guard=_HAS_GATEWAY % hop.route,
    )
