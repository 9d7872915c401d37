"""The first packet of a flow as a frame, which leaves its source past that machine's routes and firewall."""

import socket
import struct

from arena.topologies.model.trials import Trial

_NUMBERS = {"icmp": socket.IPPROTO_ICMP, "tcp": socket.IPPROTO_TCP, "udp": socket.IPPROTO_UDP, "gre": 47}
_SYN, _DONT_FRAGMENT, _HOPS = 0x02, 0x4000, 64
USUAL_SOURCE_PORT, _EXPERIMENTAL = 49_152, 0x88B5


def number_of(trial: Trial) -> int:
    return socket.IPPROTO_ICMPV6 if trial.ipv6 and trial.protocol == "icmp" else _NUMBERS[trial.protocol]


def _with_checksum(data: bytes, at: int, also: bytes = b"") -> bytes:
    total = int.from_bytes(also + data + bytes(len(data) % 2)) % 0xFFFF
    return data[:at] + (0xFFFF - total).to_bytes(2) + data[at + 2 :]


def _segment(trial: Trial, label: int, nonce: bytes, ends: bytes) -> bytes:
    room, ports = (
        trial.size - (40 if trial.ipv6 else 20),
        (trial.source_port or USUAL_SOURCE_PORT, trial.port),
    )
    if trial.protocol == "gre":
        return (struct.pack("!xxH", _EXPERIMENTAL) + nonce).ljust(room, b"\0")
    if trial.protocol == "tcp":  # a SYN may carry data
        head, at = struct.pack("!HHIIBBHHH", *ports, label, 0, 5 << 4, _SYN, 64240, 0, 0), 16
    elif trial.protocol == "udp":
        head, at = struct.pack("!HHHH", *ports, room, 0), 6
    else:
        head, at = struct.pack("!BxxxHH", 128 if trial.ipv6 else 8, label, 1), 2
    pseudo = ends + struct.pack("!HH", number_of(trial), room) if trial.port or trial.ipv6 else b""
    return _with_checksum((head + nonce).ljust(room, b"\0"), at, pseudo)


def frame(trial: Trial, label: int, nonce: bytes, macs: bytes, source: str, target: str) -> bytes:
    """`macs` are the receiver's and the sender's. `label` tells one ping from another."""
    family = socket.AF_INET6 if trial.ipv6 else socket.AF_INET
    ends = socket.inet_pton(family, source) + socket.inet_pton(family, target)
    segment = _segment(trial, label, nonce, ends)
    if trial.ipv6:
        head = struct.pack("!HIHBB", 0x86DD, 6 << 28, len(segment), number_of(trial), _HOPS)
        return macs + head + ends + segment
    head = struct.pack("!BxHHHBBxx", 0x45, trial.size, label, _DONT_FRAGMENT, _HOPS, number_of(trial))
    return macs + b"\x08\x00" + _with_checksum(head + ends, 10) + segment
