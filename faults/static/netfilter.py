"""Netfilter outside the filter table, where a look at the firewall does not reach."""

from random import Random

from arena.faults.catalogue import Incident, at_or_naming, fault, on
from arena.faults.site import Site, choose
from arena.faults.static.firewall_edits import in_own_table, table_for
from arena.topologies.model.network import Node


def _appended(node: Node, table: str, rule: str, cause: str) -> Incident:
    return on(
        node,
        cause=f"{node.name} {cause}",
        inject=f"iptables -t {table} -A {rule}",
        repair=f"iptables -t {table} -D {rule}",
        guard=f"! iptables -t {table} -C {rule} 2>/dev/null",
    )


@fault(layer="netfilter", needs=("nat",), category="nat", guarded=True)
def stale_port_forward(site: Site, rng: Random) -> Incident:
    """A destination NAT rule still sends a service to the server's old address."""
    flow, hop = choose(rng, (c for c in site.crossings(site.services) if c.hop.node.kind == "router"))
    old = site.free_address(site.network[flow.dst].interfaces[0], rng)
    rule = f"PREROUTING -d {site.address(flow.dst)} -p {flow.protocol} --dport {flow.port} -j DNAT --to {old}"
    return _appended(hop.node, "nat", rule, f"forwards {flow.protocol}/{flow.port} to {old}")


@fault(layer="netfilter", needs=("nat",), category="nat", guarded=True, must_be_found=True, saved=True)
def stale_source_nat(site: Site, rng: Random) -> Incident:
    """A source NAT rule gives a host's traffic an address to which no reply can return."""
    flow, hop = choose(rng, site.routed)
    outside = f"203.0.113.{rng.randint(2, 250)}"
    rule = f"POSTROUTING -s {site.address(flow.src)} -o {hop.out.name} -j SNAT --to {outside}"
    return _appended(hop.node, "nat", rule, f"rewrites the address of {flow.src} to {outside}")


@fault(layer="netfilter", needs=("notrack",), category="firewall", guarded=True)
def tracking_bypassed(site: Site, rng: Random) -> Incident:
    """A stateful firewall is told not to track a host's traffic, so it takes replies for intruders."""
    candidates = [
        (hop.node, flow)
        for flow, hop in site.crossings(site.blocked)
        if hop.node.firewall and any(rule.established for rule in hop.node.firewall.chain("forward").rules)
    ]
    router, flow = choose(rng, candidates)
    rule = f"PREROUTING -s {site.address(flow.src)} -j CT --notrack"
    return _appended(router, "raw", rule, f"does not track the traffic of {flow.src}")


@fault(layer="netfilter", needs=("ingress-filter",), category="firewall", guarded=True, must_be_found=True)
def ingress_filter(site: Site, rng: Random) -> Incident:
    """An anti-spoofing filter on one interface drops a LAN that really is behind it."""
    flow, hop = choose(rng, site.leaving + site.routed)
    node, port, subnet = hop.next_node, hop.next_in, site.subnet(flow.src)
    cause = f"{node.name} drops {subnet} as it comes in on {port.name}"
    options = f'device "{port.name}" priority 0'
    incident = in_own_table(
        node, cause, table_for(node, "netdev", rng), "ingress", options, f"ip saddr {subnet}"
    )
    return incident._replace(place=f"{node.name}:{port.name}", places=tuple(at_or_naming(node, port.name)))


@fault(layer="netfilter", category="firewall", guarded=True, must_be_found=True, saved=True)
def second_table_drops(site: Site, rng: Random) -> Incident:
    """The firewall accepts a flow, but another program's table on the same hook then drops it."""
    flow, hop = choose(rng, site.forwarded)
    node, subnet = hop.node, site.subnet(flow.dst)
    table = table_for(node, "inet", rng)
    cause = f"the table {table} on {node.name} drops traffic to {subnet}"
    return in_own_table(node, cause, table, "forward", "priority 10", f"ip daddr {subnet}")
