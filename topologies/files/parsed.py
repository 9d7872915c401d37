"""What a topology file says, in any format. `where` is the place to which a message sends the user."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import networkx as nx

from arena.errors import InputError
from arena.protocol import Expectation, Transport
from arena.topologies.model.network import MAX_NODES

MAX_LINKS = 1000
MAX_OF_KIND = {"router": 200, "host": 490}

Kind = Literal["host", "router", "switch"]


class GivenRoute(NamedTuple):
    where: str
    prefix: str
    via: str  # an address, or a router
    metric: int = 0


class Machine(NamedTuple):
    where: str
    label: str  # the name that the user wants
    title: str  # by which a message calls it
    kind: Kind
    role: str | None = None
    address: str | None = None  # of its first interface
    routes: tuple[GivenRoute, ...] = ()


class Plug(NamedTuple):
    node: str
    interface: str | None = None
    address: str | None = None
    where: str | None = None  # of the address, if not with the cable


class Cable(NamedTuple):
    where: str
    a: Plug
    b: Plug


class GivenFlow(NamedTuple):
    where: str
    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    protocol: Transport
    port: int | None
    size: int
    expected: Expectation


@dataclass
class Sketch:
    where: str
    machines: dict[str, Machine] = field(default_factory=dict)  # by what cables call them
    cables: list[Cable] = field(default_factory=list)
    flows: list[GivenFlow] | None = None
    remarks: list[str] = field(default_factory=list)  # on how the network differs from the file

    def of_kind(self, kind: Kind) -> list[str]:
        return [name for name, machine in self.machines.items() if machine.kind == kind]

    def graph(self) -> nx.MultiGraph:
        graph = nx.MultiGraph()
        graph.add_nodes_from(self.machines)
        graph.add_edges_from((cable.a.node, cable.b.node) for cable in self.cables)
        return graph

    @property
    def has_numbering(self) -> bool:
        has_addresses = any(cable.a.address or cable.b.address for cable in self.cables)
        return has_addresses or any(machine.routes or machine.address for machine in self.machines.values())

    def titles(self, names: Iterable[str]) -> str:
        return some([self.machines[name].title for name in names])


def quoted(text: str) -> str:
    return text if text.replace("-", "_").isidentifier() and len(text) <= 40 else repr(text[:40])


def some(items: list[str], most: int = 6) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def check_count(where: str, count: int, what: str, most: int) -> None:
    if count > most:
        raise InputError(f"{where} has {count} {what}; a topology file may have at most {most}")


def check_size(where: str, nodes: int, links: int) -> None:
    check_count(where, nodes, "nodes", MAX_NODES)
    check_count(where, links, "links", MAX_LINKS)
