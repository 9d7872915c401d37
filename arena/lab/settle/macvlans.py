"""Keeps a macvlan's broadcasts on the CPU that sent them.

The kernel leaves them to a worker, out of the probe's sight. So an ARP request for a virtual gateway would
seem lost while it was only late.
"""

import struct
from contextlib import suppress

from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import Request, attributes
from arena.lab.kernel.requests import packed

_NEWLINK, _LINKINFO, _KIND, _DATA, _BROADCAST_CUTOFF = 16, 18, 1, 2, 9
_MACVLAN, _NEVER_QUEUE = b"macvlan\0", struct.pack("=i", -1)


def deliver_at_once(space: Namespace) -> None:
    for body in space.netlink.links():
        if _MACVLAN not in body:
            continue
        info = attributes(attributes(body, 16).get(_LINKINFO, b""))
        if info.get(_KIND) == _MACVLAN and attributes(info[_DATA]).get(_BROADCAST_CUTOFF) != _NEVER_QUEUE:
            wanted = packed({_KIND: _MACVLAN, _DATA: packed({_BROADCAST_CUTOFF: _NEVER_QUEUE})})
            with suppress(ValueError):  # it is gone
                change = bytes(4) + body[4:8] + bytes(8) + packed({_LINKINFO: wanted})
                space.netlink.apply([Request("a macvlan", _NEWLINK, 0, change)])
