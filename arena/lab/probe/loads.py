"""Counts the packets that a round sends over each interface, which tells a search where traffic goes."""

import socket
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.taps import EVERY_PROTOCOL
from arena.topologies.model.network import End, Network

_BGP_PORT, _SOLICITATION, _ADVERTISEMENT = 179, 135, 136
_TAP_BYTES = 2**21  # as far as the kernel allows: a tap is read only when the round has ended
# Classic BPF, from the start of the IP header. A jump gives how many lines to skip if equal, and if not.
_KEEP_CHATTER = b"".join(
    struct.pack("=HBBI", *line)
    for line in (
        (0x30, 0, 0, 0),  # the version, where ARP has 0
        (0x54, 0, 0, 0xF0),
        (0x15, 17, 0, 0),
        (0x15, 0, 4, 0x40),
        (0x30, 0, 0, 9),  # IPv4: the protocol, and the header's length
        (0x15, 0, 15, socket.IPPROTO_TCP),
        (0xB1, 0, 0, 0),
        (0x05, 0, 0, 8),
        (0x15, 0, 12, 0x60),
        (0x30, 0, 0, 6),  # IPv6: the protocol
        (0x15, 0, 3, socket.IPPROTO_ICMPV6),
        (0x30, 0, 0, 40),  # a message about a neighbour
        (0x15, 7, 0, _SOLICITATION),
        (0x15, 6, 7, _ADVERTISEMENT),
        (0x15, 0, 6, socket.IPPROTO_TCP),
        (0x01, 0, 0, 40),
        (0x48, 0, 0, 0),  # either port
        (0x15, 2, 0, _BGP_PORT),
        (0x48, 0, 0, 2),
        (0x15, 0, 1, _BGP_PORT),
        (0x06, 0, 0, 1),  # keep a byte
        (0x06, 0, 0, 0),  # keep nothing
    )
)


class Loads:
    """Only a network with a monitoring host is searched, so on others it counts nothing."""

    def __init__(self, network: Network, namespaces: Mapping[str, Namespace]) -> None:
        self._namespaces = namespaces if network.monitor else {}
        self._routers = [name for name in self._namespaces if network[name].kind == "router"]
        self._taps: dict[str, socket.socket] = {}
        self.last: Counter[End] = Counter()

    def leave_out_chatter(self) -> None:
        """Chatter is BGP, and the search for neighbours that goes before it, at the routers.

        Their clock stands during a round, but the kernel resends and acknowledges by its own. That would
        make an idle cable look busy now and then, and so change what a seed gives.
        """
        for name in self._routers:
            tap = self._namespaces[name].open_socket(socket.SOCK_DGRAM, 0, socket.AF_PACKET)
            tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _TAP_BYTES)
            linux.attach_filter(tap, _KEEP_CHATTER)
            linux.bind_to_device(tap, EVERY_PROTOCOL, 0)
            self._taps[name] = tap

    def _packets(self) -> Counter[tuple[str, str]]:
        spaces = self._namespaces.items()
        return Counter(
            {(n, port): count for n, space in spaces for port, count in space.packets_by_port().items()}
        )

    def _chatter_since_last_asked(self) -> Counter[tuple[str, str]]:
        found: Counter[tuple[str, str]] = Counter()
        for name, tap in self._taps.items():
            with suppress(BlockingIOError):
                while True:
                    found[name, tap.recvfrom(1)[1][0]] += 1
        return found

    @contextmanager
    def counting(self) -> Iterator[None]:
        # The taps are heard for longer than the counters, so that no chatter slips in between.
        self._chatter_since_last_asked()
        before = self._packets()
        yield
        passed = self._packets() - before - self._chatter_since_last_asked()
        self.last = Counter(
            {End.model_construct(node=n, interface=port): c for (n, port), c in passed.items()}
        )
