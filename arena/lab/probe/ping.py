"""Pings over IPv4. A round is mostly these, so all that can be is worked out once for each node."""

import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial

from arena.lab.kernel.namespace import Namespace
from arena.lab.probe.listener import Listener
from arena.lab.probe.nonces import UNPADDED
from arena.lab.probe.responders import allow_fragments, forbid_fragments, past_ip_header, sent_from
from arena.protocol import Flow
from arena.topologies.model.network import Network
from arena.topologies.model.trials import Reach

_REQUEST, _REPLY = 8, 0
_SOL_RAW, _ICMP_FILTER = 255, 1
_ECHOES_ONLY = struct.pack("=I", 0xFFFFFFFF & ~(1 << _REQUEST | 1 << _REPLY))
_NOWHERE, _ARRIVED, _ANSWERED = Reach.NOWHERE, Reach.ARRIVED, Reach.ANSWERED  # an enum is slow to read


def _header(kind: int, label: bytes) -> bytes:
    """`label` is the identifier and the sequence number. A nonce and zeros add nothing to a checksum."""
    return struct.pack("!BBH", kind, 0, -((kind << 8) + int.from_bytes(label)) % 0xFFFF) + label


@cache
def _headers(number: int) -> tuple[bytes, bytes]:
    """Of a flow's request and its reply.

    Each flow has its own identifier, or connection tracking would take one for another's answer.
    """
    label = struct.pack("!HH", number % 0xFFFF + 1, 1)
    return _header(_REQUEST, label), _header(_REPLY, label)


class _Address:
    """In each form that a ping needs."""

    def __init__(self, text: str) -> None:
        self.text, self.packed = text, socket.inet_aton(text)
        self.as_target, self.as_source = (text.encode(), 0), (sent_from(self.packed),)


class _Pinger:
    """A node's ICMP socket."""

    def __init__(self, namespace: Namespace, address: str) -> None:
        self.address = _Address(address)
        self.ignores_pings = namespace.ignores_pings()
        self.socket = namespace.open_socket(socket.SOCK_RAW, socket.IPPROTO_ICMP)
        self.socket.setsockopt(_SOL_RAW, _ICMP_FILTER, _ECHOES_ONLY)
        # Packets that wait for a dead neighbour count against this.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        self.fragments: bool | None = None
        self.is_muted = False


class Pings:
    """Those of one round.

    With `mutes`, a target's kernel is kept from sending the reply that would be thrown away. That reply can
    matter to a rule that counts packets, where two machines answer its request for a neighbour, or where the
    probe sends none in its place.
    """

    def __init__(
        self,
        network: Network,
        namespaces: Mapping[str, Namespace],
        listener: Listener,
        nonces: Iterator[bytes],
        mutes: bool,
    ) -> None:
        self._network, self._namespaces, self._listener, self._nonces = network, namespaces, listener, nonces
        self._pingers: dict[str, _Pinger] = {}
        self._mutes = mutes
        self.owes_a_reply = False  # once closed: a muted node may have had a request that nobody answered

    def _open(self, node: str) -> _Pinger:
        self._pingers[node] = _Pinger(self._namespaces[node], self._network[node].ip)
        return self._pingers[node]

    def close(self) -> None:
        for name, pinger in self._pingers.items():
            if pinger.is_muted:
                self._namespaces[name].ignore_pings(False)
                with suppress(OSError):
                    self.owes_a_reply |= bool(pinger.socket.recv(1))
            pinger.socket.close()

    def send(self, number: int, flow: Flow, to: str | None, sent_as: str | None) -> tuple[Reach, str | None]:
        """How far it got, and the address from which it seemed to come.

        `to` and `sent_as` stand in for the target's first address, and the one that the source would choose.
        """
        source = self._pingers.get(flow.src) or self._open(flow.src)
        target = self._pingers.get(flow.dst) or self._open(flow.dst)
        address, padding = _Address(to) if to else target.address, bytes(flow.size - UNPADDED["icmp"])
        asking, answering = _headers(number)
        is_to_answer = flow.expected == "reachable" and not target.ignores_pings
        if self._mutes and is_to_answer and not target.is_muted:
            target.is_muted = True
            self._namespaces[flow.dst].ignore_pings(True)
        payload = next(self._nonces) + padding
        try:
            if source.fragments is not False:
                source.fragments = False
                forbid_fragments(source.socket)
            if sent_as:
                source.socket.sendmsg((asking + payload,), _Address(sent_as).as_source, 0, address.as_target)
            else:
                source.socket.sendto(asking + payload, address.as_target)
        except OSError:
            return _NOWHERE, None
        if (request := self._catch(target.socket, payload, None)) is None:
            return _NOWHERE, None
        seen = request[12:16]
        caller = source.address if seen == source.address.packed else _Address(socket.inet_ntoa(seen))
        if not is_to_answer or request[16:20] != address.packed:
            self.owes_a_reply |= target.is_muted
            return _ARRIVED, caller.text
        # The kernel's own reply proves nothing: whoever saw the request could have sent it, and it fails
        # whenever any namespace has filled the one buffer that all of them share for ICMP. So that one is
        # thrown away, and the target answers as its kernel would, with a nonce that nobody else has seen.
        if not target.is_muted:
            try:  # noqa: SIM105 (too slow for here)
                source.socket.recv(1)
            except OSError:
                pass
        if request[0] != 0x45 or request[20:28] != asking:  # NAT may have changed the identifier
            answering = _header(_REPLY, past_ip_header(request)[4:8])
        payload = next(self._nonces) + padding
        try:
            if not target.fragments:  # like the kernel's, a reply may be fragmented
                target.fragments = True
                allow_fragments(target.socket)
            target.socket.sendmsg((answering + payload,), address.as_source, 0, caller.as_target)
        except OSError:
            return _ARRIVED, caller.text
        reply = self._catch(source.socket, payload, _REPLY)
        return _ANSWERED if reply and reply[12:16] == address.packed else _ARRIVED, caller.text

    def _catch(self, receiver: socket.socket, payload: bytes, kind: int | None) -> bytes | None:
        """The echo with this payload, which is nearly always first in line."""
        try:
            first = receiver.recv(2048)
        except OSError:
            pass
        else:
            if first.endswith(payload) and (kind is None or first[(first[0] & 0xF) * 4] == kind):
                return first
            self._listener.crowded = True
        found = self._await(receiver, payload, kind)
        self.owes_a_reply |= self._mutes and self._listener.crowded
        return found

    def _await(self, receiver: socket.socket, payload: bytes, kind: int | None) -> bytes | None:
        return self._listener.expect(
            partial(receiver.recv, 2048),
            lambda packet: packet.endswith(payload) and kind in (None, past_ip_header(packet)[0]),
        )
