"""A network and its intent, as an agent is told of them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from arena.protocol.frozen import Frozen

Transport = Literal["icmp", "tcp", "udp"]
Expectation = Literal["reachable", "blocked"]


@dataclass(frozen=True, slots=True)
class Flow:
    """One kind of traffic from one machine to another, and what the intent expects of it.

    `src` and `dst` name the two machines. `protocol` is "icmp", "tcp", "udp" or "dhcp", and `port` is the
    destination's port, or None for a ping. `size` is that of the IP packet, in bytes. `expected` is
    "reachable" if the flow must work, and "blocked" if it must not.

    `at` is the name or public address that is called in place of the destination's own address. `ipv6` says
    that the flow runs over IPv6. `count` is how many packets are sent back to back, none of which may be
    lost or late. `way` is a phrase such as "through fw1 or fw2", if only the packets that go so are meant.
    """

    src: str
    dst: str
    protocol: Transport | Literal["dhcp"]
    port: int | None
    size: int
    expected: Expectation
    at: str | None = None
    ipv6: bool = False
    count: int = 1
    way: str | None = None

    @property
    def traffic(self) -> str:
        """All but its ends, as in `tcp/80 84B at www.corp.test`."""
        text = f"{self.protocol}{'' if self.port is None else f'/{self.port}'} {self.size}B"
        text += f" x{self.count}" if self.count > 1 else ""
        text += " over IPv6" if self.ipv6 else f" at {self.at}" if self.at else ""
        return f"{text} {self.way}" if self.way else text

    def __str__(self) -> str:
        return f"{self.src} -> {self.dst} {self.traffic}"


@dataclass(frozen=True)
class Promise:
    """A line of the intent: one kind of traffic, from each source to each destination but itself.

    `sources` and `destinations` name machines. `flow` describes the traffic and what is expected of it.
    It stands for every pair, so its own `src` and `dst` are empty.
    """

    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    flow: Flow


@dataclass(frozen=True)
class Complaint:
    """What a user reports: one flow that seems to violate the intent.

    `src`, `dst`, `protocol`, `port`, `expected`, `at` and `ipv6` mean what they do in a `Flow`. There is no
    size, since a user would not know it.
    """

    src: str
    dst: str
    protocol: Transport | Literal["dhcp"]
    port: int | None
    expected: Expectation
    at: str | None = None
    ipv6: bool = False

    @classmethod
    def about(cls, flow: Flow) -> "Complaint":
        """The complaint that a user would make about `flow`."""
        return cls(flow.src, flow.dst, flow.protocol, flow.port, flow.expected, flow.at, flow.ipv6)


@dataclass(frozen=True)
class Interface:
    """One interface of a machine, as it is planned.

    `name` is what `ip link` calls it. `address` and `address6` are its IPv4 and IPv6 addresses with their
    prefix lengths, as in "10.0.1.2/24", or None if it has none.
    """

    name: str
    address: str | None = None
    address6: str | None = None


@dataclass(frozen=True)
class Machine:
    """One machine of the network, as it is planned.

    `name` is what a `Command` calls it, and `kind` is "host", "router" or "switch". `interfaces` are its
    ports, and `role` says what it is for, as in "servers". A host has the address of its default `gateway`.
    A router that runs FRR has a `loopback` address, and may have an AS number, `asn`. What does not apply is
    None. `is_foreign` marks a provider's machine, on which no step can run.
    """

    name: str
    kind: Literal["host", "router", "switch"]
    interfaces: tuple[Interface, ...]
    role: str | None = None
    gateway: str | None = None
    loopback: str | None = None
    asn: int | None = None
    is_foreign: bool = False

    @property
    def addresses(self) -> dict[str, str]:
        """The IPv4 addresses, by the name of their interface. Flows reach the machine at the first."""
        return {port.name: port.address for port in self.interfaces if port.address}


class End(NamedTuple):
    """One end of a cable or an adjacency: the name of a `machine`, and that of its `interface`."""

    machine: str
    interface: str


class Cable(NamedTuple):
    """A cable between the two ends `a` and `b`."""

    a: End
    b: End


class Adjacency(NamedTuple):
    """A session that must be up between the two ends `a` and `b`.

    `protocol` names its routing or control protocol. `area` is the OSPF area, or None if there is none.
    """

    a: End
    b: End
    protocol: str
    area: int | None = None


@dataclass(frozen=True)
class Closed:
    """Hosts between which all traffic that the intent does not list must be blocked.

    That holds from each of `sources` to each of `destinations`: for IPv6 if `ipv6` is set, or else for IPv4.
    """

    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    ipv6: bool = False


@dataclass(frozen=True)
class Failover:
    """A cable whose loss the network must survive.

    Without `cable`, pings must still work between each of the `pairs` of hosts. A host stands for its LAN.
    """

    cable: Cable
    pairs: tuple[tuple[str, str], ...]


class Inventory(Frozen):
    """What the brief says of the network and its intent, as data.

    It is the plan, so neither a fault nor a command changes it. It has no routes, firewalls or faults.

    `machines` and `cables` are the network, and `adjacencies` the sessions that its daemons must keep up.
    `mtu` is that of every cable, and `bridge` the name of each switch's bridge. `daemons` are the units that
    `systemctl` knows. `notes` are the sentences that follow the address plan, such as those on tunnels and
    NAT. `monitor` names the monitoring host, from which `ssh` reaches the others, if there is one. It is
    among the machines, with no cable and no address.

    `intent` has a `Promise` for each line of the intent. `protected` are those of its lines that must
    survive the loss of any one cable. `ways` are promises about the path, whose `flow.way` says which
    packets must work or be blocked. `complaint` is the user's complaint, if the brief has one.

    `rules` is the version of the rules by which the task is judged. From the second on, `closed` has the
    hosts between which nothing unlisted may pass, and `failover` the cables whose loss static routes must
    survive. Routing protocols need no such list: they must route round whatever they can.
    """

    machines: tuple[Machine, ...] = ()
    cables: tuple[Cable, ...] = ()
    adjacencies: tuple[Adjacency, ...] = ()
    intent: tuple[Promise, ...] = ()
    complaint: Complaint | None = None
    notes: tuple[str, ...] = ()
    daemons: tuple[str, ...] = ()
    mtu: int = 1500
    bridge: str = "br0"
    rules: int = 1
    closed: tuple[Closed, ...] = ()
    failover: tuple[Failover, ...] = ()
    monitor: str | None = None
    ways: tuple[Promise, ...] = ()
    protected: tuple[Promise, ...] = ()

    def flows(self) -> list[Flow]:
        """Every flow of the intent, in the brief's order. Each call makes the list anew."""
        ends = ((p, src, dst) for p in self.intent for src in p.sources for dst in p.destinations)
        return [replace(p.flow, src=src, dst=dst) for p, src, dst in ends if src != dst]

    def without_monitor(self) -> "Inventory":
        """A copy that lacks the monitoring host, and so has only the network that carries the traffic."""
        machines = tuple(each for each in self.machines if each.name != self.monitor)
        return self.model_copy(update={"machines": machines, "monitor": None})

    @property
    def ours(self) -> list[Machine]:
        """The machines that carry traffic, and on which a step can run."""
        return [each for each in self.machines if each.name != self.monitor and not each.is_foreign]

    def peers(self, machine: str) -> dict[str, End]:
        """For each interface of the machine named `machine`, the far end of its cable."""
        ends = (pair for a, b in self.cables for pair in ((a, b), (b, a)))
        return {near.interface: far for near, far in ends if near.machine == machine}
