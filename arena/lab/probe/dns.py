"""Looks a name up as the node's own programs would: by nsswitch.conf, /etc/hosts and resolv.conf.

glibc's resolver cannot be used, since it gives up by the clock. The packets are those of RFC 1035.
"""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from arena.lab.sandbox.jail import Jail

_HEADER, _RECORD = struct.Struct("!2sHHHHH"), struct.Struct("!HHIH")
_RECURSE, _NO_ERROR, _NO_SUCH_NAME = 0x0100, 0, 3
_A, _INTERNET = 1, 1
_MOST_SERVERS = 3

Ask = Callable[[str, bytes], bytes | None]  # from a server and a query to the answer


def _lines(jail: Jail, path: str) -> list[list[str]]:
    return [words for line in jail.read(path).splitlines() if (words := line.partition("#")[0].split())]


def _past_name(packet: bytes, offset: int) -> int:
    while 0 < packet[offset] < 0xC0:
        offset += 1 + packet[offset]
    return offset + (2 if packet[offset] else 1)


def first_address(answer: bytes) -> str | None:
    with suppress(IndexError, OSError, struct.error):
        offset = _past_name(answer, _HEADER.size) + 4
        for _ in range(_HEADER.unpack_from(answer)[3]):
            offset = _past_name(answer, offset) + _RECORD.size
            kind, _, _, length = _RECORD.unpack_from(answer, offset - _RECORD.size)
            if kind == _A:
                return socket.inet_ntoa(answer[offset : offset + length])
            offset += length
    return None


def _from_files(jail: Jail, name: str, ask: Ask) -> str | None:
    for address, *names in _lines(jail, "/etc/hosts"):
        with suppress(OSError, ValueError):
            if name in map(str.lower, names) and socket.inet_pton(socket.AF_INET, address):
                return address
    return None


def _from_dns(jail: Jail, name: str, ask: Ask) -> str | None:
    servers = [
        words[1] for words in _lines(jail, "/etc/resolv.conf") if words[0] == "nameserver" and words[1:]
    ]
    question = b"".join(bytes([len(label)]) + label for label in name.encode().split(b".")) + b"\0"
    for server in servers[:_MOST_SERVERS] or ["127.0.0.1"]:
        query = (
            _HEADER.pack(os.urandom(2), _RECURSE, 1, 0, 0, 0) + question + struct.pack("!HH", _A, _INTERNET)
        )
        answer = ask(server, query)
        if answer and len(answer) >= _HEADER.size and answer[3] & 0xF in (_NO_ERROR, _NO_SUCH_NAME):
            return first_address(answer)
    return None


def resolve(jail: Jail, name: str, ask: Ask, by_dns: bool = False) -> str | None:
    rows = (" ".join(words).partition(":") for words in _lines(jail, "/etc/nsswitch.conf"))
    order = next((row[2].split() for row in rows if row[0].strip() == "hosts"), ["files", "dns"])
    sources = {"dns": _from_dns} | ({} if by_dns else {"files": _from_files})
    return next(filter(None, (sources[word](jail, name, ask) for word in order if word in sources)), None)
