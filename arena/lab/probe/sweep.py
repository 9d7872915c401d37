"""Tries a flow from many source ports, so that it takes each of several equal paths.

Which port takes which path differs from boot to boot. So no result may tell which try failed, or how.
"""

import resource
import socket
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.requests import learning
from arena.lab.probe.listener import Listener
from arena.lab.probe.nonces import UNPADDED, nonces
from arena.lab.probe.responders import (
    Datagram,
    Services,
    forbid_fragments,
    is_syn,
    reset_on_close,
    servers_of,
)
from arena.lab.settle.in_flight import Quiet
from arena.protocol import Flow
from arena.topologies.model.network import Network
from arena.topologies.model.paths import covers
from arena.topologies.model.trials import Reach

AT_ONCE = 70  # packets that are sent before they are waited for: a neighbour's queue holds 90 of any size
_LAST_PORT, _MOST_CLIENTS = 65_535, 8000


class Call(NamedTuple):
    flow: Flow
    address: str  # that is called
    lands: str  # where it must arrive
    ports: Sequence[int]  # from which it is sent


Try = tuple[Reach, bytes, bytes]  # with the payloads of the datagram and of its answer


def ports_for(network: Network, flow: Flow, first: int) -> range:
    """Each anycast server has paths of its own, so each of those takes a smaller share."""
    servers = len(servers_of(network, flow))
    count = network.ports_tried * (servers + 1 if servers > 1 and network.ports_tried > 1 else 1)
    return range(first, first + count) if first + count <= _LAST_PORT else range(first, first - count, -1)


def _first_of(servers: Sequence[socket.socket]) -> Datagram:
    for server in servers:
        try:
            return Datagram(server)
        except OSError:
            continue
    raise BlockingIOError


def _bound(kind: int, port: int) -> socket.socket:
    """In the namespace that has been entered."""
    client = socket.socket(socket.AF_INET, kind | socket.SOCK_NONBLOCK)
    (forbid_fragments if kind == socket.SOCK_DGRAM else reset_on_close)(client)
    with suppress(OSError):  # taken by a service, or by an agent's leftover: the kernel then picks one
        client.bind(("", port))
    return client


class Sweep:
    def __init__(
        self, network: Network, namespaces: Mapping[str, Namespace], services: Services, quiet: Quiet
    ) -> None:
        self._network, self._namespaces, self._services, self._quiet = network, namespaces, services, quiet
        self._listener, self._nonces = Listener(quiet), nonces()
        self._expect = self._listener.expect
        self._clients: dict[str, dict[int, socket.socket]] = defaultdict(dict)  # by machine and port
        self._most_clients = min(_MOST_CLIENTS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)
        self._seen_as: set[str] = set()

    def close(self) -> None:
        while self._clients:
            for client in self._clients.popitem()[1].values():
                client.close()

    def attempt(self, call: Call) -> tuple[Reach, str | None]:
        """ANSWERED if every try is, and ARRIVED if any does. With the address from which they seemed to come,
        which is the source's own only if that is so for all.
        """
        flow, self._seen_as = call.flow, set()
        tries = (each[0] for each in self.datagrams(call)) if flow.protocol == "udp" else self._talks(call)
        if flow.expected == "reachable" and all(reach is Reach.ANSWERED for reach in tries):
            others = self._seen_as - {self._network[flow.src].ip}
            return Reach.ANSWERED, min(others or self._seen_as)
        seen_as = self._any_arrives(call)
        return Reach.ARRIVED if seen_as else Reach.NOWHERE, seen_as

    def _senders(self, call: Call) -> list[socket.socket]:
        """Unconnected, so they serve all of a source's flows, and no ICMP error is held against the next."""
        if sum(map(len, self._clients.values())) > self._most_clients:
            self.close()
        own = self._clients[call.flow.src]
        if missing := [port for port in call.ports if port not in own]:
            with self._namespaces[call.flow.src].entered():
                own.update((port, _bound(socket.SOCK_DGRAM, port)) for port in missing)
        return [own[port] for port in call.ports]

    def _servers(self, flow: Flow) -> list[socket.socket]:
        found = (self._services.server(flow, name) for name in servers_of(self._network, flow))
        return [server for server in found if server]

    def _share_a_lan(self, call: Call) -> bool:
        own = self._network[call.flow.src].interfaces[0].address
        return bool(own and self._network.ports_tried > 1 and covers(own, call.address))

    def _start_cold(self, call: Call) -> None:
        """On a stretched LAN, what an earlier flow has taught the two ends may have come by chance."""
        for name in (call.flow.src, call.flow.dst) if self._share_a_lan(call) else ():
            self._namespaces[name].forget_neighbours()

    def datagrams(self, call: Call) -> Iterator[Try]:
        """One after another, so that each is over before the next begins."""
        flow, expect, fresh = call.flow, self._expect, self._nonces
        servers, padding = self._servers(flow), bytes(flow.size - UNPADDED["udp"])
        receive = partial(Datagram, servers[0]) if len(servers) == 1 else partial(_first_of, servers)
        target = call.address, flow.port
        self._start_cold(call)

        def is_wanted(got: Datagram) -> bool:
            return got.payload == request

        for client in self._senders(call):
            reach, request, answer = Reach.NOWHERE, next(fresh) + padding, next(fresh) + padding
            try:
                client.sendto(request, target)
                if got := expect(receive, is_wanted):
                    reach = Reach.ARRIVED
                    self._seen_as.add(got.sender[0])
                    if got.address == call.lands:
                        got.answer(answer)
                        if expect(partial(client.recvfrom, 2048), (answer, target).__eq__):
                            reach = Reach.ANSWERED
            except OSError:
                pass
            yield reach, request, answer

    def _talks(self, call: Call) -> Iterator[Reach]:
        servers = self._servers(call.flow)

        def accept() -> socket.socket:
            for server in servers:
                with suppress(OSError):
                    return server.accept()[0]
            raise BlockingIOError

        with suppress(OSError):
            while True:  # an earlier flow's connection, blocked or led astray, would be taken for this one's
                accept().close()
        self._start_cold(call)
        for port in call.ports:
            reach = Reach.NOWHERE
            with self._calling(call, port) as client, suppress(OSError):
                if caller := self._expect(accept, bool):
                    with caller:
                        reach = self._converse(call, client, caller)
            yield reach

    def _calling(self, call: Call, port: int) -> socket.socket:
        with self._namespaces[call.flow.src].entered():
            client = _bound(socket.SOCK_STREAM, port)
        client.connect_ex((call.address, call.flow.port))
        return client

    def _converse(self, call: Call, client: socket.socket, caller: socket.socket) -> Reach:
        caller.setblocking(False)
        self._seen_as.add(caller.getpeername()[0])
        padding, carries = bytes(call.flow.size - UNPADDED["tcp"]), self._listener.carries
        works = (
            caller.getsockname()[0] == call.lands
            and carries(client, caller, next(self._nonces) + padding)
            and carries(caller, client, next(self._nonces) + padding)
        )
        return Reach.ANSWERED if works else Reach.ARRIVED

    def _any_arrives(self, call: Call) -> str | None:
        """The address from which one came, if any first packet gets past the destination's firewall."""
        with ExitStack() as stack:
            if self._share_a_lan(call):
                self._introduce(call)
                stack.callback(self._start_cold, call)
            if call.flow.protocol == "udp":
                return self._any_datagram(call)
            spaces = (self._namespaces[name] for name in servers_of(self._network, call.flow))
            opened = (space.open_socket(socket.SOCK_RAW, socket.IPPROTO_TCP) for space in spaces)
            return self._any_syn(call, [stack.enter_context(watcher) for watcher in opened])

    def _introduce(self, call: Call) -> None:
        """ARP has no ports, so on a stretched LAN it takes one path, and that may be a broken one."""
        source, far = self._namespaces[call.flow.src], self._network[call.flow.dst].interfaces[0]
        with (
            source.entered(),
            suppress(OSError, ValueError),
        ):  # its interface is gone, or it has a pinned entry
            index = socket.if_nametoindex(self._network[call.flow.src].interfaces[0].name)
            source.forget_neighbours()
            source.netlink.apply([learning(call.address, far.mac, index)] * (call.address == far.ip))

    def _any_datagram(self, call: Call) -> str | None:
        servers, senders = self._servers(call.flow), self._senders(call)
        payload = next(self._nonces) + bytes(call.flow.size - UNPADDED["udp"])
        for start in range(0, len(senders), AT_ONCE):
            for client in senders[start : start + AT_ONCE]:
                try:  # noqa: SIM105 (this runs for every packet)
                    client.sendto(payload, (call.address, call.flow.port))
                except OSError:
                    pass
            if got := self._expect(partial(_first_of, servers), lambda got: got.payload == payload):
                self._expect(
                    partial(_first_of, servers), lambda got: False
                )  # the rest would crowd the socket
                return str(got.sender[0])
        return None

    def _any_syn(self, call: Call, watchers: Sequence[socket.socket]) -> str | None:
        for start in range(0, len(call.ports), AT_ONCE):
            for port in call.ports[start : start + AT_ONCE]:
                self._calling(call, port).close()
            for watcher in watchers:
                if got := self._expect(partial(watcher.recv, 2048), partial(is_syn, call.flow)):
                    self._quiet.wait()
                    return socket.inet_ntoa(got[12:16])
        return None
