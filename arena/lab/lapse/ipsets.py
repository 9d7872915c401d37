"""Entries of an ipset that have a time-out."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cache, partial

from arena.lab.kernel.encoding import NESTED, attribute, attributes, listed, message
from arena.lab.kernel.nftables import text
from arena.lab.lapse.base import Event, Fleeting, Place
from arena.lab.sandbox.rootfs import ENVIRONMENT

_LIST, _ADD, _DELETE = 0x607, 0x609, 0x60A
_NAME, _ENTRY, _ENTRIES = 2, 7, 8
_TIMEOUT, _BYTES, _PACKETS, _PADDING = 6, 24, 25, 30
_BIG_ENDIAN = 0x4000
_HEAD = bytes(4) + attribute(1, b"\6")  # the protocol's version


@cache
def _is_installed() -> bool:
    """If not, asking would only make the host load a module."""
    return shutil.which("ipset", path=ENVIRONMENT["PATH"]) is not None


def _naming(entry: bytes) -> bytes:
    """Without its timer and counters. The kernel wants a flag on an address that it leaves off itself."""
    parts = []
    for kind, value in listed(entry):
        if kind & NESTED:
            value = b"".join(attribute(inner | _BIG_ENDIAN, address) for inner, address in listed(value))
        if kind & 0xFF not in (_TIMEOUT, _BYTES, _PACKETS, _PADDING):
            parts.append(attribute(kind, value))
    return b"".join(parts)


def _entries(place: Place) -> Iterator[tuple[bytes, bytes, bytes | None]]:
    """Each with its set's name before it, and the seconds that it has left after it."""
    for body in place.netfilter.dump(_LIST, _HEAD) if _is_installed() else ():
        about = attributes(body, 4)
        for _, entry in listed(about.get(_ENTRIES, b"")):
            yield about[_NAME], _naming(entry), attributes(entry).get(_TIMEOUT)


def contents(place: Place) -> set[tuple[bytes, bytes, bool]]:
    """The kernel reports no change to them."""
    return {(name, entry, any(left or b"")) for name, entry, left in _entries(place)}


def _tell(place: Place, kind: int, name: bytes, entries: Sequence[bytes]) -> None:
    for entry in entries:
        place.netfilter.tell(
            message(kind, _HEAD + attribute(_NAME, name) + attribute(NESTED | _ENTRY, entry))
        )


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    timed: dict[bytes, dict[bytes, bytes]] = {}
    for name, entry, left in _entries(place):
        if left and any(left):
            timed.setdefault(name, {})[entry] = left
    for name, entries in timed.items():
        held = [entry + attribute(_BIG_ENDIAN | _TIMEOUT, bytes(4)) for entry in entries]
        restored = [entry + attribute(_BIG_ENDIAN | _TIMEOUT, left) for entry, left in entries.items()]
        yield Fleeting(
            (name, frozenset(entries)),
            f"the entries with a time-out in the ipset {text(name)}",
            partial(_tell, place, _DELETE, name, [*entries]),
            hold=partial(_tell, place, _ADD, name, held),
            restore=partial(_tell, place, _ADD, name, restored),
        )
