"""The TCP and UDP services of the intent. They also answer an agent's own `nc` and `curl`."""

import select
import socket
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from arena.lab.kernel.namespace import Namespace
from arena.protocol import Flow
from arena.topologies.model.network import Network

IP_PKTINFO = 8
IP_MTU_DISCOVER, IP_PMTUDISC_DONT, IP_PMTUDISC_DO = 10, 0, 2
_RESET_ON_CLOSE = struct.pack("=ii", 1, 0)
_SYN, _ACK = 0x02, 0x10
_GREETING = b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n"

Key = tuple[str, str, int | None, socket.AddressFamily]


def family_of(flow: Flow) -> socket.AddressFamily:
    return socket.AF_INET6 if flow.ipv6 else socket.AF_INET


def servers_of(network: Network, flow: Flow) -> Sequence[str]:
    """The machines at which it may arrive."""
    for each in network.anycasts:
        if each.address == flow.at:
            return each.servers
    return (flow.dst,)


def past_ip_header(packet: bytes) -> bytes:
    return packet[(packet[0] & 0xF) * 4 :]


def is_syn(flow: Flow, packet: bytes) -> bool:
    """Of a packet as a raw socket gives it, whether it opens a connection to the flow's port."""
    segment = packet if flow.ipv6 else past_ip_header(packet)
    return (
        len(segment) >= 20
        and segment[13] & (_SYN | _ACK) == _SYN
        and int.from_bytes(segment[2:4]) == flow.port
    )


def forbid_fragments(endpoint: socket.socket) -> None:
    endpoint.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)


def allow_fragments(endpoint: socket.socket) -> None:
    endpoint.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT)


def reset_on_close(endpoint: socket.socket) -> None:
    """A polite close would go on sending, and fill the caches, long after the socket is gone."""
    endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)


def sent_from(address: bytes) -> tuple[int, int, bytes]:
    """The control message that sets a packet's source address."""
    return socket.IPPROTO_IP, IP_PKTINFO, struct.pack("=i4s4x", 0, address)


class Datagram:
    """One received UDP packet, which can be answered from the address that it was sent to."""

    def __init__(self, server: socket.socket) -> None:
        self._server = server
        self.payload, control, _, self.sender = server.recvmsg(2048, 64)
        self._local = control[0][2][8:12]
        self.address = socket.inet_ntoa(self._local)

    def answer(self, payload: bytes) -> None:
        self._server.sendmsg([payload], [sent_from(self._local)], 0, self.sender)


class Services:
    def __init__(self, namespaces: Mapping[str, Namespace]) -> None:
        self._namespaces = namespaces
        self._wanted: dict[Key, None] = {}
        self._servers: dict[Key, socket.socket] = {}
        self._callers: list[socket.socket] = []
        self._watch = select.epoll()
        self._inner: dict[tuple[object, ...], int] = {}

    def _key(self, flow: Flow, node: str) -> Key:
        return (
            node,
            flow.protocol,
            self._inner.get((flow.at, flow.protocol, flow.port), flow.port),
            family_of(flow),
        )

    def offer(self, flows: Iterable[Flow], plan: Network) -> None:
        """From the next restart."""
        self._inner = {(each.address, each.protocol, each.port): each.inner for each in plan.remapped}
        keys = (self._key(flow, node) for flow in flows if flow.port for node in servers_of(plan, flow))
        self._wanted = dict.fromkeys(keys)

    def fileno(self) -> int:
        """Readable when someone calls."""
        return self._watch.fileno()

    def server(self, flow: Flow, node: str | None = None) -> socket.socket | None:
        return self._servers.get(self._key(flow, node or flow.dst))

    def restart(self) -> None:
        """Listen afresh: an agent may have closed a socket, or left it full."""
        for old in (*self._servers.values(), *self._callers):
            old.close()
        self._servers, self._callers = {}, []
        for node, protocol, port, family in self._wanted:
            server = self._namespaces[node].open_socket(
                socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM, 0, family
            )
            try:
                if protocol == "tcp":
                    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    reset_on_close(server)  # its connections inherit this
                    if family == socket.AF_INET6:
                        server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
                    server.bind(("", port))
                    server.listen()
                else:
                    server.setsockopt(socket.IPPROTO_IP, IP_PKTINFO, 1)
                    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)  # for a stream
                    forbid_fragments(server)
                    server.bind(("0.0.0.0", port))
            except OSError:  # only an agent can have brought this about; the service is then down
                server.close()
                continue
            self._servers[node, protocol, port, family] = server
            self._watch.register(server, select.EPOLLIN)

    def answer(self) -> None:
        ready = dict(self._watch.poll(0))
        for server in self._servers.values():
            events = ready.get(server.fileno(), 0)
            if events & select.EPOLLHUP:
                self._watch.unregister(server)
            elif events:
                with suppress(OSError):
                    self._greet(server)

    def _greet(self, server: socket.socket) -> None:
        if server.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_DGRAM:
            datagram = Datagram(server)
            datagram.answer(datagram.payload)
            return
        # Kept open, because closing with the request unread would reset the connection.
        self._callers.append(caller := server.accept()[0])
        if len(self._callers) > 64:
            self._callers.pop(0).close()
        caller.send(_GREETING, socket.MSG_DONTWAIT)
        caller.shutdown(socket.SHUT_WR)
