"""Addresses with a lifetime."""

import socket
import struct
from collections.abc import Iterator, Sequence
from functools import partial

from arena.lab.kernel.encoding import CREATE, REPLACE, attribute, attributes, listed, message
from arena.lab.lapse.base import Event, Fleeting, Place

_NEW, _DELETE, _GET = 20, 21, 22
_ADDRESS, _LOCAL, _LIFETIMES = 1, 2, 6
_FOREVER = 0xFFFFFFFF


def _key(body: bytes) -> tuple[int, bytes, int, bytes]:
    """Its family, address, prefix length and device."""
    about = attributes(body, 8)
    return body[0], about.get(_LOCAL) or about.get(_ADDRESS, b""), body[1], body[4:8]


def _seconds_left(body: bytes) -> int:
    lifetimes = attributes(body, 8).get(_LIFETIMES)
    return int(struct.unpack_from("=4xI", lifetimes)[0]) if lifetimes else _FOREVER


def _run_out(events: Sequence[Event]) -> dict[tuple[int, bytes, int, bytes], bytes]:
    """Those that the command added and did not delete, which may have gone by themselves already."""
    found = {}
    for protocol, kind, body in events:
        if protocol == socket.NETLINK_ROUTE and kind == _NEW:
            found[_key(body)] = body
        elif protocol == socket.NETLINK_ROUTE and kind == _DELETE and _seconds_left(body):
            found.pop(_key(body), None)
    return found


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    present = {_key(body): body for body in place.routing.dump(_GET, bytes(8))}
    for key, body in (_run_out(events) | present).items():
        if _seconds_left(body) != _FOREVER and key[0] in (socket.AF_INET, socket.AF_INET6):
            lasting = body[:8] + b"".join(
                attribute(*pair) for pair in listed(body, 8) if pair[0] != _LIFETIMES
            )
            hold, restore = (message(_NEW, each, CREATE | REPLACE) for each in (lasting, body))
            end = partial(place.routing.tell, message(_DELETE, lasting))
            yield Fleeting(
                key,
                f"the address {socket.inet_ntop(key[0], key[1])}/{key[2]}",
                end,
                hold=partial(place.routing.tell, hold),
                restore=partial(place.routing.tell, restore)
                if key in present and _seconds_left(body)
                else end,
            )
