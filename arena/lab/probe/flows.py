"""Sends one flow's packets, and sees how far they get."""

import os
import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle
from typing import NamedTuple

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.probe import dhcp, dns
from arena.lab.probe.listener import Listener
from arena.lab.probe.nonces import NONCE, nonces
from arena.lab.probe.ping6 import ping6
from arena.lab.probe.responders import (
    Datagram,
    Services,
    allow_fragments,
    family_of,
    forbid_fragments,
    is_syn,
    past_ip_header,
    reset_on_close,
    sent_from,
)
from arena.lab.probe.sweep import Call, Sweep, ports_for
from arena.lab.sandbox.jail import Jail
from arena.lab.settle.in_flight import Disturbed, Quiet
from arena.protocol import Flow
from arena.topologies.model.network import Network
from arena.topologies.model.trials import Reach

_ECHO_REQUEST, _ECHO_REPLY = 8, 0
_ECHO_HEADER = struct.Struct("!BBH")
_LABEL = struct.Struct("!HH")
_SOL_RAW, _ICMP_FILTER = 255, 1
_ECHOES_ONLY = struct.pack("=I", 0xFFFFFFFF & ~(1 << _ECHO_REQUEST | 1 << _ECHO_REPLY))
_FITS_ANY_PATH = 576
_HEADERS = {"icmp": 28, "udp": 28, "tcp": 52}


class Manner(NamedTuple):
    """How a flow is sent, where that is not as the intent's are."""

    lands: str | None = None  # the address at which it must arrive, if not the destination's first
    source_port: int | None = None  # the first, if there are several
    source: str | None = None  # the address from which a ping is sent
    by_dns: bool = False  # a name is looked up as if /etc/hosts were empty


USUAL = Manner()


def echo(kind: int, label: bytes, payload: bytes) -> bytes:
    """`label` is the identifier and the sequence number. A nonce and zeros add nothing to a checksum."""
    return _ECHO_HEADER.pack(kind, 0, -((kind << 8) + int.from_bytes(label)) % 0xFFFF) + label + payload


class _Pinger:
    """A node's ICMP socket, with all that is worth working out once a round and not for every flow."""

    def __init__(self, namespace: Namespace, address: str) -> None:
        self.address = socket.inet_aton(address)
        self.ignores_pings = namespace.ignores_pings()
        self.socket = namespace.open_socket(socket.SOCK_RAW, socket.IPPROTO_ICMP)
        self.socket.setsockopt(_SOL_RAW, _ICMP_FILTER, _ECHOES_ONLY)
        # Packets that wait for a dead neighbour count against this.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        self._fragments: bool | None = None

    def ask(self, request: bytes, address: bytes, source: str | None) -> None:
        if self._fragments is not False:
            self._fragments = False
            forbid_fragments(self.socket)
        control = [sent_from(socket.inet_aton(source))] if source else []
        self.socket.sendmsg((request,), control, 0, (socket.inet_ntoa(address), 0))

    def discard_one(self) -> None:
        try:  # noqa: SIM105 (this runs for every flow)
            self.socket.recv(1)
        except OSError:
            pass

    def answer(self, reply: bytes, own: bytes, address: bytes) -> None:
        """Like the kernel's, a reply may be fragmented and comes from the address that was asked."""
        if not self._fragments:
            self._fragments = True
            allow_fragments(self.socket)
        self.socket.sendmsg((reply,), [sent_from(own)], 0, (socket.inet_ntoa(address), 0))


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
    ) -> None:
        super().__init__()
        self._network, self._namespaces, self._jail_of = network, namespaces, jail_of
        self._services, self._quiet = services, quiet
        # No two flows share a port. Behind NAT, one could meet the other's half-open connection.
        self._first_port, self._fresh_ports = source_ports[0], cycle(source_ports[1:])
        self._pingers: dict[str, _Pinger] = {}
        self._listener = Listener(quiet)
        self._expect = self._listener.expect
        self._nonces = nonces()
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
        if reach is Reach.ARRIVED and not flow.port:  # a reply that waits for a neighbour holds that buffer
            self._namespaces[flow.dst].forget_neighbours()
        # Other flows' strays may have filled a socket and cost this one its place. It is empty now.
        return send(number, flow) if self._listener.crowded and reach is not Reach.ANSWERED else reach

    def _payload(self, flow: Flow) -> bytes:
        return next(self._nonces) + bytes(flow.size - _HEADERS[flow.protocol] - 20 * flow.ipv6 - NONCE)

    def _planned(self, flow: Flow) -> str:
        node = self._network[flow.dst]
        if flow.at and node.is_scripted and flow.at in node.addresses:
            return flow.at
        return self._manner.lands or (node.interfaces[0].ip6 if flow.ipv6 else node.ip)

    def _pinger(self, node: str) -> _Pinger:
        self._pingers[node] = _Pinger(self._namespaces[node], self._network[node].ip)
        self.enter_context(self._pingers[node].socket)
        return self._pingers[node]

    def _ping(self, number: int, flow: Flow) -> Reach:
        source = self._pingers.get(flow.src) or self._pinger(flow.src)
        target = self._pingers.get(flow.dst) or self._pinger(flow.dst)
        padding = bytes(flow.size - _HEADERS["icmp"] - NONCE)
        payload = next(self._nonces) + padding
        # Its own identifier for each flow, or connection tracking would take one for another's answer.
        label = _LABEL.pack(number % 0xFFFF + 1, 1)
        address = socket.inet_aton(self._planned(flow)) if flow.at or self._manner.lands else target.address
        try:
            source.ask(echo(_ECHO_REQUEST, label, payload), address, self._manner.source)
        except OSError:
            return Reach.NOWHERE
        request = self._catch(target, payload, None)
        if request is None:
            return Reach.NOWHERE
        self.seen_as = socket.inet_ntoa(request[12:16])
        if flow.expected == "blocked" or request[16:20] != address:
            return Reach.ARRIVED
        if target.ignores_pings:
            return Reach.ARRIVED
        # The kernel's own reply proves nothing: whoever saw the request could have sent it, and it fails
        # whenever any namespace has filled the one buffer that all of them share for ICMP. So the target
        # answers as its kernel would, with a nonce that nobody else has seen.
        source.discard_one()
        payload = next(self._nonces) + padding
        try:
            target.answer(echo(_ECHO_REPLY, past_ip_header(request)[4:8], payload), address, request[12:16])
        except OSError:
            return Reach.ARRIVED
        reply = self._catch(source, payload, _ECHO_REPLY)
        return Reach.ANSWERED if reply and reply[12:16] == address else Reach.ARRIVED

    def _catch(self, pinger: _Pinger, payload: bytes, kind: int | None) -> bytes | None:
        """The echo with this payload. It is nearly always first in line, and a round is mostly this."""
        try:
            first = pinger.socket.recv(2048)
        except OSError:
            pass
        else:
            if first.endswith(payload) and (kind is None or first[(first[0] & 0xF) * 4] == kind):
                return first
            self._listener.crowded = True
        return self._expect(
            partial(pinger.socket.recv, 2048),
            lambda packet: packet.endswith(payload) and kind in (None, past_ip_header(packet)[0]),
        )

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
