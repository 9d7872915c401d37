"""Brings Open vSwitch and its controller to rest, and reads what came of it.

Their only timers are the switches': echoes, retries and fail-over. The lab runs the switches' clocks forward
through them, so that what they would do within a minute has happened when the step is judged.
"""

import json
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress

from arena.lab.kernel.namespace import Namespace
from arena.lab.sandbox.jail import Jail
from arena.topologies.model.network import OVS, Adjacency, Link, Network

_ANSWER_SECONDS = 60
_LEAP_MS = 9000  # beyond the usual time between echoes, 5 s, and between retries, 8 s
_LEAPS_TO_NOTICE, _LEAPS_TO_RECOVER = 2, 4
_ESTABLISHED = b"01"
_OPENFLOW_PORT = b":%04X" % 6653


class _Switch:
    """ovs-vswitchd's control socket, as `ovs-appctl` uses it."""

    def __init__(self, jail: Jail) -> None:
        self._jail = jail
        self._channel: socket.socket | None = None
        self._request = b""

    def _reconnect(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None
        self._channel = self._jail.connect("/run/openvswitch/ovs-vswitchd.ctl", _ANSWER_SECONDS)
        self._channel.sendall(self._request)

    def ask(self, method: str, *parameters: str) -> None:
        self._request = json.dumps({"method": method, "params": parameters, "id": 0}).encode()
        if self._channel:
            with suppress(OSError):
                self._channel.sendall(self._request)

    def _receive(self) -> str:
        received = b""
        while self._channel and len(received) < 2**22 and (chunk := self._channel.recv(2**16)):
            received += chunk
            with suppress(ValueError):
                return str(json.loads(received).get("result"))
        raise ConnectionError

    def answer(self) -> str:
        """Empty if it does not run. The channel is kept, so that deleting its file hides nothing."""
        with suppress(OSError):
            return self._receive()
        with suppress(OSError):
            self._reconnect()
            return self._receive()
        return ""


def _sessions(namespace: Namespace) -> set[tuple[bytes, bytes]]:
    """The local and remote end of each OpenFlow connection."""
    with namespace.entered():
        descriptor = os.open("/proc/thread-self/net/tcp", os.O_RDONLY)
    with os.fdopen(descriptor, "rb") as table:
        rows = [line.split() for line in table]
    return {(r[1], r[2]) for r in rows if r[3] == _ESTABLISHED and _OPENFLOW_PORT in r[1] + r[2]}


class Switches:
    def __init__(
        self, network: Network, namespaces: Mapping[str, Namespace], jails: Mapping[str, Jail]
    ) -> None:
        self._switches = {node.name: _Switch(jails[node.name]) for node in network.nodes if OVS in node.units}
        self._planned = [each for each in network.adjacencies if each.protocol == "OpenFlow"]
        self._controllers = {each.b.node: namespaces[each.b.node] for each in self._planned}
        self._namespaces = namespaces
        self._management = {each.a for each in self._planned}
        self._connected: set[Adjacency] = set()
        self._ports: dict[str, set[str]] = {}

    def _ask_all(self, method: str, *parameters: str) -> dict[str, str]:
        for switch in self._switches.values():
            switch.ask(method, *parameters)
        return {name: switch.answer() for name, switch in self._switches.items()}

    def _read_sessions(self) -> set[Adjacency]:
        """At rest, a connection that both ends hold has got through its handshake."""
        held = {name: {(b, a) for a, b in _sessions(space)} for name, space in self._controllers.items()}
        return {
            each for each in self._planned if held[each.b.node] & _sessions(self._namespaces[each.a.node])
        }

    def settle(self, rest: Callable[[], None]) -> None:
        """`rest` returns when no daemon has work and no packet is on its way."""

        def leap(times: int) -> None:
            for _ in range(times):
                self._ask_all("time/warp", str(_LEAP_MS))
                self._ask_all("version")  # it naps after a leap, which would look like rest
                rest()

        rest()
        leap(_LEAPS_TO_NOTICE)
        before, self._connected = self._connected, self._read_sessions()
        if self._connected != before or len(before) < len(self._planned):
            leap(_LEAPS_TO_RECOVER)
            self._connected = self._read_sessions()
        listed = self._ask_all("dpif/show")
        self._ports = {
            name: {line.split()[0] for line in text.splitlines() if line.endswith("(system)")}
            for name, text in listed.items()
        }

    def cool(self) -> None:
        self._ask_all("fdb/flush")
        self._ask_all("revalidator/purge")

    def is_up(self, link: Link) -> bool:
        if isinstance(link, Adjacency):
            return link.protocol != "OpenFlow" or link in self._connected
        ends = (end for end in (link.a, link.b) if end.node in self._ports and end not in self._management)
        return all(end.interface in self._ports[end.node] for end in ends)
