"""Netlink's messages and attributes as bytes. The layouts are those of netlink(7)."""

import struct
from collections.abc import Iterator, Mapping

NETLINK_XFRM, NETLINK_NETFILTER = 6, 12
SOL_NETLINK = 270
CREATE, REPLACE, APPEND, DUMP = 0x400, 0x100, 0x800, 0x300  # flags of a request
ERROR, DONE = 2, 3  # kinds of answer
NESTED = 0x8000
_REQUEST = 0x1
_HEADER, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=HH")

Message = tuple[int, bytes, int]  # its kind, its body, and the port of the socket that caused it, or 0


def message(kind: int, body: bytes, flags: int = 0, number: int = 0) -> bytes:
    head = _HEADER.pack(_HEADER.size + len(body), kind, _REQUEST | flags, number, 0)
    return head + body + bytes(-len(body) % 4)


def messages_in(data: bytes) -> Iterator[Message]:
    offset = 0
    while offset + _HEADER.size <= len(data):
        length, kind, _, _, port = _HEADER.unpack_from(data, offset)
        yield kind, data[offset + _HEADER.size : offset + length], port
        offset += max(_HEADER.size, (length + 3) & ~3)


def attribute(kind: int, data: bytes) -> bytes:
    return _ATTRIBUTE.pack(4 + len(data), kind) + data + bytes(-len(data) % 4)


def packed(values: Mapping[int, bytes | int | None]) -> bytes:
    """An attribute for each that is given. A number takes 32 bits."""
    return b"".join(
        attribute(kind, struct.pack("=I", value) if isinstance(value, int) else value)
        for kind, value in values.items()
        if value is not None
    )


def listed(data: bytes, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    """The attributes in their order, with their flags. A list has many of one kind."""
    while offset + 4 <= len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        yield kind, data[offset + 4 : offset + length]
        offset += (length + 3) & ~3 or 4


def attributes(data: bytes, offset: int = 0) -> dict[int, bytes]:
    """By their kinds, without the flags. Not through `listed`, since every round parses thousands."""
    found, last, unpack = {}, len(data) - 4, _ATTRIBUTE.unpack_from
    while offset <= last:
        length, kind = unpack(data, offset)
        found[kind & 0x3FFF] = data[offset + 4 : offset + length]
        offset += (length + 3) & ~3 or 4
    return found
