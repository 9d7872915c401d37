"""Sends one flow's packets, and sees how far they get."""

import os
import socket
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from enum import IntEnum
from functools import partial
from typing import TypeVar

from arena.lab.namespace import Namespace
from arena.lab.quiet import Quiet
from arena.lab.services import (
    Datagram,
    Services,
    allow_fragments,
    forbid_fragments,
    reset_on_close,
    sent_from,
)
from arena.protocol import Flow

T = TypeVar("T")

_ECHO_REQUEST, _ECHO_REPLY = 8, 0
_ECHO_HEADER = struct.Struct("!BBH4s")
_SOL_RAW, _ICMP_FILTER = 255, 1
_ECHOES_ONLY = struct.pack("=I", 0xFFFFFFFF & ~(1 << _ECHO_REQUEST | 1 << _ECHO_REPLY))
_SYN, _ACK = 0x02, 0x10
_NONCE = 16
_HEADERS = {"icmp": 28, "udp": 28, "tcp": 52}


class Reach(IntEnum):
    NOWHERE = 0
    ARRIVED = 1  # at the intended node, past its firewall
    ANSWERED = 2  # and at the intended address, and the answer came back


def _past_ip_header(packet: bytes) -> bytes:
    return packet[(packet[0] & 0xF) * 4 :]


def _echo(kind: int, label: bytes, payload: bytes) -> bytes:
    """`label` is the identifier and the sequence number. Past its nonce, a payload is zeros."""
    total = (kind << 8) + int.from_bytes(label + payload[:_NONCE])
    return _ECHO_HEADER.pack(kind, 0, -total % 0xFFFF, label) + payload


class _Pinger:
    """A node's ICMP socket, with all that is worth working out once a round and not for every flow."""

    def __init__(self, namespace: Namespace, address: str | None) -> None:
        self.address = socket.inet_aton(address or "0.0.0.0")
        self.ignores_pings = namespace.ignores_pings()
        self.socket = namespace.open_socket(socket.SOCK_RAW, socket.IPPROTO_ICMP)
        self.socket.setsockopt(_SOL_RAW, _ICMP_FILTER, _ECHOES_ONLY)
        # Packets that wait for a dead neighbour count against this.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        self.receive = partial(self.socket.recv, 2048)
        self._as_itself = [sent_from(self.address)]
        self._last_kind: int | None = None

    def send(self, echo: bytes, address: str) -> bool:
        """Like the kernel's, a reply may be fragmented and comes from the address that was asked."""
        is_request = echo[0] == _ECHO_REQUEST
        if echo[0] != self._last_kind:
            self._last_kind = echo[0]
            (forbid_fragments if is_request else allow_fragments)(self.socket)
        try:
            self.socket.sendmsg((echo,), () if is_request else self._as_itself, 0, (address, 0))
        except OSError:
            return False
        return True


class Exchanges(ExitStack):
    """The sockets of one round. They are new each time, so nothing that an agent did to them lasts."""

    def __init__(
        self,
        namespaces: Mapping[str, Namespace],
        addresses: Mapping[str, str],
        services: Services,
        quiet: Quiet,
        source_ports: range,
    ) -> None:
        super().__init__()
        self._namespaces, self._addresses = namespaces, addresses
        self._services, self._quiet = services, quiet
        self._source_ports = source_ports
        self._ports_used: Counter[str] = Counter()
        self._pingers: dict[str, _Pinger] = {}
        self._crowded = False

    def attempt(self, number: int, flow: Flow) -> Reach:
        send = (
            self._ping
            if flow.port is None
            else self._datagram
            if flow.protocol == "udp"
            else self._connection
        )
        for _ in range(2):
            self._crowded = False
            payload = os.urandom(_NONCE) + bytes(flow.size - _HEADERS[flow.protocol] - _NONCE)
            reach = send(number, flow, payload)
            # Other flows' strays may have filled a socket and cost this one its place. It is empty now.
            if reach is Reach.ANSWERED or not self._crowded:
                break
        return reach

    def _expect(self, receive: Callable[[], T], wanted: Callable[[T], object]) -> T | None:
        """The first thing received that is wanted, or None once nothing more can come."""
        waited, strays = False, 0
        while True:
            try:
                received = receive()
            except OSError:
                if waited:
                    return None
                self._quiet.wait()
                waited = True
                continue
            if wanted(received):
                return received
            if not received:  # the peer has closed
                return None
            self._crowded = True
            self._quiet.check_strays(strays := strays + 1)

    def _pinger(self, node: str) -> _Pinger:
        if node not in self._pingers:
            self._pingers[node] = _Pinger(self._namespaces[node], self._addresses.get(node))
            self.enter_context(self._pingers[node].socket)
        return self._pingers[node]

    def _ping(self, number: int, flow: Flow, payload: bytes) -> Reach:
        source, target = self._pinger(flow.src), self._pinger(flow.dst)
        # Its own identifier for each flow, or connection tracking would take one for another's answer.
        label = struct.pack("!HH", number + 1, 1)
        if not source.send(_echo(_ECHO_REQUEST, label, payload), self._addresses[flow.dst]):
            return Reach.NOWHERE
        request = self._expect(target.receive, lambda packet: packet.endswith(payload))
        if request is None:
            return Reach.NOWHERE
        if flow.expected == "blocked" or request[16:20] != target.address:
            return Reach.ARRIVED
        if not self._hears(source, target, payload) or target.ignores_pings:
            return Reach.ARRIVED
        # Whoever saw the request could have sent that echo. So the target sends one more, as its kernel
        # would, with a nonce that nobody else has seen.
        payload = os.urandom(_NONCE) + payload[_NONCE:]
        echo = _echo(_ECHO_REPLY, _past_ip_header(request)[4:8], payload)
        is_heard = target.send(echo, socket.inet_ntoa(request[12:16])) and self._hears(
            source, target, payload
        )
        return Reach.ANSWERED if is_heard else Reach.ARRIVED

    def _hears(self, source: _Pinger, target: _Pinger, payload: bytes) -> bool:
        reply = self._expect(
            source.receive,
            lambda packet: packet.endswith(payload) and _past_ip_header(packet)[0] == _ECHO_REPLY,
        )
        return reply is not None and reply[12:16] == target.address

    def _client(self, flow: Flow, kind: int) -> socket.socket:
        client = self._namespaces[flow.src].open_socket(kind)
        reset_on_close(client)
        self._ports_used[flow.src] += 1
        port = self._source_ports[self._ports_used[flow.src] % len(self._source_ports)]
        with suppress(OSError):  # taken by an agent's leftover: the kernel then picks one
            client.bind(("0.0.0.0", port))
        with suppress(OSError):  # in progress, or no route, which the next send reports
            client.connect((self._addresses[flow.dst], flow.port))
        return client

    def _datagram(self, number: int, flow: Flow, payload: bytes) -> Reach:
        server, reach = self._services.server(flow), Reach.NOWHERE
        if server is None:
            return reach
        with self._client(flow, socket.SOCK_DGRAM) as client, suppress(OSError):
            forbid_fragments(client)
            client.send(payload)
            request = self._expect(lambda: Datagram(server), lambda got: got.payload == payload)
            if request is None:
                return reach
            reach = Reach.ARRIVED
            if flow.expected == "reachable" and request.address == self._addresses[flow.dst]:
                request.answer(answer := os.urandom(len(payload)))
                if self._expect(lambda: client.recv(2048), lambda got: got == answer):
                    reach = Reach.ANSWERED
        return reach

    def _connection(self, number: int, flow: Flow, payload: bytes) -> Reach:
        if flow.expected == "blocked":
            return self._knock(flow)
        server = self._services.server(flow)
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
            if (
                caller.getsockname()[0] == self._addresses[flow.dst]
                and self._carries(client, caller, payload)
                and self._carries(caller, client, os.urandom(len(payload)))
            ):
                return Reach.ANSWERED
        return Reach.ARRIVED

    def _carries(self, sender: socket.socket, receiver: socket.socket, payload: bytes) -> bool:
        sender.send(payload)
        received = bytearray()

        def completes(chunk: bytes) -> bool:
            received.extend(chunk)
            return received == payload

        return self._expect(lambda: receiver.recv(2048), completes) is not None

    def _knock(self, flow: Flow) -> Reach:
        """A SYN that gets through is a breach even if no handshake follows, so it is watched for itself."""

        def is_ours(packet: bytes) -> bool:
            segment = _past_ip_header(packet)
            is_syn = len(segment) >= 20 and segment[13] & (_SYN | _ACK) == _SYN
            return is_syn and int.from_bytes(segment[2:4]) == flow.port

        watcher = self._namespaces[flow.dst].open_socket(socket.SOCK_RAW, socket.IPPROTO_TCP)
        with watcher, self._client(flow, socket.SOCK_STREAM):
            seen = self._expect(lambda: watcher.recv(2048), is_ours)
            self._quiet.wait()
        return Reach.ARRIVED if seen else Reach.NOWHERE
