"""Picks from a plan what an operator would have of it: no MACs, routes, firewalls or files."""

from arena.protocol import Adjacency, Cable, Complaint, End, Failover, Interface, Inventory, Machine, Promise
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import BRIDGE, Link, Network, Node
from arena.topologies.model.trials import Sample
from arena.trials import failover


def _machine(node: Node, has_frr: bool) -> Machine:
    ports = tuple(
        Interface(p.name, p.address, p.address6 if p.address or node.is_scripted else None)
        for p in node.interfaces
    )
    gateway = node.gateway if node.kind == "host" else None  # a router's default route is a route
    loopback = node.loopback if has_frr else None
    return Machine(
        node.name,
        node.kind,
        ports,
        node.role,
        gateway,
        loopback,
        node.asn if loopback else None,
        node.is_foreign,
    )


def _cable(link: Link) -> Cable:
    return Cable(End(link.a.node, link.a.interface), End(link.b.node, link.b.interface))


def audited(inventory: Inventory, plan: Network, rules: int, sample: Sample | None) -> Inventory:
    """With what the audit asks for, and none of its trials."""
    survivors = failover.stated(sample.trials, plan) if sample else {}
    cables = tuple(Failover(_cable(link), tuple(pairs)) for link, pairs in survivors.items())
    return inventory.model_copy(
        update={"rules": rules, "closed": sample.closed if sample else (), "failover": cables}
    )


def take_inventory(plan: Network, intent: Intent, complaint: Complaint | None = None) -> Inventory:
    daemons = tuple(sorted({unit for node in plan.nodes for unit in node.units}))
    lines = tuple(Promise(p.sources, p.destinations, p.flow("", "")) for p in intent.promises)
    return Inventory(
        machines=tuple(_machine(node, "frr" in daemons) for node in plan.nodes),
        cables=tuple(map(_cable, plan.links)),
        adjacencies=tuple(Adjacency(*_cable(each), each.protocol, each.area) for each in plan.adjacencies),
        intent=lines,
        ways=tuple(Promise(way.sources, way.destinations, way.flow("", "")) for way in intent.ways),
        protected=tuple(
            line
            for line, promise in zip(lines, intent.promises, strict=True)
            if promise.is_protected and promise.expected == "reachable"
        ),
        complaint=complaint,
        notes=plan.notes,
        daemons=daemons,
        mtu=plan.usual_mtu,
        bridge=BRIDGE,
        monitor=plan.monitor,
    )
