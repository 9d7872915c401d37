"""Whether a cable has a carrier. A device is known by its index, since an agent can rename it."""

import struct

from arena.lab.network.emulation import Emulation
from arena.topologies.model.network import End

_LOWER_UP = 0x10000


def has_carrier(emulation: Emulation, end: End) -> bool:
    wanted = emulation.indexes[end.node][end.interface]
    devices = (struct.unpack_from("=iI", body, 4) for body in emulation[end.node].namespace.netlink.links())
    return any(index == wanted and flags & _LOWER_UP for index, flags in devices)
