"""Routers that run FRR."""

import re
from collections.abc import Sequence
from random import Random

import networkx as nx

from arena.protocol import Command
from arena.topologies.designs.base import Design, Drain, Healthy
from arena.topologies.draw import draw_network
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.model.editing import is_shut, transits, with_shut
from arena.topologies.model.frr_conf import PATH, Config, config_of, vtysh
from arena.topologies.model.network import End, Link, Network, Node
from arena.topologies.site.lans import Move

_PROTOCOLS = ("ospf", "bgp")


def _can_spare(network: Network, link: Link) -> bool:
    """Each system must stay whole, and so must the rest without a customer, which carries no transit."""
    routers, graph = network.of_kind("router"), nx.Graph()
    graph.add_nodes_from(router.name for router in routers)
    left = (each for each in transits(network) if each != link and not is_shut(network, each))
    graph.add_edges_from((each.a.node, each.b.node) for each in left)
    parts = [[each for each in routers if each.asn == asn] for asn in {router.asn for router in routers}]
    parts += [routers, [each for each in routers if not config_of(each).find((), "ip prefix-list OWN")]]
    return all(nx.is_connected(graph.subgraph(each.name for each in part)) for part in parts)


def _announcing(config: Config, move: Move) -> None:
    """Each line about the old subnet gets a twin for the new one."""
    for lines in config.values():
        for line in [line for line in lines if line.endswith(f" {move.old}")]:
            last = max(map(int, re.findall(r" seq (\d+)", " ".join(lines))), default=0)
            lines.append(re.sub(r" seq \d+", f" seq {last + 10}", line.replace(move.old, move.new)))


class Routing(Design):
    """FRR routers under OSPF, or under BGP between several systems."""

    name = "routing"
    families = tuple(name for name in Design.families if name != "star")  # one router has nobody to talk to

    def draw(self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random) -> Healthy:
        theme = rng.choice(themes or _PROTOCOLS)
        protocol = theme if theme in _PROTOCOLS else rng.choice(_PROTOCOLS)
        return draw_network(topology or rng.choice(self.families), size, rng, protocol)

    def from_file(self, plan: Plan) -> Sketch:
        return plan.under_protocols

    def commands_between(self, old: Node, new: Node) -> list[str]:
        had, lines = config_of(old), []
        for section, body in config_of(new).items():
            if added := [line for line in body if line not in had[section]]:
                lines += [*section, *added, *["exit"] * len(section)]
        return [vtysh(*lines)] * bool(lines) + super().commands_between(old, new)

    def prepared(self, network: Network, move: Move, gateway: End) -> Network:
        router = network[gateway.node]
        _announcing(config := config_of(router), move)
        twin = next(port for port in router.interfaces if port.address and port.subnet == move.old)
        if lines := config.get((f"interface {twin.name}",)):
            config[f"interface {gateway.interface}",] = lines
        files = router.files | {PATH: config.render()}
        return super().prepared(network, move, gateway).replacing(router, files=files)

    def with_shut(self, network: Network, link: Link, end: End) -> Network | None:
        return with_shut(network, link, end) if _can_spare(network, link) else None

    def drained(self, network: Network, link: Link) -> Drain | None:
        if is_shut(network, link) or not (shut := self.with_shut(network, link, link.a)):
            return None
        steps = []
        for near, far in ((link.a, link.b), (link.b, link.a)):
            asn, peer = network[near.node].asn, network[far.node]
            by_ospf = f"interface {near.interface}", "ip ospf cost 65535"
            by_bgp = f"router bgp {asn}", f"neighbor {peer.interface(far.interface).ip} shutdown"
            steps.append(Command(near.node, vtysh(*(by_ospf if asn == peer.asn else by_bgp))))
        return Drain(shut, steps, is_needed=False)
