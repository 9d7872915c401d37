"""Turns a graph of routers into machines, cables and addresses, all of which vary with the seed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network
from random import Random
from typing import Literal

from arena.topologies.model.network import MAX_NODES, End, Interface, Link, Route
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.families import Backbone

ROLES = ("servers", "guests", "staff")


@dataclass(frozen=True)
class Lan:
    role: str | None  # None if its hosts differ
    subnet: str
    router: str
    hosts: tuple[str, ...]


def random_block(rng: Random) -> str:
    blocks = [f"10.{rng.randrange(256)}", f"172.{rng.randrange(16, 32)}", "192.168"]
    return f"{rng.choices(blocks, weights=(4, 2, 1))[0]}.0.0/16"


def lan_sizes(nodes: int, rng: Random) -> list[int]:
    """Hosts on each LAN. A LAN of one host is a cable; a larger one spends a node on its switch."""
    # By the root, so that the pairs of LANs grow only as the nodes do.
    count = min(nodes // 5, round(2 * max(nodes, 0) ** 0.5))
    sizes = [2, 1, 1] + [2] * (count - len(ROLES))
    while sum(size + (size > 1) for size in sizes) < nodes:
        sizes[rng.randrange(len(sizes))] += 1
    return sizes


def some_roles(count: int, rng: Random) -> list[str]:
    roles = [*ROLES, *rng.choices(ROLES, weights=(1, 1, 4), k=count - len(ROLES))]
    rng.shuffle(roles)
    return roles


def mac_address(number: int) -> str:
    return (2 << 40 | number).to_bytes(6).hex(":")


def random_mac(rng: Random, first_byte: int = 2) -> str:
    """With another first byte than 2, it is none that `mac_address` gives."""
    return bytes([first_byte, *rng.randbytes(5)]).hex(":")


class Wiring:
    """A network with everything but its routers' tables and its policy."""

    def __init__(self) -> None:
        self.kinds: dict[str, Literal["host", "router", "switch"]] = {}
        self.routers: list[str] = []
        self.roles: dict[str, str | None] = {}  # of each host
        self.ports: dict[str, list[Interface]] = defaultdict(list)
        self.links: list[Link] = []
        self.lans: list[Lan] = []
        self.transits: dict[str, Link] = {}
        self.peerings: list[Link] = []  # each two routers that share a subnet
        self.attached: dict[str, list[str]] = {}  # the routers on each subnet
        self.routes: dict[str, list[Route]] = defaultdict(list)  # those of hosts, and those that a file gives
        self.block = DEFAULT
        self._spare: list[IPv4Network] = []

    @property
    def is_zoned(self) -> bool:
        """Whether routers can keep the roles apart: each LAN has one role, and one way in."""
        has_one_way_in = all(len(self.attached[lan.subnet]) == 1 for lan in self.lans)
        return has_one_way_in and {lan.role for lan in self.lans} == set(ROLES)

    def unused_subnet(self) -> str:
        return str(self._spare.pop())


class Layout(Wiring):
    def __init__(self, backbone: Backbone, nodes: int, rng: Random) -> None:
        super().__init__()
        self._rng = rng
        self.block = random_block(rng)
        self._spare = rng.sample(list(IPv4Network(self.block).subnets(new_prefix=24)), 256)
        self._macs = iter(rng.sample(range(2**40), 4 * nodes + 2 * backbone.graph.number_of_edges() + 40))

        router = dict(zip(backbone.graph, self._names("r", len(backbone.graph)), strict=True))
        self.routers = list(router.values())
        sizes = lan_sizes(nodes - len(router), rng)
        if len(router) + sum(size + (size > 1) for size in sizes) > MAX_NODES:  # by the last host's switch
            sizes[sizes.index(max(sizes))] -= 1
        self._hosts = self._names("h", sum(sizes))
        self._switches = self._names("s", sum(size > 1 for size in sizes))
        self._transit_subnets = self._cut_transits(rng.choice((30, 30, 31)))
        access = list(backbone.access or backbone.graph)
        rng.shuffle(access)
        access.sort(key=lambda node: backbone.graph.degree(node) > 1)  # a dead end needs a LAN to matter
        roles = some_roles(len(sizes), rng)

        # In a random order, so that an interface's number says nothing about what is on it.
        edges = [(router[a], router[b]) for a, b in backbone.graph.edges]
        for job in rng.sample(range(len(edges) + len(sizes)), len(edges) + len(sizes)):
            if job < len(sizes):
                self._add_lan(router[access[job % len(access)]], roles[job], sizes[job])
            else:
                self._add_transit(*edges[job - len(sizes)])
        for name in sorted(self.ports, key=lambda name: ("rsh".index(name[0]), int(name[1:]))):
            self.kinds[name] = "router" if name[0] == "r" else "switch" if name[0] == "s" else "host"
        self.peerings = list(self.transits.values())
        self.attached = {lan.subnet: [lan.router] for lan in self.lans}
        self.attached |= {subnet: [link.a.node, link.b.node] for subnet, link in self.transits.items()}

    def _names(self, letter: str, count: int) -> Iterator[str]:
        return iter([f"{letter}{number}" for number in self._rng.sample(range(1, count + 1), count)])

    def _cut_transits(self, length: int) -> Iterator[IPv4Network]:
        while True:
            yield from self._spare.pop().subnets(new_prefix=length)

    def _plug(self, node: str, address: str | None) -> End:
        mac = mac_address(next(self._macs))
        name = f"{node}-eth{len(self.ports[node]) + node.startswith('s')}"  # as Mininet numbers them
        self.ports[node].append(Interface(name=name, mac=mac, address=address))
        return End(node=node, interface=name)

    def _cable(self, a: str, a_address: str | None, b: str, b_address: str | None) -> Link:
        self.links.append(Link(a=self._plug(a, a_address), b=self._plug(b, b_address)))
        return self.links[-1]

    def _add_transit(self, a: str, b: str) -> None:
        subnet = next(self._transit_subnets)
        first, second = (f"{address}/{subnet.prefixlen}" for address in subnet.hosts())
        self.transits[str(subnet)] = self._cable(a, first, b, second)

    def _add_lan(self, router: str, role: str, size: int) -> None:
        length = self._rng.choice((24, 24, 25, 26, 27))
        subnet = self._rng.choice(list(self._spare.pop().subnets(new_prefix=length)))
        free = [str(address) for address in subnet.hosts()]
        gateway = free.pop(self._rng.choice((0, 0, -1)))
        hosts = tuple(next(self._hosts) for _ in range(size))
        addresses = [f"{address}/{length}" for address in (gateway, *self._rng.sample(free, size))]
        members = list(zip((router, *hosts), addresses, strict=True))
        if size == 1:
            self._cable(*members[0], *members[1])
        else:
            switch = next(self._switches)
            for node, address in self._rng.sample(members, len(members)):
                self._cable(node, address, switch, None)
        for host in hosts:
            self.roles[host] = role
            self.routes[host].append(Route(prefix=DEFAULT, via=gateway, dev=self.ports[host][0].name))
        self.lans.append(Lan(role, str(subnet), router, hosts))
