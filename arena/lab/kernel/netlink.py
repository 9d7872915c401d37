"""The few netlink requests that every probe round makes on every node.

Starting `ip` or going through pyroute2 costs more for each of them than the whole round does.
The layouts are those of rtnetlink(7) and the kernel's uapi headers.
"""

import os
import socket
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from arena.lab.kernel.encoding import (
    DONE,
    DUMP,
    ERROR,
    NETLINK_NETFILTER,
    SOL_NETLINK,
    Message,
    attributes,
    message,
    messages_in,
)

_LISTEN_ALL_NSID, _CAP_ACK, _EXT_ACK = 8, 10, 11
_NEWNSID, _NETNSA_NSID, _NETNSA_FD = 88, 1, 3
_GETLINK, _GETADDR, _DELNEIGH, _GETNEIGH, _GETQDISC, _GETNEIGHTBL = 18, 22, 29, 30, 38, 66
_CONNTRACK_DELETE = 0x102
_GROUP_LINK, _GROUP_TC, _GROUP_ADDRESS = 0x1, 0x8, 0x10 | 0x100
_DELROUTE, _GETROUTE, _RTM_F_CLONED = 25, 26, 0x200
_DAD_FAILED, _TENTATIVE = 0x08, 0x40
_IFF_UP, _IFF_RUNNING, _IFF_LOWER_UP = 0x1, 0x40, 0x10000
_IFLA_OPERSTATE, _IFLA_LINKINFO, _IFLA_EXT_MASK, _IFLA_CARRIER_CHANGES = 16, 18, 29, 35
_UNKNOWN, _TESTING_OR_DORMANT = b"\0", (b"\4", b"\5")
# With any mask, here "skip statistics", the kernel makes room for its largest device. Without, the list
# ends at one that has many names.
_ALL_DEVICES = bytes(16) + struct.pack("=HHI", 8, _IFLA_EXT_MASK, 0x8)
_INFO_KIND, _INFO_SLAVE_KIND, _INFO_SLAVE_DATA = 1, 4, 5
_BRPORT_STATE, _BRPORT_FORWARD_DELAY_TIMER = 1, 22
_LISTENING_OR_LEARNING = (b"\1", b"\2")
_LEARNERS = (b"bridge\0", b"vxlan\0")
_NUD_NOARP_OR_PERMANENT = 0x40 | 0x80
_NTF_SELF, _NTF_MASTER, _NTF_PROXY, _NTF_EXT_LEARNED = 0x2, 0x4, 0x8, 0x10
_NDA_DST, _NDA_LLADDR, _RTN_MULTICAST = 1, 2, 5
_TCA_KIND, _TCA_STATS, _NDTA_STATS = 1, 3, 7


class Device(NamedTuple):
    learns: bool  # where MAC addresses are
    is_macvlan: bool
    settled: bool


class _Link(NamedTuple):
    number: int
    kind: bytes | None
    runs: bool
    lags: bool
    awaits_spanning_tree: bool


class Request(NamedTuple):
    about: object  # for an error
    kind: int
    flags: int
    body: bytes


class Queue(NamedTuple):
    device: int
    handle: int
    kind: str
    length: int


@lru_cache(4096)  # most devices are as they were at the last look
def _link(body: bytes) -> _Link:
    index, flags = struct.unpack_from("=iI", body, 4)
    about = attributes(body, 16)
    info = attributes(about.get(_IFLA_LINKINFO, b""))
    # The kernel acts on a change of carrier later, in a worker. RUNNING follows it then.
    lags = bool(flags & _IFF_LOWER_UP) != bool(flags & _IFF_RUNNING)
    # Until that worker's first visit, a new device counts as RUNNING, though it may drop everything.
    lags |= about.get(_IFLA_OPERSTATE) == _UNKNOWN and any(about.get(_IFLA_CARRIER_CHANGES, b""))
    lags &= bool(flags & _IFF_UP) and about.get(_IFLA_OPERSTATE) not in _TESTING_OR_DORMANT
    is_port = info.get(_INFO_SLAVE_KIND) == b"bridge\0"
    port = attributes(info.get(_INFO_SLAVE_DATA, b"")) if is_port else {}
    timer_runs = any(port.get(_BRPORT_FORWARD_DELAY_TIMER, b""))
    awaits = timer_runs and port.get(_BRPORT_STATE) in _LISTENING_OR_LEARNING
    return _Link(index, info.get(_INFO_KIND), bool(flags & _IFF_RUNNING), lags, awaits)


def is_from_evpn(neighbour: bytes) -> bool:
    """Such an entry follows what another machine learns and forgets."""
    return neighbour[0] == socket.AF_BRIDGE and bool(neighbour[10] & _NTF_EXT_LEARNED)


def _is_pinned(neighbour: bytes) -> bool:
    """So is a MAC address from EVPN. FRR would put it back, and frames would be flooded until it had."""
    state = struct.unpack_from("=H", neighbour, 8)[0]
    return bool(state & _NUD_NOARP_OR_PERMANENT) or is_from_evpn(neighbour)


def pending(channel: socket.socket) -> set[int]:
    """Throw away what is waiting, and return its kinds of message."""
    found: set[int] = set()
    while True:
        try:
            found.add(int.from_bytes(channel.recv(6, socket.MSG_DONTWAIT)[4:], sys.byteorder))
        except BlockingIOError:
            return found
        except OSError:  # so much came that some of it was dropped
            found.add(ERROR)


def waiting(channel: socket.socket) -> Iterator[Message]:
    """Each event that the kernel has sent. A command can forge others."""
    while True:
        try:
            data, (sender, _) = channel.recvfrom(2**17, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError:  # so much came that some of it was dropped
            continue
        yield from messages_in(data) if not sender else ()


class DeviceEvents:
    """One socket for all of a lab's namespaces: the kernel walks every such socket on the machine for each
    neighbour that any of them learns.
    """

    def __init__(self, namespaces: Iterable[int]) -> None:
        # It hears only those that have an id in its own namespace.
        ids = (struct.pack("=4xHHIHHi", 8, _NETNSA_FD, each, 8, _NETNSA_NSID, -1) for each in namespaces)
        Netlink().apply([Request("an id for a namespace", _NEWNSID, 0, body) for body in ids])
        self._events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._events.setsockopt(SOL_NETLINK, _LISTEN_ALL_NSID, 1)
        self._events.bind((0, _GROUP_LINK | _GROUP_TC | _GROUP_ADDRESS))
        self._is_new = True

    def have_come(self) -> bool:
        """Whether a device, an address or a queue may have changed since the last call."""
        was_new, self._is_new = self._is_new, False
        return bool(pending(self._events)) or was_new


class Netlink:
    """Talks to the network namespace in which it was made."""

    def __init__(self) -> None:
        self._route = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._filter = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
        for channel in (self._route, self._filter):
            # Connected to the kernel, a socket takes nothing from an agent's process.
            channel.connect((0, 0))

    def dump(self, kind: int, body: bytes) -> list[bytes]:
        """Read to its end, or the rest would be taken for the next answer."""
        self._route.send(message(kind, body, DUMP))
        bodies: list[bytes] = []
        while True:
            for answer, found, _ in messages_in(self._route.recv(2**17)):
                if answer in (DONE, ERROR):
                    return bodies
                bodies.append(found)

    def apply(self, requests: Sequence[Request]) -> None:
        """Raises ValueError for the first that the kernel refuses, and it answers no other."""
        for option in (_CAP_ACK, _EXT_ACK):  # its reason, in place of a copy of the request
            self._route.setsockopt(SOL_NETLINK, option, 1)
        messages = [message(each.kind, each.body, each.flags, number) for number, each in enumerate(requests)]
        for start in range(0, len(messages), 100):
            self._route.send(b"".join(messages[start : start + 100]))
            for _, body, _ in waiting(self._route):
                code, number = struct.unpack_from("=i8xI", body)
                reason = attributes(body, 20).get(1, b"").rstrip(b"\0").decode() or os.strerror(-code)
                raise ValueError(f"{requests[number].about}: {reason}")

    def links(self) -> list[bytes]:
        return self.dump(_GETLINK, _ALL_DEVICES)

    def link(self, index: int) -> tuple[bool, bytes] | None:
        """Whether the device is up, and its MAC address. None if it is gone."""
        self._route.send(message(_GETLINK, struct.pack("=4xi8x", index)))
        kind, body, _ = next(messages_in(self._route.recv(2**17)))
        if kind == ERROR:
            return None
        return bool(struct.unpack_from("=I", body, 8)[0] & _IFF_UP), attributes(body, 16).get(1, bytes(6))

    def devices(self) -> dict[int, Device]:
        found, links = {}, self.links()  # first, since a link that comes up brings a tentative address
        addresses = [struct.unpack_from("=BxBxi", body) for body in self.dump(_GETADDR, bytes(8))]
        addressed = {index for family, _, index in addresses if family == socket.AF_INET}
        tentative = {i for _, state, i in addresses if state & (_TENTATIVE | _DAD_FAILED) == _TENTATIVE}
        for link in map(_link, links):
            # A bridge lags by up to a second, which matters only to traffic of its own.
            waiting = link.lags and (link.kind != b"bridge\0" or link.number in addressed)
            waiting |= link.awaits_spanning_tree or (link.number in tentative and link.runs)
            found[link.number] = Device(link.kind in _LEARNERS, link.kind == b"macvlan\0", not waiting)
        return found

    def queues(self) -> list[Queue]:
        found = []
        for body in self.dump(_GETQDISC, bytes(20)):
            device, handle = struct.unpack_from("=iI", body, 4)
            about = attributes(body, 20)
            (length,) = struct.unpack_from("=I", about.get(_TCA_STATS, bytes(32)), 28)
            found.append(Queue(device, handle, about[_TCA_KIND].rstrip(b"\0").decode(), length))
        return found

    def forget_neighbours(self, family: int) -> None:
        """Delete what was learned: neighbours for AF_INET and AF_INET6, forwarding entries for AF_BRIDGE."""
        deletions = []
        for body in self.dump(_GETNEIGH, bytes([family]) + bytes(11)):
            if not _is_pinned(body):
                flags = body[10] & _NTF_SELF or _NTF_MASTER if family == socket.AF_BRIDGE else 0
                deletions.append(message(_DELNEIGH, body[:10] + bytes([flags]) + body[11:]))
        self._delete(deletions)

    def forget_path_mtus6(self) -> None:
        routes = self.dump(_GETROUTE, bytes([socket.AF_INET6]) + bytes(11))
        learned = (body for body in routes if struct.unpack_from("=I", body, 8)[0] & _RTM_F_CLONED)
        self._delete([message(_DELROUTE, body) for body in learned])

    def _delete(self, deletions: list[bytes]) -> None:
        for start in range(0, len(deletions), 100):
            self._route.send(b"".join(deletions[start : start + 100]))
            pending(self._route)  # an entry that had just expired is answered with an error

    def pinned_neighbours(self, with_ipv6: bool = False) -> list[tuple[bytes | None, ...]]:
        families = (socket.AF_INET, socket.AF_BRIDGE, *[socket.AF_INET6] * with_ipv6)
        bodies = (body for each in families for body in self.dump(_GETNEIGH, bytes([each]) + bytes(11)))
        # Entries for multicast addresses are NOARP too, and come with the traffic.
        pinned = (body for body in bodies if _is_pinned(body) and body[11] != _RTN_MULTICAST)
        return [(body[:12], *map(attributes(body, 12).get, (_NDA_DST, _NDA_LLADDR))) for body in pinned]

    def proxies(self) -> list[bytes]:
        return self.dump(_GETNEIGH, bytes(10) + bytes([_NTF_PROXY, 0]))

    def forget_connections(self) -> None:
        with suppress(OSError):
            self._filter.send(message(_CONNTRACK_DELETE, bytes(4)))
        pending(self._filter)

    def arp_overflows(self) -> int:
        """How often the neighbour tables, which all namespaces share, have been found full."""
        tables = [attributes(body, 4) for body in self.dump(_GETNEIGHTBL, bytes(4))]
        return sum(struct.unpack_from("=Q", t[_NDTA_STATS], 80)[0] for t in tables if _NDTA_STATS in t)
