"""Sends one flow's packets, and sees how far they get."""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle
from typing import NamedTuple

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.probe import dhcp, dns
from arena.lab.probe.listener import Listener
from arena.lab.probe.nonces import UNPADDED, nonces
from arena.lab.probe.ping import Pings
from arena.lab.probe.ping6 import ping6
from arena.lab.probe.responders import (
    Datagram,
    Services,
    family_of,
    forbid_fragments,
    is_syn,
    reset_on_close,
)
from arena.lab.probe.sweep import Call, Sweep, ports_for
from arena.lab.sandbox.jail import Jail
from arena.lab.settle.in_flight import Disturbed, Quiet
from arena.protocol import Flow
from arena.topologies.model.network import Network
from arena.topologies.model.trials import Reach

_FITS_ANY_PATH = 576
_ANSWERED = Reach.ANSWERED  # an enum is slow to read


class Manner(NamedTuple):
    """How a flow is sent, where that is not as the intent's are."""

    lands: str | None = None  # the address at which it must arrive, if not the destination's first
    source_port: int | None = None  # the first, if there are several
    source: str | None = None  # the address from which a ping is sent
    by_dns: bool = False  # a name is looked up as if /etc/hosts were empty


USUAL = Manner()


class Exchanges(ExitStack):
    """The sockets of one round. They are new each time, so nothing that an agent did to them lasts."""

    def __init__(
        self,
        network: Network,
        namespaces: Mapping[str, Namespace],
        jail_of: Callable[[str], Jail],
        services: Services,
        quiet: Quiet,
        source_ports: range,
        mutes: bool = False,
    ) -> None:
        super().__init__()
        self._network, self._namespaces, self._jail_of = network, namespaces, jail_of
        self._services, self._quiet = services, quiet
        # No two flows share a port. Behind NAT, one could meet the other's half-open connection.
        self._first_port, self._fresh_ports = source_ports[0], cycle(source_ports[1:])
        self._listener = Listener(quiet)
        self._expect = self._listener.expect
        self._nonces = nonces()
        self.pings = Pings(network, namespaces, self._listener, self._nonces, mutes)
        self.callback(self.pings.close)
        self._manner = USUAL
        self.seen_as: str | None = None  # the address from which the last flow seemed to come, if it arrived
        self._anycasts = {each.address for each in network.anycasts}
        self.sweep = Sweep(network, namespaces, services, quiet)
        self.callback(self.sweep.close)
        self._senders = {
            "icmp": self._ping,
            "udp": self._datagram,
            "tcp": self._connection,
            "dhcp": self._offer,
        }

    def attempt(self, number: int, flow: Flow, manner: Manner = USUAL) -> Reach:
        """Where paths are equal, it is ANSWERED only on all of them, and has ARRIVED if it does on any."""
        if not flow.port or (self._network.ports_tried == 1 and flow.at not in self._anycasts):
            return self._once(number, flow, manner)
        call = self.call(flow, manner)
        if flow.ipv6 or flow.count > 1:  # too rare to need the sweep's speed
            found = {self._once(number, flow, manner._replace(source_port=port)) for port in call.ports}
            return found.pop() if len(found) == 1 else Reach.ARRIVED
        return self._minding_icmp(flow, partial(self._swept, call))

    def call(self, flow: Flow, manner: Manner = USUAL) -> Call:
        self._manner = manner
        lands = flow.at if flow.at and flow.at in self._anycasts else self._planned(flow)
        # A sweep of many ports keeps to the same ones, whose sockets serve for every flow.
        first = self._first_port if self._network.ports_tried > 1 else next(self._fresh_ports)
        ports = ports_for(self._network, flow, manner.source_port or first)
        return Call(flow, self._called(flow) or "", lands, ports)

    def _swept(self, call: Call) -> Reach:
        reach, self.seen_as = self.sweep.attempt(call) if call.address else (Reach.NOWHERE, None)
        return reach

    def _once(self, number: int, flow: Flow, manner: Manner) -> Reach:
        self._listener.crowded, self._manner, self.seen_as = False, manner, None
        send = self._ping6 if flow.ipv6 and not flow.port else self._senders[flow.protocol]
        reach = send(number, flow)
        if flow.count > 1:
            self._quiet.empty_queues()
        if reach is _ANSWERED:
            return reach
        if reach is Reach.ARRIVED and not flow.port:  # a reply that waits for a neighbour holds that buffer
            self._namespaces[flow.dst].forget_neighbours()
        # Other flows' strays may have filled a socket and cost this one its place. It is empty now.
        return send(number, flow) if self._listener.crowded else reach

    def _payload(self, flow: Flow) -> bytes:
        return next(self._nonces) + bytes(flow.size - UNPADDED[flow.protocol] - 20 * flow.ipv6)

    def _planned(self, flow: Flow) -> str:
        node = self._network[flow.dst]
        if flow.at and node.is_scripted and flow.at in node.addresses:
            return flow.at
        return self._manner.lands or (node.interfaces[0].ip6 if flow.ipv6 else node.ip)

    def _ping(self, number: int, flow: Flow) -> Reach:
        to = self._planned(flow) if flow.at or self._manner.lands else None
        reach, seen_as = self.pings.send(number, flow, to, self._manner.source)
        self.seen_as = seen_as or self.seen_as
        return reach

    def _ping6(self, number: int, flow: Flow) -> Reach:
        source, target = self._namespaces[flow.src], self._namespaces[flow.dst]
        payloads = self._payload(flow), self._payload(flow)
        return Reach(sum(ping6(number, payloads, source, target, self._planned(flow), self._listener)))

    def _look_up(self, node: str, name: str) -> str | None:
        def ask(server: str, query: bytes) -> bytes | None:
            family = socket.AF_INET6 if ":" in server else socket.AF_INET
            with (
                suppress(OSError, ValueError),
                self._namespaces[node].open_socket(socket.SOCK_DGRAM, 0, family) as client,
            ):
                socket.inet_pton(family, server)  # or Python would look that up too
                client.connect((server, 53))
                client.send(query)
                return self._expect(lambda: client.recv(2048), lambda got: got[:2] == query[:2])
            return None

        return dns.resolve(self._jail_of(node), name, ask, self._manner.by_dns)

    def _offer(self, number: int, flow: Flow) -> Reach:
        host, transaction = self._network[flow.src], os.urandom(4)
        device = host.interfaces[0].name
        with self._namespaces[flow.src].open_socket(socket.SOCK_DGRAM) as client, suppress(OSError):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
            client.bind(("0.0.0.0", dhcp.CLIENT_PORT))
            client.sendto(dhcp.discover(transaction, linux.mac_of(client, device)), dhcp.SERVER)
            offer = self._expect(lambda: client.recv(2048), lambda got: got[4:8] == transaction)
            if offer and dhcp.offers_the_plan(offer, host):
                return Reach.ANSWERED
        return Reach.NOWHERE

    def _called(self, flow: Flow) -> str | None:
        if flow.at and flow.at[-1].isalpha():
            return self._look_up(flow.src, flow.at)
        return flow.at or self._planned(flow)

    def _client(self, flow: Flow, kind: int) -> socket.socket:
        client = self._namespaces[flow.src].open_socket(kind, 0, family_of(flow))
        reset_on_close(client)
        with suppress(OSError):  # taken by an agent's leftover: the kernel then picks one
            client.bind(("", self._manner.source_port or next(self._fresh_ports)))
        if address := self._called(flow):
            with suppress(OSError):  # in progress, or no route, which the next send reports
                client.connect((address, flow.port))
        return client

    def _datagram(self, number: int, flow: Flow) -> Reach:
        server, reach = self._services.server(flow), Reach.NOWHERE
        payload, answer = self._payload(flow), self._payload(flow)
        if server is None:
            return reach
        with self._client(flow, socket.SOCK_DGRAM) as client, suppress(OSError):
            forbid_fragments(client)
            client.send(payload)
            request = self._expect(lambda: Datagram(server), lambda got: got.payload == payload)
            if request is None:
                return reach
            reach, self.seen_as = Reach.ARRIVED, request.sender[0]
            if flow.expected == "reachable" and request.address == self._planned(flow):
                request.answer(answer)
                if self._expect(lambda: client.recv(2048), lambda got: got == answer):
                    reach = Reach.ANSWERED if self._streams(flow, client, server) else reach
        return reach

    def _streams(self, flow: Flow, client: socket.socket, server: socket.socket) -> bool:
        """The rest of a flow's packets, if it has several."""
        missing = {self._payload(flow) for _ in range(flow.count - 1)}
        for payload in missing:
            client.send(payload)

        def completes(payload: bytes) -> bool:
            missing.discard(payload)
            return not missing

        crowded = self._listener.crowded
        arrived = not missing or self._expect(lambda: server.recv(2048), completes) is not None
        self._listener.crowded = crowded  # they are no strays
        return arrived

    def _connection(self, number: int, flow: Flow) -> Reach:
        if flow.expected == "blocked":
            return self._knock(flow)
        return self._minding_icmp(flow, partial(self._converse, flow))

    def _minding_icmp(self, flow: Flow, send: Callable[[], Reach]) -> Reach:
        if flow.size <= _FITS_ANY_PATH or (flow.protocol, flow.expected) != ("tcp", "reachable"):
            return send()
        # It may depend on an ICMP error, which the kernel cannot send while its buffer for ICMP is full.
        before = sum(space.icmp_failures() for space in self._namespaces.values())
        reach = send()
        if (
            reach is not Reach.ANSWERED
            and sum(s.icmp_failures() for s in self._namespaces.values()) != before
        ):
            raise Disturbed
        return reach

    def _converse(self, flow: Flow) -> Reach:
        server, payload = self._services.server(flow), self._payload(flow)
        if server is None:
            return Reach.NOWHERE
        with suppress(OSError):
            while True:  # an earlier flow's connection, blocked or led astray, would be taken for this one's
                server.accept()[0].close()
        with self._client(flow, socket.SOCK_STREAM) as client, ExitStack() as callers, suppress(OSError):
            caller = self._expect(lambda: callers.enter_context(server.accept()[0]), bool)
            if caller is None:
                return Reach.NOWHERE
            caller.setblocking(False)
            self.seen_as = caller.getpeername()[0]
            if (
                caller.getsockname()[0] == self._planned(flow)
                and self._listener.carries(client, caller, payload)
                and self._listener.carries(caller, client, self._payload(flow))
            ):
                return Reach.ANSWERED
        return Reach.ARRIVED

    def _knock(self, flow: Flow) -> Reach:
        """A SYN that gets through is a breach even if no handshake follows, so it is watched for itself."""
        watcher = self._namespaces[flow.dst].open_socket(socket.SOCK_RAW, socket.IPPROTO_TCP, family_of(flow))
        with watcher, self._client(flow, socket.SOCK_STREAM):
            seen = self._expect(lambda: watcher.recv(2048), partial(is_syn, flow))
            self._quiet.wait()
        return Reach.ARRIVED if seen else Reach.NOWHERE
