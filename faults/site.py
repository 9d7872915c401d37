"""The places in a healthy network where a fault would be felt."""

from collections.abc import Callable, Iterable
from functools import cached_property
from random import Random
from typing import NamedTuple, TypeVar

from arena.protocol import Flow
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import MTU, Interface, Network, Node
from arena.topologies.model.paths import Hop, Paths

T = TypeVar("T")
_SAMPLE = 200  # flows of each sort to look at: enough choice, and a large network stays quick


class Crossing(NamedTuple):
    """One hop of one flow's way out."""

    flow: Flow
    hop: Hop


class SwitchPort(NamedTuple):
    switch: Node
    port: Interface
    machine: Node  # what is plugged into it
    machine_port: Interface


class NoPlace(Exception):
    """The network has no place for a kind of fault. `@fault` turns it into None."""


def choose(rng: Random, candidates: Iterable[T]) -> T:
    if not (choices := list(candidates)):
        raise NoPlace
    return rng.choice(choices)


def first(candidates: Iterable[T]) -> T:
    for candidate in candidates:
        return candidate
    raise NoPlace


class Site:
    """A healthy network and its intent, as a kind of fault gets them to choose its place.

    `network` has the nodes, as `network[name]` and `network.of_kind(kind)`, where the kind is "host",
    "router" or "switch". `pings`, `services` and `blocked` are samples of the intent's flows: the small pings
    that must work, the TCP and UDP flows that must work, and the flows that must not.

    With a `focus`, only that host's flows count, so that faults pile up and mask one another.
    """

    def __init__(
        self,
        network: Network,
        intent: Intent,
        rng: Random,
        focus: str | None = None,
        paths: Paths | None = None,
    ) -> None:
        self.network, self.intent = network, intent
        self.paths = paths or Paths(network)
        flows = [flow for flow in intent.flows if focus in (None, flow.src, flow.dst)]

        def some(wanted: Callable[[Flow], bool]) -> list[Flow]:
            found = [flow for flow in flows if wanted(flow)]
            return rng.sample(found, min(len(found), _SAMPLE))

        self.blocked = some(lambda flow: flow.expected == "blocked")
        self.pings = some(lambda f: f.expected == "reachable" and not f.port and f.size < MTU)
        self.full_size = some(lambda f: f.expected == "reachable" and f.size == MTU)
        self.services = some(lambda f: f.expected == "reachable" and f.port is not None)
        self.sorts = [self.blocked, self.pings, self.full_size, self.services]

    @cached_property
    def everyones_full_size(self) -> list[Flow]:
        return [flow for flow in self.intent.flows if flow.expected == "reachable" and flow.size == MTU]

    def path(self, src: str, dst: str) -> list[Hop]:
        """The hops of a packet under static routes, each with its `node` and the interface `out`."""
        return self.paths.path(src, dst) or []

    def crossings(self, flows: Iterable[Flow]) -> list[Crossing]:
        return [Crossing(flow, hop) for flow in flows for hop in self.path(flow.src, flow.dst)]

    @cached_property
    def hops(self) -> list[Crossing]:
        """Every hop of the pings."""
        return self.crossings(self.pings)

    @cached_property
    def forwarded(self) -> list[Crossing]:
        return [crossing for crossing in self.hops if crossing.hop.node.kind == "router"]

    @cached_property
    def routed(self) -> list[Crossing]:
        """The hops from one router to another."""
        return [crossing for crossing in self.forwarded if crossing.hop.route]

    @cached_property
    def delivered(self) -> list[Crossing]:
        """The hops from a gateway to a host on its LAN."""
        return [crossing for crossing in self.forwarded if not crossing.hop.route]

    @cached_property
    def leaving(self) -> list[Crossing]:
        """The hops from a host to its gateway."""
        return [c for c in self.hops if c.hop.node.kind == "host" and c.hop.route]

    def switch_ports(self, flows: Iterable[Flow]) -> list[SwitchPort]:
        found = []
        for _, hop in self.crossings(flows):
            for machine, own in ((hop.node, hop.out), (hop.next_node, hop.next_in)):
                switch, port = self.paths.across(machine, own)
                if switch.kind == "switch":
                    found.append(SwitchPort(switch, port, machine, own))
        return found

    def both_ends(self, node: Node, port: Interface) -> tuple[str, str]:
        """The places of a setting on which the ends of a cable disagree."""
        far, far_port = self.paths.across(node, port)
        return f"{node.name}:{port.name}", f"{far.name}:{far_port.name}"

    def address(self, host: str) -> str:
        return self.network[host].ip

    def subnet(self, host: str) -> str:
        return self.network[host].interfaces[0].subnet

    def free_address(self, port: Interface, rng: Random) -> str:
        """An address on the interface's subnet at which nothing answers."""
        return rng.choice(self.paths.free_addresses(port))


def restoring(node: Node, port: Interface, *commands: str) -> str:
    """The `commands`, then those for what Linux forgets when an interface loses link or address."""
    routes = [f"ip route replace {route}" for route in node.routes if route.dev == port.name]
    pins = [f"ip neigh replace {entry}" for entry in node.neighbours if entry.dev == port.name]
    return " && ".join([*commands, *routes, *pins])


def readdressing(node: Node, port: Interface, address: str | None) -> list[str]:
    """The interface is left with this address, and its aliases."""
    planned = [f"{address} dev {port.name}"] if address else []
    aliases = [alias for alias in node.aliases if alias.dev == port.name]
    return [f"ip address flush dev {port.name}", *(f"ip address add {each}" for each in (*planned, *aliases))]
