"""What all parts of the network share: names, addresses, numbers, and the sites so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from random import Random
from typing import NamedTuple, TypeVar

from arena.topologies.model.firewall import BACKENDS
from arena.topologies.model.network import Adjacency, End, Link
from arena.topologies.production.builder import Builder, Machine
from arena.topologies.production.habits import Style
from arena.topologies.production.wan.router import Router, Team

_T = TypeVar("_T")

PREFERRED, STANDBY = 200, 80  # local preferences
PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
_PLACES = """
    ams arn ath bcn ber bgo bio bod bre bru bts bud cgn cph dub dus edi fra gdn got gva haj ham hel krk lis
    lju lux lys mad man mil muc nap nce opo osl prg rix rom sof str tll tls trn vie vno waw zag zrh
"""
_DESCRIPTIONS = ("to {0}", "{0} [CID {1}]", "LINK:{0}:{1}", "{0}, circuit {1}")


class Cable(NamedTuple):
    """As one of its two routers sees it."""

    router: Router
    end: End
    peer: Router
    far: End

    @property
    def back(self) -> "Cable":
        return Cable(self.peer, self.far, self.router, self.end)

    @property
    def port(self) -> str:
        return self.end.interface

    @property
    def next_hop(self) -> str:
        return self.peer.address(self.far)


class Lan(NamedTuple):
    subnet: str
    hosts: list[Machine]
    ports: list[End]  # of its gateways, the master's first
    device: str = ""  # that has the virtual address, on each of them


@dataclass
class Site:
    name: str
    kind: str
    block: IPv4Network
    routers: list[Router] = field(default_factory=list)  # the one with the primary circuit first
    lans: dict[str, Lan] = field(default_factory=dict)  # by purpose
    circuits: list[Cable] = field(default_factory=list)  # from the site, the primary first
    # The prefix-lists that its announcements must pass, on the way of each circuit.
    checks: list[list[tuple[Router, str]]] = field(default_factory=lambda: [[], []])

    def hosts(self, *purposes: str) -> list[Machine]:
        return [host for each in purposes if each in self.lans for host in self.lans[each].hosts]

    def subnet(self, number: int) -> str:
        return f"{self.block[number * 256]}/24"


class Communities(NamedTuple):
    primary: str
    backup: str
    site: str
    extranet: str


def address_of(host: Machine) -> str:
    return host.interfaces[0].ip


def nth(prefix: str, number: int) -> str:
    return str(IPv4Network(prefix)[number])


def _teams(rng: Random) -> list[Team]:
    """The first two differ in all their habits."""
    styles: list[Style] = []
    count = rng.randint(2, 3)
    while len(styles) < count:
        if (style := Style.draw(rng)).prefixes not in (each.prefixes for each in styles):
            styles.append(style)
    a, b, c = (rng.getrandbits(1) for _ in range(3))
    return [
        Team(style, BACKENDS[(a + n) % 2], (b + n) % 2 == 0, (c + n + n // 2) % 2 == 0, description)
        for n, (style, description) in enumerate(zip(styles, rng.sample(_DESCRIPTIONS, count), strict=True))
    ]


class Plan:
    def __init__(self, rng: Random) -> None:
        self.rng, self.builder, self.teams = rng, Builder(rng), _teams(rng)
        self.notes = self.builder.notes
        self.routers: list[Router] = []
        self.sites: list[Site] = []
        self.places = self._shuffled(_PLACES.split())
        self.asns = iter(rng.sample(range(64600, 65500), 60))
        self.asn = next(self.asns)  # of the core
        numbers = rng.choice(((200, 80), (120, 90), (1, 2), (110, 50)))
        labels = (*numbers, rng.choice((1000, 500, 3000)), rng.choice((700, 4100, 900)))
        self.communities = Communities(*(f"{self.asn}:{label}" for label in labels))
        first = rng.randrange(8, 240, 8)
        self.corporate, self.acquired = f"10.{first}.0.0/13", f"172.{rng.randint(17, 30)}.0.0/16"
        self.retired = f"10.{first + 4}.0.0/14"  # nothing is there any more
        self._blocks = self._shuffled(list(IPv4Network(f"10.{first}.0.0/14").subnets(new_prefix=20)))
        self._foreign_blocks = self._shuffled(list(IPv4Network(self.acquired).subnets(new_prefix=20)))
        self.odd_subnets = (f"192.168.{n}.0/24" for n in rng.sample(range(2, 250), 40))
        links, loopbacks = rng.sample(range(248, 256), 2)
        self._links = (f"10.{links}.{n // 64}.{n % 64 * 4}/30" for n in rng.sample(range(512), 250))
        self._loopbacks = (f"10.{loopbacks}.0.{n}" for n in rng.sample(range(1, 255), 100))
        self.groups = iter(rng.sample(range(2, 250), 60))  # of VRRP

    def _shuffled(self, items: Sequence[_T]) -> Iterator[_T]:
        return iter(self.rng.sample(items, len(items)))

    def secret(self) -> str:
        return "".join(self.rng.choices("abcdefghjkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=10))

    def ticket(self) -> str:
        return f"CHG{self.rng.randint(1000, 49_999):05}"

    def router(self, name: str, role: str, asn: int | None, team: Team | None = None) -> Router:
        machine = self.builder.add(Machine(name, "router", role, next(self._loopbacks), asn))
        self.routers.append(Router(machine, team or self.rng.choice(self.teams)))
        return self.routers[-1]

    def twins(self, stem: str, role: str, asn: int) -> list[Router]:
        """Mostly of different teams."""
        teams = self.rng.sample(self.teams, 2) if self.rng.random() < 0.8 else self.teams[:1] * 2
        numbers = self.rng.sample((1, 2), 2)  # so that no name tells which one is active
        return [self.router(f"{stem}{n}", role, asn, team) for n, team in zip(numbers, teams, strict=True)]

    def site(self, kind: str) -> Site:
        blocks = self._foreign_blocks if kind == "acquired" else self._blocks
        self.sites.append(Site(next(self.places), kind, next(blocks)))
        return self.sites[-1]

    def of_kind(self, *kinds: str) -> list[Site]:
        return [site for site in self.sites if site.kind in kinds]

    def hosts(self, purpose: str) -> list[Machine]:
        return [host for site in self.sites for host in site.hosts(purpose)]

    def subnets(self, purpose: str) -> list[str]:
        return [site.lans[purpose].subnet for site in self.sites if purpose in site.lans]

    def server(self, role: str) -> Machine:
        return next(host for host in (*self.hosts("front"), *self.hosts("data")) if host.role == role)

    def cable(self, a: Router, b: Router, *, subnet: str | None = None) -> Cable:
        subnet = subnet or next(self._links)
        link = self.builder.cable(a.machine, b.machine, f"{nth(subnet, 1)}/30", f"{nth(subnet, 2)}/30")
        return Cable(a, link.a, b, link.b)

    def adjacency(self, protocol: str, link: Link | Cable, area: int | None = None) -> None:
        a, b = (link.end, link.far) if isinstance(link, Cable) else (link.a, link.b)
        self.builder.adjacencies.append(Adjacency(protocol=protocol, a=a, b=b, area=area))

    def session(
        self, cable: Cable, near: Sequence[str], far: Sequence[str], both: Sequence[str] | None = None
    ) -> None:
        """BGP over a cable, with each end's policy. `both` are lines of the session, or else a password."""
        both = [f"password {self.secret()}"] if both is None else both
        for side, policy in ((cable, near), (cable.back, far)):
            session = [f"remote-as {side.peer.machine.asn}", *both]
            side.router.neighbour(side.next_hop, side.peer.name, session, policy)
        self.adjacency("BGP", cable)
