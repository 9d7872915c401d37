"""Builds a Network with Mininet.

Mininet's own nodes each keep a bash on a terminal, and are configured by many calls of `ifconfig`.
These are bare namespaces, cabled and configured through netlink.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import mininet.link
import mininet.net
import mininet.node

from arena.errors import TaskError
from arena.lab.daemons.base import daemons_of
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import Request
from arena.lab.kernel.requests import BRIDGE_INDEX, Plug, cable, requests
from arena.lab.network.firewalls import Batch, apply
from arena.lab.network.wires import HiddenWire
from arena.topologies.model.firewall import LOADERS
from arena.topologies.model.network import Network, Node

# The kernel may take a second to notice a carrier if both ends of a veth have the same index.
_FIRST_INDEX = BRIDGE_INDEX + 1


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
        self.indexes: dict[str, dict[str, int]] = {node.name: {} for node in network.nodes}
        self.wires: dict[str, HiddenWire] = {}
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
        for node in configured:
            is_bridge = node.kind == "switch" and not any(each.switch for each in daemons_of(node))
            _configure(spaces[node.name], requests(node, self.indexes[node.name], is_bridge))
        apply(batch for node in configured for batch in _batches(node, spaces[node.name]))
        apply(wire.forwarding() for wire in self.wires.values())
        self.pass_carriers()
        for node in configured:  # last, since some are about a switch's bridge
            spaces[node.name].set_sysctls(node.sysctls)
        for node in self.network.nodes:
            has_link_local = any(
                key.endswith(".disable_ipv6") and not off for key, off in node.sysctls.items()
            )
            spaces[node.name].has_ipv6 = has_link_local or any(port.address6 for port in node.interfaces)

    def _lay_cables(self) -> None:
        def plug(port: _Port) -> Plug:
            index = self.indexes[port.node.name][port.name] = next(numbers)
            planned = self.network[port.node.name].interface(port.name)
            return Plug(planned, index, port.node.namespace.descriptor, planned.mtu)

        numbers = count(_FIRST_INDEX)
        wired = {frozenset(map(str, (wire.a, wire.b))): wire for wire in self.network.wires}
        for link in self.links:
            ports = {f"{port.node.name}:{port.name}": port for port in (link.intf1, link.intf2)}
            plugs = {name: plug(port) for name, port in ports.items()}
            if wire := wired.get(frozenset(ports)):
                a, b = ((ports[end].node.namespace, plugs[end]) for end in map(str, (wire.a, wire.b)))
                self.wires[wire.name] = HiddenWire(wire.name, a, b)
            else:
                _configure(link.intf1.node.namespace, [cable(*plugs.values())])

    def pass_carriers(self) -> None:
        for wire in self.wires.values():
            wire.pass_carrier()


def _batches(node: Node, space: Namespace) -> Iterator[Batch]:
    yield from (Batch(space, LOADERS[backend], text) for backend, text in node.rulesets().items())
    if node.taps:
        yield Batch(
            space, ["tc", "-batch", "-"], "".join(f"{line}\n" for tap in node.taps for line in tap.tc())
        )


def _configure(namespace: Namespace, wanted: Iterable[Request]) -> None:
    try:
        namespace.netlink.apply(list(wanted))
    except ValueError as error:
        raise TaskError(f"could not configure {namespace.name} with {error}") from None
