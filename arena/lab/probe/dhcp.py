"""The first two messages of DHCP (RFC 2131). No lease is taken, so a probe changes nothing."""

import socket
from ipaddress import IPv4Interface

from arena.topologies.model.intent import DHCP_SIZE
from arena.topologies.model.network import Node

CLIENT_PORT, SERVER = 68, ("255.255.255.255", 67)
_COOKIE = bytes([99, 130, 83, 99])
_OPTIONS_AT = 240
_PAD, _MASK, _ROUTER, _TYPE, _WANTED, _END = 0, 1, 3, 53, 55, 255
_DISCOVER, _OFFER = 1, 2


def discover(transaction: bytes, mac: bytes) -> bytes:
    """With the flag that asks for the answer by broadcast."""
    head = bytes([1, 1, 6, 0]) + transaction + bytes([0, 0, 0x80, 0]) + bytes(16) + mac
    options = bytes([_TYPE, 1, _DISCOVER, _WANTED, 2, _MASK, _ROUTER, _END])
    return (head.ljust(_OPTIONS_AT - len(_COOKIE), b"\0") + _COOKIE + options).ljust(DHCP_SIZE - 28, b"\0")


def _options(message: bytes) -> dict[int, bytes]:
    found, offset = {}, _OPTIONS_AT
    while offset + 1 < len(message) and (code := message[offset]) != _END:
        end = offset + (1 if code == _PAD else 2 + message[offset + 1])
        found[code], offset = message[offset + 2 : end], end
    return found


def offers_the_plan(message: bytes, host: Node) -> bool:
    planned, options = IPv4Interface(host.interfaces[0].address), _options(message)
    return (
        options.get(_TYPE) == bytes([_OFFER])
        and message[16:20] == planned.packed
        and options.get(_MASK) == planned.netmask.packed
        and options.get(_ROUTER, b"")[:4] == (socket.inet_aton(host.gateway) if host.gateway else b"")
    )
