"""Token buckets so deep that a probe would never reach the rate behind them."""

import struct
from collections.abc import Iterator, Sequence
from functools import partial

from arena.lab.kernel.encoding import NESTED, attribute, attributes, message
from arena.lab.lapse.base import Event, Fleeting, Place

_CHANGE, _GET = 36, 38
_KIND, _OPTIONS, _PARAMETERS, _BURST = 1, 2, 1, 6
_RATE_AND_DEPTH = struct.Struct("=8xI16xI")  # in bytes a second, and in ticks
_TICK_SECONDS = 64e-9
_TWO_FRAMES = 3200


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    for body in place.routing.dump(_GET, bytes(20)):
        about = attributes(body, 20)
        if about.get(_KIND) != b"tbf\0":
            continue
        parameters = attributes(about[_OPTIONS])[_PARAMETERS]
        rate, ticks = _RATE_AND_DEPTH.unpack_from(parameters)
        if rate * ticks * _TICK_SECONDS > max(rate, 2 * _TWO_FRAMES):
            burst = struct.pack("=I", max(_TWO_FRAMES, rate // 100))
            options = attribute(
                NESTED | _OPTIONS, attribute(_PARAMETERS, parameters) + attribute(_BURST, burst)
            )
            yield Fleeting(
                (body[4:8], parameters),
                f"the burst of the tbf queue {struct.unpack_from('=I', body, 8)[0] >> 16:x}:",
                partial(
                    place.routing.tell, message(_CHANGE, body[:20] + attribute(_KIND, b"tbf\0") + options)
                ),
            )
