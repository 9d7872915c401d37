"""Collects a network's machines, cables and configuration, in whatever order a design thinks of them."""

from dataclasses import dataclass, field
from random import Random
from typing import Literal

from arena.topologies.model import frr_conf
from arena.topologies.model.editing import with_monitor
from arena.topologies.model.firewall import RULESETS, Backend, loading
from arena.topologies.model.frr_conf import Config
from arena.topologies.model.network import Adjacency, End, Interface, Link, Network, Node, Route, Unlisted
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.wiring import mac_address


@dataclass
class Machine:
    name: str
    kind: Literal["host", "router", "switch"]
    role: str | None = None
    loopback: str | None = None  # a router's first address
    asn: int | None = None
    is_foreign: bool = False
    gateway: str | None = None
    interfaces: list[Interface] = field(default_factory=list)
    sysctls: dict[str, int] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)  # one `ip`, `bridge` or `sysctl` command in each
    rulesets: dict[Backend, str] = field(default_factory=dict)  # as `nft -f` or `iptables-restore` takes them
    frr: Config = field(default_factory=Config)
    unsaved: Config = field(default_factory=Config)  # what FRR runs with beyond its file

    def _files(self) -> dict[str, str]:
        files = {RULESETS[backend]: text for backend, text in self.rulesets.items()}
        if self.frr:
            files |= frr_conf.files(self.frr) | {frr_conf.UNSAVED: self.unsaved.render() * bool(self.unsaved)}
        return files

    def node(self) -> Node:
        loopback = [Interface(name="lo", address=f"{self.loopback}/32")] if self.loopback else []
        return Node(
            name=self.name,
            kind=self.kind,
            role=self.role,
            interfaces=(*loopback, *self.interfaces),
            routes=(Route(prefix=DEFAULT, via=self.gateway),) if self.gateway else (),
            sysctls=({"net.ipv4.ip_forward": 1} if self.kind == "router" else {}) | self.sysctls,
            files=self._files(),
            setup="".join(f"{line}\n" for line in (*self.setup, *map(loading, self.rulesets))),
            units=("frr",) if self.frr else (),
            loopback=self.loopback,
            asn=self.asn,
            is_foreign=self.is_foreign,
        )


class Builder:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.machines: dict[str, Machine] = {}
        self.links: list[Link] = []
        self.adjacencies: list[Adjacency] = []
        self.unlisted: list[Unlisted] = []
        self.notes: list[str] = []  # for the brief
        self._macs = rng.getrandbits(24) << 12

    def add(self, machine: Machine) -> Machine:
        return self.machines.setdefault(machine.name, machine)

    def mac(self) -> str:
        self._macs += 1
        return mac_address(self._macs)

    def cable(self, a: Machine, b: Machine, at_a: str | None = None, at_b: str | None = None) -> Link:
        """`at_a` and `at_b` are the addresses of its ends, with their masks."""
        ends = []
        for machine, address in ((a, at_a), (b, at_b)):
            name = f"eth{sum(port.is_cabled for port in machine.interfaces)}"
            machine.interfaces.append(Interface(name=name, mac=self.mac(), address=address))
            ends.append(End(node=machine.name, interface=name))
        self.links.append(Link(a=ends[0], b=ends[1]))
        return self.links[-1]

    def network(self, family: str, **rest: object) -> Network:
        """`rest` are further fields of it."""
        nodes = tuple(machine.node() for machine in self.machines.values())
        parts = {name: getattr(self, name) for name in ("links", "adjacencies", "unlisted", "notes")}
        return with_monitor(Network.model_validate({"family": family, "nodes": nodes, **parts, **rest}))
