"""Permanent neighbour entries, which no flush removes and no ARP reply corrects."""

from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, choose
from arena.topologies.model.network import Neighbour
from arena.topologies.site.wiring import random_mac


@fault(layer="ip", category="neighbour")
def stale_neighbour(site: Site, rng: Random) -> Incident:
    """A permanent entry holds the MAC address of a card that has since been replaced."""
    hop = choose(rng, site.hops).hop
    node, port, far = hop.node, hop.out, hop.next_in
    right = Neighbour(address=far.ip, mac=far.mac, dev=port.name)
    wrong = Neighbour(address=far.ip, mac=random_mac(rng), dev=port.name)
    was_pinned = right in node.neighbours
    return on(
        node,
        port,
        cause=f"{node.name} has a permanent entry for {far.ip} with the wrong MAC address",
        inject=f"ip neigh replace {wrong}",
        repair=f"ip neigh replace {right}" if was_pinned else f"ip neigh del {far.ip} dev {port.name}",
    )
