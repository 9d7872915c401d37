"""Routes that expire. Only IPv6 has them."""

import socket
import struct
from collections.abc import Iterator, Sequence
from functools import partial

from arena.lab.kernel.encoding import attributes, message
from arena.lab.lapse.base import Event, Fleeting, Place

_DELETE, _GET = 25, 26
_DESTINATION, _DEVICE, _GATEWAY, _METRIC, _CACHE, _TABLE = 1, 4, 5, 6, 12, 15
_LEARNED = 0x200  # a path's MTU, which every round forgets


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    for body in place.routing.dump(_GET, bytes([socket.AF_INET6]) + bytes(11)):
        about = attributes(body, 12)
        expires = any(about.get(_CACHE, b"")[8:12])
        if body[0] == socket.AF_INET6 and expires and not struct.unpack_from("=I", body, 8)[0] & _LEARNED:
            prefix = f"{socket.inet_ntop(socket.AF_INET6, about.get(_DESTINATION, bytes(16)))}/{body[1]}"
            key = prefix, *map(about.get, (_DEVICE, _GATEWAY, _METRIC, _TABLE))
            yield Fleeting(key, f"the route to {prefix}", partial(place.routing.tell, message(_DELETE, body)))
