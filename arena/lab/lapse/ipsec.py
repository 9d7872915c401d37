"""IPsec policies with a hard limit of time, bytes or packets. One can block traffic."""

import struct
from collections.abc import Iterator, Sequence
from functools import partial

from arena.lab.kernel.encoding import attribute, listed, message
from arena.lab.lapse.base import Event, Fleeting, Place

_DELETE, _GET = 0x14, 0x15
_POLICY = struct.Struct("=56s8xQ8xQ8xQ8xQ32x4xIB7x")  # selector, the four hard limits, index and direction
_NO_LIMIT = (0, 2**64 - 1)
_TYPE, _MARK, _INTERFACE = 16, 21, 31  # part of its name


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    for body in place.ipsec.dump(_GET, b""):
        selector, *limits, index, direction = _POLICY.unpack_from(body)
        if any(limit not in _NO_LIMIT for limit in limits):
            more = (
                attribute(*pair)
                for pair in listed(body, _POLICY.size)
                if pair[0] in (_TYPE, _MARK, _INTERFACE)
            )
            deletion = message(_DELETE, struct.pack("=56sIB3x", selector, index, direction) + b"".join(more))
            yield Fleeting(
                (selector, direction), f"the IPsec policy {index}", partial(place.ipsec.tell, deletion)
            )
