"""What a fabric's operators know of it, before any of it is written as configuration."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network
from random import Random
from typing import Literal, NamedTuple

from arena.topologies.model.firewall import Backend
from arena.topologies.model.network import End
from arena.topologies.production.builder import Builder, Machine
from arena.topologies.production.fabric.rulesets import Rule
from arena.topologies.production.habits import Style, unused_prefixes

Tag = Literal["rack", "loopback", "anycast", "external", "backup", "bulk", "pod-only", "quarantine"]
Source = Literal["connected", "static", "kernel"]

PUBLIC, INTERNET, PARTNER = "198.51.100.0/24", "203.0.113.0/24", "192.0.2.0/24"
ABUSERS = "198.18.0.0/16"  # of which the network has nothing
ECHO, DNS, SSH, HTTPS, NTP, VXLAN = 7, 53, 22, 443, 123, 4789
GUARDED = ("db", "store", "dns")  # the roles to which all is denied that is not allowed


class Habit(NamedTuple):
    """How one team sets a router up."""

    style: Style
    has_groups: bool
    names_each_as: bool  # in place of `remote-as external`
    activates: bool  # no address family is on by default
    requires_policy: bool
    origin: Literal["network", "redistribute", "aggregate"]
    backend: Backend


class Port(NamedTuple):
    """One with a BGP session."""

    name: str
    peer: Machine
    password: str | None = None
    address: str | None = None  # the peer's, if the cable has any


class Origin(NamedTuple):
    prefix: str
    source: Source
    tags: tuple[Tag, ...] = ("rack",)


@dataclass(eq=False)
class Router:
    machine: Machine
    habit: Habit
    up: list[Port] = field(default_factory=list)  # towards the super-spines
    down: list[Port] = field(default_factory=list)
    exceptions: list[Rule] = field(default_factory=list)  # which its filter tries before its own rules

    @property
    def name(self) -> str:
        return self.machine.name

    @property
    def uplinks(self) -> tuple[End, ...]:
        return tuple(End(node=self.name, interface=port.name) for port in self.up)


@dataclass(eq=False)
class Host:
    machine: Machine
    router: Router
    port: str  # the router's
    others: list[str] = field(default_factory=list)  # further prefixes from which it may send

    @property
    def name(self) -> str:
        return self.machine.name

    @property
    def ip(self) -> str:
        return self.machine.interfaces[0].ip

    @property
    def subnet(self) -> str:
        return self.machine.interfaces[0].subnet


@dataclass(eq=False)
class Leaf(Router):
    block: str = ""  # the rack's addresses
    hosts: list[Host] = field(default_factory=list)  # those that it routes for
    origins: list[Origin] = field(default_factory=list)
    aggregates: bool = False

    @property
    def exported(self) -> list[Origin]:
        if not self.aggregates:
            return self.origins
        outside = (each for each in self.origins if not is_within(each.prefix, self.block))
        return [Origin(self.block, "connected"), *outside]


@dataclass(eq=False)
class Pod:
    number: int
    block: str
    spines: list[Router]  # one for each plane
    leaves: list[Leaf]

    @property
    def hosts(self) -> list[Host]:
        return [host for leaf in self.leaves for host in leaf.hosts]


class Tenant(NamedTuple):
    name: str
    vni: int
    target: str | None  # its route target, unless that is automatic
    hosts: list[Host]


class Application(NamedTuple):
    web: list[Host]
    app: list[Host]
    db: list[Host]
    app_port: int
    db_port: int


@dataclass(eq=False)
class Plan:
    builder: Builder
    site: str  # all racks
    loopbacks: str
    services: str  # anycast addresses
    former: str  # of a site that has closed
    offices: str
    retired: str  # of which the network has nothing
    mtu: int
    tags: dict[Tag, str]
    pods: list[Pod] = field(default_factory=list)
    planes: list[list[Router]] = field(default_factory=list)
    borders: list[Router] = field(default_factory=list)  # the primary one first
    outside: list[Router] = field(default_factory=list)  # the WAN's router, and perhaps the partner's
    hosts: dict[str, list[Host]] = field(default_factory=dict)  # by role, without the tenants'
    applications: list[Application] = field(default_factory=list)
    tenants: list[Tenant] = field(default_factory=list)
    anycast: str = ""
    bulk_plane: int = 0
    known_as: int = 0  # the AS of both borders, to a partner with a router of its own
    leaked: list[str] = field(default_factory=list)  # single addresses of `former` that are still in use
    _histories: dict[str, list[str]] = field(default_factory=dict)

    @property
    def rng(self) -> Random:
        return self.builder.rng

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for pod in self.pods for leaf in pod.leaves]

    @property
    def supers(self) -> list[Router]:
        return [router for plane in self.planes for router in plane]

    @property
    def routers(self) -> list[Router]:
        """Those that are ours."""
        spines = (spine for pod in self.pods for spine in pod.spines)
        return [*self.borders, *self.supers, *spines, *self.leaves]

    def leaf_of(self, host: Host) -> Leaf:
        return next(leaf for leaf in self.leaves if leaf is host.router)

    def pod_of(self, host: Host) -> Pod:
        return next(pod for pod in self.pods if any(leaf is host.router for leaf in pod.leaves))

    def history(self, purpose: str, about: int, block: str | None = None) -> list[str]:
        """Prefixes that no longer matter. All routers once had the same ones, and each has drifted since."""
        if purpose not in self._histories:
            count = about + about // 4
            # No pod is the site's first or last part, so what is old cannot be told by its block alone.
            spare = [part(self.site, 24, number) for number in (*range(32), *range(224, 256))]
            own = [] if block else self.rng.sample(spare, count // 2)
            found = [*own, *unused_prefixes(block or self.retired, count - len(own), self.rng)]
            self._histories[purpose] = self.rng.sample(found, count)
        return [prefix for prefix in self._histories[purpose] if self.rng.random() < 0.8]


def is_within(prefix: str, block: str) -> bool:
    return IPv4Network(prefix).subnet_of(IPv4Network(block))


def part(block: str, length: int, number: int) -> str:
    """The subnet of this length and position."""
    return f"{IPv4Network(block)[number << (32 - length)]}/{length}"


def address(block: str, number: int) -> str:
    return str(IPv4Network(block)[number])
