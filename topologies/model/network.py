"""A healthy network as inert data."""

from collections import Counter
from functools import cached_property
from ipaddress import IPv4Interface
from statistics import mode
from typing import TYPE_CHECKING, Annotated, Final, Literal, Self

from mininet.topo import Topo
from pydantic import Field, model_validator

from arena.protocol import Expectation, Flow, Frozen, Transport
from arena.topologies.model.diversions import SideTable, Tap, Treatment, restorable
from arena.topologies.model.firewall import Backend, Firewall
from arena.topologies.model.values import (
    DEFAULT,
    Address,
    Address6WithMask,
    AddressWithMask,
    Device,
    FilePath,
    Mac,
    Name,
    Port,
    Prefix,
)

if TYPE_CHECKING:
    import networkx

MAX_NODES = 500
MAX_LINKS = 2000
MAX_FILES, MAX_FILE_CHARACTERS = 200, 2**16  # of one node
MAX_SCRIPT_CHARACTERS = 60_000
MTU = 1500
QUEUE_HANDLE = 0x8001  # of every root queue: the kernel's own numbers would show which was made last
VXLAN_MTU = MTU - 50  # less its outer headers
BRIDGE = "br0"  # every switch is one bridge of this name
OVS: Final = "openvswitch-switch"
_NO_MAC = "00:00:00:00:00:00"

Number = Annotated[int, Field(ge=0, lt=2**32)]
Sysctl = Annotated[str, Field(pattern=r"^net(\.[A-Za-z0-9_-]+)+$")]
Unit = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,30}$")]  # a daemon of the lab, as systemctl names it
Note = Annotated[str, Field(pattern=r"^[ -~]{1,2000}$")]
EtcPath = Annotated[str, Field(pattern=r"^/etc(/[A-Za-z0-9_][A-Za-z0-9_.-]{0,60}){1,4}$")]
Mtu = Annotated[int, Field(ge=68, le=65_535)]


class Tunnel(Frozen):
    """VXLAN to one peer. Its MTU is `VXLAN_MTU`."""

    vni: Annotated[int, Field(ge=0, lt=2**24)]
    local: Address
    remote: Address
    port: Port = 4789


class Interface(Frozen):
    """A cable's end, unless it is named "lo", has `members` or a `tunnel`, or is virtual."""

    name: Device
    mac: Mac = _NO_MAC  # only the loopback has none
    address: AddressWithMask | None = None
    address6: Address6WithMask | None = None  # as planned; the node's `setup` assigns it
    queue: Number | None = None  # the length of a FIFO in place of the default, which queues nothing
    members: tuple[Name, ...] = ()  # of a bridge
    tunnel: Tunnel | None = None
    mtu: Mtu = MTU
    is_virtual: bool = False  # the node's scripts make it

    @property
    def is_cabled(self) -> bool:
        return not (self.name == "lo" or self.members or self.tunnel or self.is_virtual)

    @property
    def ip(self) -> str:
        assert self.address, f"{self.name} has no address"
        return self.address.partition("/")[0]

    @property
    def ip6(self) -> str:
        assert self.address6, f"{self.name} has no IPv6 address"
        return self.address6.partition("/")[0]

    @property
    def subnet(self) -> str:
        return str(IPv4Interface(self.address).network)


class Route(Frozen):
    prefix: Prefix
    via: Address | None = None
    dev: Device | None = None
    metric: Number = 0
    table: Number | None = None
    kind: Literal["unicast", "blackhole", "unreachable", "prohibit"] = "unicast"

    def __str__(self) -> str:
        """As `ip route add` takes it."""
        words = [] if self.kind == "unicast" else [str(self.kind)]
        words.append("default" if self.prefix == DEFAULT else self.prefix)
        options = {"via": self.via, "dev": self.dev, "metric": self.metric, "table": self.table}
        return " ".join(words + [f"{key} {value}" for key, value in options.items() if value])


class PolicyRule(Frozen):
    """Sends traffic to a routing table or, without one, prohibits it."""

    preference: Number
    src: Prefix | None = None
    dst: Prefix | None = None
    mark: Number | None = None
    table: Number | None = None

    def __str__(self) -> str:
        """As `ip rule add` takes it."""
        options = {"from": self.src, "to": self.dst, "fwmark": self.mark}
        selectors = [f"{key} {value}" for key, value in options.items() if value]
        action = f"lookup {self.table}" if self.table else "prohibit"
        return " ".join([f"pref {self.preference}", *selectors, action])


class Neighbour(Frozen):
    address: Address
    mac: Mac
    dev: Name

    def __str__(self) -> str:
        """As `ip neigh add` takes it."""
        return f"{self.address} lladdr {self.mac} dev {self.dev} nud permanent"


class Alias(Frozen):
    """An address beside the planned ones."""

    address: AddressWithMask
    dev: Device

    def __str__(self) -> str:
        """As `ip address add` takes it."""
        return f"{self.address} dev {self.dev}"


class Script(Frozen):
    """Bash of the user's, with which a node starts. `name` is where messages say that it stands."""

    name: Annotated[str, Field(max_length=200)]
    text: Annotated[str, Field(max_length=MAX_SCRIPT_CHARACTERS)]
    first: Annotated[str, Field(max_length=MAX_SCRIPT_CHARACTERS)] = ""  # ours, on one line that ends in ;


class Node(Frozen):
    name: Name
    kind: Literal["host", "router", "switch"]
    role: Name | None = None
    interfaces: Annotated[tuple[Interface, ...], Field(min_length=1)]
    aliases: tuple[Alias, ...] = ()
    routes: tuple[Route, ...] = ()
    rules: tuple[PolicyRule, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    sysctls: dict[Sysctl, int] = Field(default_factory=dict)
    firewall: Firewall | None = None
    treatments: tuple[Treatment, ...] = ()
    tables: tuple[SideTable, ...] = ()
    taps: tuple[Tap, ...] = ()
    files: Annotated[
        dict[FilePath, Annotated[str, Field(max_length=MAX_FILE_CHARACTERS)]], Field(max_length=MAX_FILES)
    ] = Field(default_factory=dict)
    setup: Annotated[str, Field(max_length=MAX_SCRIPT_CHARACTERS)] = ""  # bash for all else, run in its jail
    units: Annotated[tuple[Unit, ...], Field(max_length=8)] = ()
    boots: bool = False  # from its files alone, of which the fields above are then a description
    loopback: Address | None = None
    asn: Number | None = None
    is_foreign: bool = False  # a provider's, to which no agent can log in
    # A node of a user's lab gets only its cables, sysctls and files. Its scripts do the rest, and its
    # addresses and routes say what they were seen to do.
    is_scripted: bool = False
    scripts: Annotated[tuple[Script, ...], Field(max_length=8)] = ()

    @model_validator(mode="after")
    def _has_sound_interfaces(self) -> Self:
        free = {each.name for each in self.interfaces if not (each.address or each.members)} - {"lo"}
        for each in self.interfaces:
            place = f"{self.name}:{each.name}"
            if (each.mac == _NO_MAC) != (each.name == "lo" or each.is_virtual):
                raise ValueError(f"{place}: every interface but lo needs a mac, and lo takes none")
            if (each.name == "lo") + bool(each.members) + bool(each.tunnel) > 1:
                raise ValueError(f"{place} can be only one of a loopback, a bridge and a tunnel")
            if each.members and (self.kind == "switch" or not free.issuperset(each.members)):
                raise ValueError(f"{place} may bridge only unaddressed, unbridged ports of a host or router")
            free.difference_update(each.members)
        return self

    @property
    def ports(self) -> tuple[Interface, ...]:
        """The interfaces that have a cable."""
        return tuple(each for each in self.interfaces if each.is_cabled)

    @property
    def ip(self) -> str:
        """The address at which flows reach this node."""
        return self.interfaces[0].ip

    @property
    def addresses(self) -> list[str]:
        """All that it has of IPv4."""
        own = (*(port.address for port in self.interfaces), *(alias.address for alias in self.aliases))
        return [address.partition("/")[0] for address in own if address]

    def addresses_on(self, *interfaces: str) -> list[str]:
        """Of both families."""
        own = [each for p in self.interfaces if p.name in interfaces for each in (p.address, p.address6)]
        own += [alias.address for alias in self.aliases if alias.dev in interfaces]
        return [address.partition("/")[0] for address in own if address]

    @property
    def gateway(self) -> str | None:
        return next((r.via for r in self.routes if r.prefix == DEFAULT and not r.table), None)

    def rulesets(self) -> dict[Backend, str]:
        """All that it has in netfilter, as each backend's loader takes it."""
        texts: dict[Backend, str] = {
            "iptables": restorable(self.treatments),
            "nftables": "".join(map(str, self.tables)),
        }
        if self.firewall:
            texts[self.firewall.backend] = self.firewall.ruleset() + texts[self.firewall.backend]
        return {backend: text for backend, text in texts.items() if text}

    def interface(self, name: str) -> Interface:
        return next(interface for interface in self.interfaces if interface.name == name)


class End(Frozen):
    node: Name
    interface: Device

    def __str__(self) -> str:
        return f"{self.node}:{self.interface}"


class Link(Frozen):
    a: End
    b: End

    def __str__(self) -> str:
        return f"{self.a} -- {self.b}"


class Wire(Link):
    """A cable that passes through a hidden machine, which is where its faults are put.

    `name` is that machine's. It has an interface "a" towards the end `a`, and "b" towards the other.
    """

    name: Name


class Adjacency(Link):
    """Two machines that should speak a protocol. While they do, it counts as a healthy link."""

    protocol: Name  # one that a daemon of the lab judges
    area: Number | None = None

    def __str__(self) -> str:
        return f"{self.protocol} {super().__str__()}"


class Unlisted(Frozen):
    """Traffic that the machines' configuration carries or keeps out, and the brief does not list."""

    story: Note
    src: Name
    dst: Name
    protocol: Transport = "icmp"
    port: Port | None = None
    expected: Expectation = "reachable"
    at: Address | None = None  # the address that is called, in place of the destination's first
    is_forwarded: bool = False  # from there to the first
    by_filter: bool = False  # it rests on filter rules alone, which name its source
    own: Prefix | None = None  # around `at`, which no other traffic's configuration names

    @property
    def flow(self) -> Flow:
        return Flow(self.src, self.dst, self.protocol, self.port, 84, self.expected, self.at)

    @model_validator(mode="after")
    def _can_be_probed(self) -> Self:
        if (self.port is None) != (self.protocol == "icmp"):
            raise ValueError("tcp and udp need a port, and nothing else takes one")
        return self

    def __str__(self) -> str:
        return f"{self.flow} ({self.story})"


class Anycast(Frozen):
    """A flow at this address may arrive at any of the servers."""

    address: Address
    servers: tuple[Name, ...]


class Remapped(Frozen):
    """A port forward that changes the port: a flow to `port` at this address is served on `inner`."""

    address: Address
    protocol: Transport
    port: Port
    inner: Port


class Network(Frozen):
    family: Annotated[str, Field(max_length=100)]
    nodes: Annotated[tuple[Node, ...], Field(min_length=1, max_length=MAX_NODES)]
    links: Annotated[tuple[Link, ...], Field(max_length=MAX_LINKS)]
    adjacencies: Annotated[tuple[Adjacency, ...], Field(max_length=MAX_LINKS)] = ()
    # The rest of the plan, for the brief.
    notes: Annotated[tuple[Note, ...], Field(max_length=MAX_NODES)] = ()
    unlisted: Annotated[tuple[Unlisted, ...], Field(max_length=MAX_NODES)] = ()
    has_real_clients: bool = False  # its flows come from the ports that Linux hands out
    # Where paths have equal costs, each flow is tried from this many source ports, so that it takes them all.
    ports_tried: Annotated[int, Field(ge=1, le=400)] = 1
    anycasts: Annotated[tuple[Anycast, ...], Field(max_length=16)] = ()
    wires: Annotated[tuple[Wire, ...], Field(max_length=16)] = ()
    monitor: Name | None = None  # the host from which `ssh` reaches all that are not foreign
    unjudged: Annotated[tuple[Note, ...], Field(max_length=MAX_LINKS)] = ()  # links that may be down
    remapped: Annotated[tuple[Remapped, ...], Field(max_length=MAX_NODES)] = ()

    @model_validator(mode="after")
    def _is_cabled(self) -> Self:
        for name, count in Counter(node.name for node in self.nodes).items():
            if count > 1:
                raise ValueError(f"{count} nodes are named {name}")
        ports = Counter((node.name, port.name) for node in self.nodes for port in node.interfaces)
        ends = Counter((end.node, end.interface) for end, _ in self.cable_ends())
        cabled = {(node.name, port.name) for node in self.nodes for port in node.ports}
        for node, interface in ports + ends:
            if ports[node, interface] != 1 or ends[node, interface] != ((node, interface) in cabled):
                where = "at one end of one link, or a loopback, bridge or tunnel on none"
                raise ValueError(f"{node}:{interface} must be one interface {where}")
        for name in (end.node for each in self.adjacencies for end in (each.a, each.b)):
            if name not in self.by_name:
                raise ValueError(f"{name} has an adjacency, but is no machine of the network")
        for name in (name for each in self.unlisted for name in (each.src, each.dst)):
            if name not in self.by_name or not self[name].interfaces[0].address:
                raise ValueError(f"{name} has unlisted traffic, but is no machine with an address")
        for name in filter(None, (self.monitor, *(name for each in self.anycasts for name in each.servers))):
            if name not in self.by_name:
                raise ValueError(f"the network has no machine {name}")
        for wire in self.wires:
            if wire.name in self.by_name or Link(a=wire.a, b=wire.b) not in self.links:
                raise ValueError(f"the wire {wire.name} needs a name of its own, and the ends of a link")
        return self

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    def __getitem__(self, name: str) -> Node:
        return self.by_name[name]

    @property
    def has_daemons(self) -> bool:
        return any(node.units for node in self.nodes)

    @property
    def is_learned(self) -> bool:
        """It is a user's lab, and its intent is what that was seen to do."""
        return self.nodes[-1].is_scripted

    @cached_property
    def usual_mtu(self) -> int:
        return mode([port.mtu for node in self.nodes for port in node.ports] or [MTU])

    @property
    def converges(self) -> bool:
        """Protocols find the way round a lost cable, which takes time."""
        return bool(self.adjacencies) or (self.is_learned and self.has_daemons)

    def with_all(self, **fields: object) -> "Network":
        """Unlike a copy, it is checked, and forgets what was cached."""
        return Network(**{name: getattr(self, name) for name in Network.model_fields} | fields)

    def replacing(self, node: Node, **changes: object) -> "Network":
        new = self[node.name].model_copy(update=changes)
        return self.with_all(nodes=tuple(new if old.name == new.name else old for old in self.nodes))

    def cable_ends(self) -> list[tuple[End, End]]:
        """Each end of each cable, with the far one."""
        return [pair for link in self.links for pair in ((link.a, link.b), (link.b, link.a))]

    def of_kind(self, kind: str) -> list[Node]:
        return [node for node in self.nodes if node.kind == kind]

    def graph(self) -> "networkx.MultiGraph":
        import networkx

        graph = networkx.MultiGraph()
        graph.add_nodes_from((node.name, {"kind": node.kind}) for node in self.nodes)
        graph.add_edges_from((link.a.node, link.b.node, {"link": link}) for link in self.links)
        return graph

    def topo(self) -> Topo:
        """The machines and cables, for Mininet."""
        topo = Topo()
        for node in self.nodes:
            (topo.addSwitch if node.kind == "switch" else topo.addHost)(node.name)
        for link in self.links:
            a, b = (self[end.node].interface(end.interface) for end in (link.a, link.b))
            topo.addLink(
                link.a.node, link.b.node, intfName1=a.name, intfName2=b.name, addr1=a.mac, addr2=b.mac
            )
        return topo
