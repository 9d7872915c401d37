"""Policy routing: the main table is right, but the packet never gets to it."""

from random import Random

from arena.faults.catalogue import Incident, fault, on, switched
from arena.faults.site import Site, choose
from arena.faults.static.other_repairs import by_another_table
from arena.topologies.model.network import PolicyRule, Route
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.decoys import PREFERENCES, free_table


@fault(layer="ip", needs=("policy-routing",), category="rule", guarded=True, other_repair=by_another_table)
def prohibit_rule(site: Site, rng: Random) -> Incident:
    """A routing rule prohibits traffic from one LAN to another."""
    flow, hop = choose(rng, site.forwarded)
    src, dst = site.subnet(flow.src), site.subnet(flow.dst)
    rule = PolicyRule(preference=rng.choice(PREFERENCES), src=rng.choice((src, None)), dst=dst)
    cause = f"a rule on {hop.node.name} prohibits traffic to {dst}"
    return switched(hop.node, cause, f"ip rule %s {rule}", "add", "del")


@fault(layer="ip", needs=("policy-routing",), category="rule route", other_repair=by_another_table)
def stale_table(site: Site, rng: Random) -> Incident:
    """A rule sends one host's traffic to a table whose default route leads to a retired uplink."""
    flow, hop = choose(rng, site.leaving)
    router, port = hop.next_node, hop.next_in
    table = free_table(router, rng)
    rule = PolicyRule(preference=rng.choice(PREFERENCES), src=f"{hop.out.ip}/32", table=table)
    route = Route(prefix=DEFAULT, via=site.free_address(port, rng), dev=port.name, table=table)
    return on(
        router,
        cause=f"{router.name} routes {flow.src} by the stale table {table}",
        inject=f"ip route add {route} && ip rule add {rule}",
        repair=f"ip rule del {rule} && ip route del {route}",
    )


@fault(layer="ip", needs=("policy-routing",), category="rule")
def main_table_not_consulted(site: Site, rng: Random) -> Incident:
    """The rule that looks up the main table was deleted."""
    hop = choose(rng, site.hops).hop
    return on(
        hop.node,
        cause=f"{hop.node.name} has no rule that looks up the main table",
        # Until its first new rule, the kernel keeps the main table's routes in the local table too.
        inject="ip rule add pref 1 lookup local && ip rule del pref 1 && ip rule del pref 32766",
        repair="ip rule add pref 32766 lookup main protocol kernel",
    )


@fault(layer="ip", needs=("policy-routing", "packet-marks"), category="rule route firewall")
def marked_traffic_misrouted(site: Site, rng: Random) -> Incident:
    """One service's packets are marked, and the mark selects a table that discards them."""
    flow, hop = choose(rng, (c for c in site.crossings(site.services) if c.hop.node.kind == "router"))
    router, mark = hop.node, rng.randint(1, 255)
    table = free_table(router, rng)
    rule = PolicyRule(preference=rng.choice(PREFERENCES), mark=mark, table=table)
    route = Route(prefix=DEFAULT, kind="blackhole", table=table)
    marking = f"PREROUTING -p {flow.protocol} --dport {flow.port} -j MARK --set-mark {mark}"
    return on(
        router,
        cause=f"{router.name} marks {flow.protocol}/{flow.port} for table {table}, which discards it",
        inject=f"ip route add {route} && ip rule add {rule} && iptables -t mangle -A {marking}",
        repair=f"iptables -t mangle -D {marking} && ip rule del {rule} && ip route del {route}",
    )
