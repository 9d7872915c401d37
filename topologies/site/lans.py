"""A finished network's LANs, and what it takes to give it another."""

import re
from collections import defaultdict
from ipaddress import IPv4Interface, IPv4Network
from random import Random
from typing import NamedTuple

from arena.topologies.model.firewall import Chain, Rule
from arena.topologies.model.network import End, Interface, Link, Network, Node
from arena.topologies.model.paths import Paths, SubnetFull
from arena.topologies.site.wiring import mac_address


class Lan(NamedTuple):
    subnet: str
    router: str
    interface: str
    gateway: str  # with its mask
    hosts: tuple[str, ...]


def lans_of(network: Network) -> list[Lan]:
    hosts, owners = defaultdict(list), Paths(network).owners
    for host in network.of_kind("host"):
        if host.gateway:
            hosts[host.gateway].append(host.name)
    gateways = ((*owners[address], names) for address, names in hosts.items())
    return [
        Lan(port.subnet, node.name, port.name, str(port.address), tuple(names))
        for node, port, names in gateways
    ]


class Move(NamedTuple):
    """From one subnet to another of its size."""

    old: str
    new: str

    def covers(self, prefix: str | None) -> bool:
        return prefix is not None and IPv4Interface(prefix).network.subnet_of(IPv4Network(self.old))

    def of(self, address: str) -> str:
        """The address or prefix at the same place in the new subnet."""
        given = IPv4Interface(address)
        offset = int(IPv4Network(self.new).network_address) - int(IPv4Network(self.old).network_address)
        return f"{given.ip + offset}/{given.network.prefixlen}"


def fresh_subnet(network: Network, like: str, rng: Random) -> str:
    """Of the same size and in the same /16, where no address, route or rule has been."""
    named: list[str | None] = []
    for node in network.nodes:
        rules = [rule for chain in (node.firewall.chains if node.firewall else ()) for rule in chain.rules]
        named += [port.address for port in node.interfaces] + [route.prefix for route in node.routes]
        named += [alias.address for alias in node.aliases]
        named += [prefix for rule in rules for prefix in (rule.src, rule.dst)]
        named += [prefix for rule in node.rules for prefix in (rule.src, rule.dst)]
        named += re.findall(r"\b(?:\d+\.){3}\d+/\d+", " ".join((node.setup, *node.files.values())))
    model = IPv4Network(like)
    block = model.supernet(new_prefix=min(16, model.prefixlen))
    taken = [
        n
        for n in {IPv4Interface(prefix).network for prefix in named if prefix}
        if n.prefixlen > block.prefixlen
    ]
    for _ in range(200):
        candidate = IPv4Network((block[rng.randrange(block.num_addresses)], model.prefixlen), strict=False)
        if candidate != model and not any(map(candidate.overlaps, taken)):
            return str(candidate)
    raise SubnetFull(str(block))


def _mirrored_chain(chain: Chain, move: Move) -> Chain:
    rules: list[Rule] = []
    for rule in chain.rules:
        moved = {key: move.of(value) for key in ("src", "dst") if move.covers(value := getattr(rule, key))}
        rules += [rule, rule.model_copy(update=moved)] if moved else [rule]
    return chain.model_copy(update={"rules": tuple(rules)})


def mirrored(network: Network, move: Move) -> Network:
    """Every route and filter that is about the old subnet is there for the new one too."""
    for node in network.nodes:
        routes = [
            r.model_copy(update={"prefix": move.of(r.prefix)}) for r in node.routes if move.covers(r.prefix)
        ]
        chains = (
            tuple(_mirrored_chain(chain, move) for chain in node.firewall.chains) if node.firewall else ()
        )
        firewall = node.firewall and node.firewall.model_copy(update={"chains": chains})
        if routes or firewall != node.firewall:
            network = network.replacing(node, routes=(*node.routes, *routes), firewall=firewall)
    return network


def with_spare(network: Network, rng: Random) -> Network:
    """With one more host, cabled to a LAN's router, and no address at either end."""
    if not (lans := [lan for lan in lans_of(network) if network[lan.hosts[0]].role != "servers"]):
        return network
    lan = rng.choice(lans)
    router, ports = network[lan.router], {port.name for node in network.nodes for port in node.interfaces}
    name = next(
        f"h{n}" for n in range(1, 1000) if f"h{n}" not in network.by_name and f"h{n}-eth0" not in ports
    )
    free = next(new for n in range(1000) if (new := f"{router.name:.8}-eth{n}") not in ports)
    near, far = (
        Interface(name=each, mac=mac_address(rng.getrandbits(40))) for each in (free, f"{name}-eth0")
    )
    host = Node(name=name, kind="host", role=network[lan.hosts[0]].role, interfaces=(far,))
    nodes = (
        node.model_copy(update={"interfaces": (*node.interfaces, near)}) if node is router else node
        for node in network.nodes
    )
    link = Link(a=End(node=router.name, interface=near.name), b=End(node=name, interface=far.name))
    return network.with_all(nodes=(*nodes, host), links=(*network.links, link))


def spare_of(network: Network) -> tuple[Node, End] | None:
    """A host that has no address yet, and the router's end of its cable."""
    for link in network.links:
        if (host := network[link.b.node]).kind == "host" and not host.interfaces[0].address:
            return host, link.a
    return None
