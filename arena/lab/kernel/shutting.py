"""Shuts a cable for a while, and puts back all that Linux forgets when an interface goes down."""

import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from arena.lab.kernel.encoding import attributes, packed
from arena.lab.kernel.netlink import Netlink, Request
from arena.lab.kernel.requests import switching, undoing

_NEWADDR, _NEWROUTE, _NEWNEIGH, _NEWNEXTHOP, _GET = 20, 24, 28, 104, 2
_APPEND = 0x400 | 0x800
_ONLINK, _PERMANENT, _CLONED, _LOCAL_TABLE, _SCOPE_LINK = 0x4, 0x80, 0x200, 255, 253
_OF_DAEMONS = {11, *range(186, 199)}  # they put their own routes back
_ZEBRAS_METRIC = struct.pack("=I", 20)  # a route with another is not theirs, whatever it says
_NHA_GROUP, _RTA_NH_ID, _CACHEINFO, _RTA_PRIORITY, _OF_THE_KERNEL = 2, 30, 12, 6, 2
_OF_THE_NEXT_HOP = (4, 5, 9, 18)  # which a route that names one is listed with, and may not be made with


def _next_hops(netlink: Netlink) -> Iterator[bytes]:
    found = [(body, attributes(body, 8)) for body in netlink.dump(_NEWNEXTHOP + _GET, bytes(8))]
    for body, about in sorted(found, key=lambda each: _NHA_GROUP in each[1]):
        family, protocol, flags = struct.unpack_from("=BxBxI", body)
        if protocol not in _OF_DAEMONS:
            given = {kind: value for kind, value in about.items() if kind <= 6}
            yield struct.pack("=BxBxI", family, protocol, flags & _ONLINK) + packed(given)


def _routes(netlink: Netlink, family: int) -> Iterator[bytes]:
    for body in netlink.dump(_NEWROUTE + _GET, bytes([family]) + bytes(11)):
        table, protocol, flags = struct.unpack_from("=4xBB2xI", body)
        about = attributes(body, 12)
        is_automatic = protocol == _OF_THE_KERNEL and (table == _LOCAL_TABLE or family == socket.AF_INET6)
        is_learned = protocol in _OF_DAEMONS and about.get(_RTA_PRIORITY) == _ZEBRAS_METRIC
        if not (is_automatic or is_learned or flags & _CLONED):
            dropped = (_CACHEINFO, *(_OF_THE_NEXT_HOP if _RTA_NH_ID in about else ()))
            given = {kind: value for kind, value in about.items() if kind not in dropped}
            yield body[:8] + struct.pack("=I", flags & _ONLINK) + packed(given)


def _addresses6(netlink: Netlink) -> Iterator[bytes]:
    for body in netlink.dump(_NEWADDR + _GET, bytes([socket.AF_INET6]) + bytes(7)):
        if body[0] == socket.AF_INET6 and body[3] != _SCOPE_LINK:
            yield body[:2] + b"\2" + body[3:8] + packed({1: attributes(body, 8)[1]})  # without DAD


def _pins(netlink: Netlink) -> Iterator[bytes]:
    for head, address, mac in netlink.pinned_neighbours(with_ipv6=True):
        if head and head[0] != socket.AF_BRIDGE and struct.unpack_from("=H", head, 8)[0] & _PERMANENT:
            yield head + packed({1: address, 2: mac})


def _settings(netlink: Netlink) -> list[Request]:
    """In an order in which they can be made."""
    routes = [route for family in (socket.AF_INET, socket.AF_INET6) for route in _routes(netlink, family)]
    routes.sort(key=lambda body: -body[6])  # by scope, since a gateway needs a route to it
    parts = {
        _NEWADDR: _addresses6(netlink),
        _NEWNEXTHOP: _next_hops(netlink),
        _NEWROUTE: routes,
        _NEWNEIGH: _pins(netlink),
    }
    return [Request("", kind, _APPEND, body) for kind, bodies in parts.items() for body in bodies]


def _put_back(netlink: Netlink, before: Sequence[Request]) -> None:
    now = _settings(netlink)
    had, has = set(before), set(now)
    # A connected route that had been deleted comes back with the link.
    unwanted = [undoing(each) for each in now if each not in had and each.kind == _NEWROUTE]
    for request in (*unwanted, *(each for each in before if each not in has)):
        with suppress(ValueError):  # as one whose flags alone differ, and which is there still
            netlink.apply([request])


@contextmanager
def shut(near: Netlink, index: int, far: Netlink, settle: Callable[[], None]) -> Iterator[None]:
    """`index` is the interface's at the near end. `settle` returns once the kernel has acted on a carrier."""
    if not (link := near.link(index)) or not link[0]:
        yield
        return
    # Of what loses its carrier, the kernel forgets only next-hop objects.
    before = [(end, _settings(end)) for end in (near, far) if end is near or any(_next_hops(end))]
    near.apply([switching(index, False)])
    try:
        settle()
        yield
    finally:
        near.apply([switching(index, True)])
        settle()
        for end, settings in before:
            _put_back(end, settings)
