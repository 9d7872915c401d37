"""Netfilter outside the filter table, where a look at the firewall does not reach."""

from random import Random

from arena.faults.catalogue import Incident, at_or_naming, fault, on
from arena.faults.site import Site, pick
from arena.faults.static.firewall_edits import lacks_table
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
def stale_port_forward(site: Site, rng: Random) -> Incident | None:
    """A destination NAT rule still sends a service to the server's old address."""
    if not (found := pick(rng, (c for c in site.crossings(site.services) if c.hop.node.kind == "router"))):
        return None
    flow = found.flow
    old = site.free_address(site.network[flow.dst].interfaces[0], rng)
    rule = f"PREROUTING -d {site.address(flow.dst)} -p {flow.protocol} --dport {flow.port} -j DNAT --to {old}"
    return _appended(found.hop.node, "nat", rule, f"forwards {flow.protocol}/{flow.port} to {old}")


@fault(layer="netfilter", needs=("nat",), category="nat", guarded=True)
def stale_source_nat(site: Site, rng: Random) -> Incident | None:
    """A source NAT rule gives a host's traffic an address to which no reply can return."""
    if not (found := pick(rng, site.routed)):
        return None
    flow, outside = found.flow, f"203.0.113.{rng.randint(2, 250)}"
    rule = f"POSTROUTING -s {site.address(flow.src)} -o {found.hop.out.name} -j SNAT --to {outside}"
    return _appended(found.hop.node, "nat", rule, f"rewrites the address of {flow.src} to {outside}")


@fault(layer="netfilter", needs=("notrack",), category="firewall", guarded=True)
def tracking_bypassed(site: Site, rng: Random) -> Incident | None:
    """A stateful firewall is told not to track a host's traffic, so it takes replies for intruders."""
    candidates = [
        (hop.node, flow)
        for flow, hop in site.crossings(site.blocked)
        if hop.node.firewall and any(rule.established for rule in hop.node.firewall.chain("forward").rules)
    ]
    if not (found := pick(rng, candidates)):
        return None
    router, flow = found
    rule = f"PREROUTING -s {site.address(flow.src)} -j CT --notrack"
    return _appended(router, "raw", rule, f"does not track the traffic of {flow.src}")


@fault(layer="netfilter", needs=("ingress-filter",), category="firewall", guarded=True)
def ingress_filter(site: Site, rng: Random) -> Incident | None:
    """An anti-spoofing filter on one interface drops a LAN that really is behind it."""
    if not (found := pick(rng, site.leaving + site.routed)):
        return None
    node, port, subnet = found.hop.next_node, found.hop.next_in, site.subnet(found.flow.src)
    return on(
        node,
        port,
        cause=f"{node.name} drops {subnet} as it comes in on {port.name}",
        inject=(
            "nft 'add table netdev edge; "
            f'add chain netdev edge ingress {{ type filter hook ingress device "{port.name}" priority 0; }}; '
            f"add rule netdev edge ingress ip saddr {subnet} counter drop'"
        ),
        repair="nft delete table netdev edge",
        places=at_or_naming(node, port.name),
        guard=lacks_table("netdev edge"),
    )


@fault(layer="netfilter", category="firewall", guarded=True)
def second_table_drops(site: Site, rng: Random) -> Incident | None:
    """The firewall accepts a flow, but another program's table on the same hook then drops it."""
    if not (found := pick(rng, site.forwarded)):
        return None
    node, subnet = found.hop.node, site.subnet(found.flow.dst)
    table = f"inet {rng.choice(('containers', 'vpn', 'metrics', 'guard'))}"
    return on(
        node,
        cause=f"the table {table} on {node.name} drops traffic to {subnet}",
        inject=(
            f"nft 'add table {table}; add chain {table} forward {{ type filter hook forward priority 10; }}; "
            f"add rule {table} forward ip daddr {subnet} counter drop'"
        ),
        repair=f"nft delete table {table}",
        guard=lacks_table(table),
    )
