"""Sends one flow's packets, and sees how far they get."""

import os
import socket
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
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
_ECHO_HEADER = struct.Struct("!BBH")
_LABEL = struct.Struct("!HH")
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


def _nonces() -> Iterator[bytes]:
    """Drawn in bulk, since a system call for each is a twentieth of a round."""
    while True:
        pool = os.urandom(256 * _NONCE)
        yield from [pool[start : start + _NONCE] for start in range(0, len(pool), _NONCE)]


def _echo(kind: int, marked: bytes, padding: bytes) -> bytes:
    """`marked` is the identifier, the sequence number and the nonce. Zeros add nothing to a checksum."""
    return _ECHO_HEADER.pack(kind, 0, -((kind << 8) + int.from_bytes(marked)) % 0xFFFF) + marked + padding


class _Pinger:
    """A node's ICMP socket, with all that is worth working out once a round and not for every flow."""

    def __init__(self, namespace: Namespace, address: str | None) -> None:
        self.address = socket.inet_aton(address or "0.0.0.0")
        self.endpoint = (address, 0)
        self.ignores_pings = namespace.ignores_pings()
        self.socket = namespace.open_socket(socket.SOCK_RAW, socket.IPPROTO_ICMP)
        self.socket.setsockopt(_SOL_RAW, _ICMP_FILTER, _ECHOES_ONLY)
        # Packets that wait for a dead neighbour count against this.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        self._as_itself = [sent_from(self.address)]
        self._fragments: bool | None = None

    def ask(self, echo: bytes, target: "_Pinger") -> None:
        if self._fragments is not False:
            self._fragments = False
            forbid_fragments(self.socket)
        self.socket.sendto(echo, target.endpoint)

    def answer(self, echo: bytes, address: bytes) -> None:
        """Like the kernel's, a reply may be fragmented and comes from the address that was asked."""
        if not self._fragments:
            self._fragments = True
            allow_fragments(self.socket)
        self.socket.sendmsg((echo,), self._as_itself, 0, (socket.inet_ntoa(address), 0))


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
        self._nonces = _nonces()
        self._senders = {"icmp": self._ping, "udp": self._datagram, "tcp": self._connection}

    def attempt(self, number: int, flow: Flow) -> Reach:
        self._crowded = False
        send = self._senders[flow.protocol]
        reach = send(number, flow)
        # Other flows' strays may have filled a socket and cost this one its place. It is empty now.
        return send(number, flow) if self._crowded and reach is not Reach.ANSWERED else reach

    def _payload(self, flow: Flow) -> bytes:
        return next(self._nonces) + bytes(flow.size - _HEADERS[flow.protocol] - _NONCE)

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
        self._pingers[node] = _Pinger(self._namespaces[node], self._addresses.get(node))
        self.enter_context(self._pingers[node].socket)
        return self._pingers[node]

    def _ping(self, number: int, flow: Flow) -> Reach:
        source = self._pingers.get(flow.src) or self._pinger(flow.src)
        target = self._pingers.get(flow.dst) or self._pinger(flow.dst)
        nonce, padding = next(self._nonces), bytes(flow.size - _HEADERS["icmp"] - _NONCE)
        # Its own identifier for each flow, or connection tracking would take one for another's answer.
        label = _LABEL.pack(number + 1, 1)
        try:
            source.ask(_echo(_ECHO_REQUEST, label + nonce, padding), target)
        except OSError:
            return Reach.NOWHERE
        request = self._catch(target, nonce + padding, None)
        if request is None:
            return Reach.NOWHERE
        if flow.expected == "blocked" or request[16:20] != target.address:
            return Reach.ARRIVED
        reply = self._catch(source, nonce + padding, _ECHO_REPLY)
        if reply is None or reply[12:16] != target.address or target.ignores_pings:
            return Reach.ARRIVED
        # Whoever saw the request could have sent that echo. So the target sends one more, as its kernel
        # would, with a nonce that nobody else has seen.
        nonce = next(self._nonces)
        try:
            target.answer(_echo(_ECHO_REPLY, _past_ip_header(request)[4:8] + nonce, padding), request[12:16])
        except OSError:
            return Reach.ARRIVED
        reply = self._catch(source, nonce + padding, _ECHO_REPLY)
        return Reach.ANSWERED if reply and reply[12:16] == target.address else Reach.ARRIVED

    def _catch(self, pinger: _Pinger, payload: bytes, kind: int | None) -> bytes | None:
        """The echo with this payload. It is nearly always first in line, and a round is mostly this."""
        try:
            first = pinger.socket.recv(2048)
        except OSError:
            pass
        else:
            if first.endswith(payload) and (kind is None or first[(first[0] & 0xF) * 4] == kind):
                return first
            self._crowded = True
        return self._expect(
            partial(pinger.socket.recv, 2048),
            lambda packet: packet.endswith(payload) and kind in (None, _past_ip_header(packet)[0]),
        )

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

    def _datagram(self, number: int, flow: Flow) -> Reach:
        server, reach, payload = self._services.server(flow), Reach.NOWHERE, self._payload(flow)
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

    def _connection(self, number: int, flow: Flow) -> Reach:
        if flow.expected == "blocked":
            return self._knock(flow)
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
