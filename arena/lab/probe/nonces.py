"""Marks for the probe's packets, which no agent can guess."""

import os
from collections.abc import Iterator

NONCE = 16  # bytes


def nonces() -> Iterator[bytes]:
    """Each adds nothing to a checksum. A filter on ports that names no protocol reads a ping's checksum as
    its port, and would otherwise drop a ping by chance.
    """
    while True:
        pool = os.urandom(256 * NONCE)  # a system call for each is a twentieth of a round
        numbers = [int.from_bytes(pool[start : start + NONCE]) for start in range(0, len(pool), NONCE)]
        yield from [(number - number % 0xFFFF).to_bytes(NONCE) for number in numbers]
