"""Marks for the probe's packets, which no agent can guess."""

import os
import struct
from collections.abc import Iterator

NONCE = 16  # bytes
UNPADDED = {"icmp": 28 + NONCE, "udp": 28 + NONCE, "tcp": 52 + NONCE}  # the headers over IPv4, and a nonce
_HALVES = struct.Struct(f"{NONCE // 2}s" * 256)
_COMPLEMENTS = bytes(range(255, -1, -1))


def nonces() -> Iterator[bytes]:
    """Each is random bytes and their complement, so it adds nothing to a checksum. A filter on ports that
    names no protocol reads a ping's checksum as its port, and would otherwise drop a ping by chance.
    """
    while True:
        pool = os.urandom(_HALVES.size)  # a system call for each is a twentieth of a round
        yield from map(bytes.__add__, _HALVES.unpack(pool), _HALVES.unpack(pool.translate(_COMPLEMENTS)))
