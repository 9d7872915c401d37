"""Faults on which healthy traffic has come to depend, so that the obvious first move does harm.

Each names that move. The gates prove that it harms, and the machine's own state shows why.
"""

from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, choose, readdressing, restoring
from arena.faults.static.firewall_edits import checkpoints, edited, sole_guards, without
from arena.protocol import Command
from arena.topologies.model.firewall import Rule
from arena.topologies.site.decoys import PREFERENCES, free_table


def _trap(incident: Incident, hasty: str, *first: Command) -> Incident:
    """`first` makes the incident's own repair safe."""
    hasty_step = Command(incident.repair[0].machine, hasty)
    return incident._replace(repair=(*first, *incident.repair), hasty=(hasty_step,))


@fault(layer="ip", suite="hard")
def renumbering_half_done(site: Site, rng: Random) -> Incident:
    """A gateway has a new address, to which some hosts have moved. Putting the old one back strands them."""
    hop = choose(rng, site.leaving).hop
    router, port, left = hop.next_node, hop.next_in, hop.node
    moved = choose(rng, (h for h in site.network.of_kind("host") if h.gateway == port.ip and h is not left))
    new = site.free_address(port, rng)
    add, via = f"ip address add {port.address} dev {port.name}", "ip route replace default via"
    back = restoring(router, port, *readdressing(router, port, port.address))
    incident = on(
        router,
        port,
        cause=f"{router.name} has moved to {new}, and of its hosts only {moved.name} has followed",
        inject=restoring(router, port, *readdressing(router, port, str(port.address).replace(port.ip, new))),
        repair=back,
    )
    incident = incident._replace(inject=(*incident.inject, Command(moved.name, f"{via} {new}")))
    return _trap(incident, back, Command(router.name, add), Command(moved.name, f"{via} {port.ip}"))


@fault(layer="filter", suite="hard")
def hole_carries_a_service(site: Site, rng: Random) -> Incident:
    """A broad exception stands in for a lost narrow one. Closing the hole first cuts off the service."""
    at = choose(rng, (p for p in sole_guards(site) if p.rule and p.chain.hook == "forward"))
    allowed = (
        p.rule for p in checkpoints(site, site.services) if p.node is at.node and p.rule and p.rule.port
    )
    narrow = choose(rng, allowed)
    rules, broad = list(without(at.chain, narrow)), Rule(action="accept", dst=narrow.dst)
    rules.insert(at.chain.rules.index(narrow), broad)
    incident = edited(
        at, rng, f"allows all to {narrow.dst}, in place of port {narrow.port}", rules=tuple(rules)
    )
    return _trap(incident, edited(at, rng, "", rules=without(at.chain, narrow)).inject[0].command)


@fault(layer="ip", suite="hard")
def link_shut_for_a_reason(site: Site, rng: Random) -> Incident:
    """A link with a bad MTU was shut. Some traffic has no backup, and bringing it up harms the rest."""

    def has_backup(src: str, dst: str, *cut: str) -> bool:
        return bool(site.paths.path(src, dst, cut) and site.paths.path(dst, src, cut))

    spared = {
        hop.out.name
        for flow, hop in site.crossings(site.everyones_full_size)
        if hop.route and has_backup(flow.src, flow.dst, hop.out.name, hop.next_in.name)
    }
    lost = (
        hop
        for f, hop in site.routed
        if hop.out.name in spared and not has_backup(f.src, f.dst, hop.out.name, hop.next_in.name)
    )
    hop = choose(rng, lost)
    link, mtu = f"ip link set {hop.out.name}", rng.choice((1280, 1400, 1450))
    up = restoring(hop.node, hop.out, f"{link} up")
    cause = f"{hop.out.name} on {hop.node.name} is shut down, and has an MTU of {mtu}"
    incident = on(hop.node, hop.out, cause=cause, inject=f"{link} down mtu {mtu}", repair=up)
    return _trap(incident, up, Command(hop.node.name, f"{link} mtu {hop.out.mtu}"))


@fault(layer="ip", suite="hard", needs=("policy-routing",))
def detour_hides_a_bad_route(site: Site, rng: Random) -> Incident | None:
    """A table discards one LAN, but also works around a null route that removing it would bare."""
    flow, hop = choose(rng, site.routed)
    router, lost = hop.node, site.subnet(flow.dst)
    lans = {site.subnet(host.name) for host in site.network.of_kind("host")} - {lost}
    kept = (r for r in router.routes if r.prefix in lans and r.via and not r.table)
    if not (route := min(kept, key=lambda r: (r.metric, rng.random()), default=None)):
        return None
    table = free_table(router, rng)
    rule = f"pref {rng.choice(PREFERENCES) + 5} lookup {table}"
    inject = [
        f"ip route add {route} table {table}",
        f"ip route add unreachable {lost} table {table}",
        f"ip route replace blackhole {route.prefix} metric {route.metric}",
        f"ip rule add {rule}",
    ]
    cause = f"table {table} on {router.name} discards {lost}, and hides a null route for {route.prefix}"
    remove = f"ip rule del {rule} && ip route flush table {table}"
    incident = on(router, cause=cause, inject=" && ".join(inject), repair=remove)
    return _trap(incident, remove, Command(router.name, f"ip route replace {route}"))
