"""Builds a Network with Mininet.

Mininet's own nodes each keep a bash on a terminal, and are configured by many calls of `ifconfig`.
These are bare namespaces, cabled by one `ip -batch` and configured by one more each.
"""

import socket
from collections.abc import Iterator
from typing import Any

import mininet.link
import mininet.net
import mininet.node

from arena.lab import linux
from arena.lab.namespace import Namespace
from arena.lab.tools import IP, Batch, apply
from arena.topologies.network import BRIDGE, OVS, End, Network, Node

# The kernel may take a second to notice a carrier if both ends of a veth have the same index.
_FIRST_INDEX = 10


class _Machine(mininet.node.Node):
    isSetup = True  # no need of mnexec or ifconfig

    def startShell(self, mnopts: None = None) -> None:
        self.namespace = Namespace(self.name)


class _Cable(mininet.link.Link):
    @classmethod
    def makeIntfPair(cls, *ends: Any, **options: Any) -> None:
        """Left to `Emulation`, which makes all of them at once."""


class _Port(mininet.link.Intf):
    def config(self, **options: Any) -> dict[str, Any]:
        return {}


class Emulation(mininet.net.Mininet):
    def __init__(self, network: Network) -> None:
        mininet.net.Mininet.inited = True  # its init() would raise host-wide limits
        self.network = network
        self.indexes: dict[End, int] = {}
        super().__init__(
            network.topo(), host=_Machine, switch=_Machine, link=_Cable, intf=_Port, controller=None
        )

    @property
    def namespaces(self) -> dict[str, Namespace]:
        return {node.name: self[node.name].namespace for node in self.network.nodes}

    def configHosts(self) -> None:
        self._lay_cables()
        spaces = self.namespaces
        configured = [node for node in self.network.nodes if not node.boots]
        apply(batch for node in configured for batch in _configuration(spaces[node.name], node))
        for node in configured:  # last, since some are about a switch's bridge
            spaces[node.name].set_sysctls(node.sysctls)
            spaces[node.name].has_ipv6 = any(port.address6 for port in node.interfaces)
        for link in self.network.links:
            for near, far in ((link.a, link.b), (link.b, link.a)):
                if OVS in self.network[far.node].units:  # in userspace, it would pass unfinished ones on
                    with spaces[near.node].open_socket(socket.SOCK_DGRAM) as handle:
                        linux.finish_checksums(handle, near.interface)

    def _lay_cables(self) -> None:
        def plug(port: _Port) -> str:
            index = _FIRST_INDEX + len(self.indexes)
            self.indexes[End(node=port.node.name, interface=port.name)] = index
            where = f"netns /proc/self/fd/{port.node.namespace.descriptor}"
            return f"name {port.name} index {index} address {port.mac} {where} numtxqueues 1 numrxqueues 1"

        lines = [f"link add {plug(link.intf1)} type veth peer {plug(link.intf2)}\n" for link in self.links]
        spaces = list(self.namespaces.values())
        apply([Batch(spaces[0], IP, "".join(lines), [space.descriptor for space in spaces])])


def _configuration(namespace: Namespace, node: Node) -> Iterator[Batch]:
    lines = ["link set dev lo up"]
    if is_bridge := node.kind == "switch" and OVS not in node.units:
        lines.append(f"link add name {BRIDGE} up type bridge mcast_snooping 0")
    for port in node.interfaces:
        lines.append(f"link set dev {port.name} up" + (f" master {BRIDGE}" if is_bridge else ""))
        if port.address:
            lines.append(f"address add {port.address} dev {port.name}")
    lines += [f"route add {route}" for route in node.routes]
    lines += [f"rule add {rule}" for rule in node.rules]
    lines += [f"neigh add {neighbour}" for neighbour in node.neighbours]
    yield Batch(namespace, IP, "\n".join(lines) + "\n")
    if queues := [f"qdisc add dev {p.name} root pfifo limit {p.queue}\n" for p in node.interfaces if p.queue]:
        yield Batch(namespace, ("tc", "-batch", "-"), "".join(queues))
    if node.firewall:
        yield Batch(namespace, node.firewall.loader(), node.firewall.ruleset())
