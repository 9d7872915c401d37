"""The kernel stamps each address with the time at which it was added."""

import socket
import struct

from arena.lab.kernel.channel import Channel
from arena.lab.kernel.encoding import APPEND, CREATE, attribute, message
from arena.lab.kernel.namespace import Namespace

_NEW_ADDRESS, _DEL_ADDRESS, _GET_ADDRESS, _NEW_ROUTE, _DEL_ROUTE, _GET_ROUTE = 20, 21, 22, 24, 25, 26
_SCOPE_HOST = 254
_ONLINK = 0x4  # the other flags of a route are the kernel's to set
_IPV4 = bytes([socket.AF_INET])
_STAND_IN = socket.inet_aton("192.0.0.8")  # the dummy address of RFC 7600


def _routes(channel: Channel) -> list[bytes]:
    bodies = channel.dump(_GET_ROUTE, _IPV4 + bytes(11))
    return [
        body[:8] + struct.pack("=I", struct.unpack_from("=I", body, 8)[0] & _ONLINK) + body[12:]
        for body in bodies
    ]


def renew(namespace: Namespace) -> None:
    """Adds every IPv4 address but 127.0.0.1 again, and leaves the routes as they are."""
    channel = Channel(namespace, socket.NETLINK_ROUTE)
    addresses = [body for body in channel.dump(_GET_ADDRESS, _IPV4 + bytes(7)) if body[3] != _SCOPE_HOST]
    if not addresses:
        return
    before = _routes(channel)
    # With its last address, a device would lose its routes and its permanent neighbours.
    stand_ins = [
        _IPV4 + b"\x20\0\0" + device + attribute(1, _STAND_IN) + attribute(2, _STAND_IN)
        for device in dict.fromkeys(body[4:8] for body in addresses)
    ]
    channel.tell(
        *(message(_NEW_ADDRESS, body, CREATE) for body in stand_ins),
        *(message(_DEL_ADDRESS, body) for body in reversed(addresses)),
        *(message(_NEW_ADDRESS, body, CREATE) for body in addresses),
        *(message(_DEL_ADDRESS, body) for body in stand_ins),
    )
    if (after := _routes(channel)) != before:  # one that names its source is gone, and a deleted one is back
        channel.tell(
            *(message(_DEL_ROUTE, body) for body in after if body not in before),
            *(message(_NEW_ROUTE, body, CREATE | APPEND) for body in before if body not in after),
        )
