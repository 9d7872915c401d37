"""nftables numbers its tables, its rules and its transactions, and so shows what was loaded last, or twice.

Every node's firewall is loaded anew, from the same numbers. It is copied as the kernel holds it, which is the
same for nft and iptables and needs no program to be started.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from arena.lab.kernel.channel import Channel
from arena.lab.kernel.encoding import (
    APPEND,
    CREATE,
    NESTED,
    NETLINK_NETFILTER,
    attribute,
    attributes,
    listed,
    message,
)
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.nftables import (
    DEL_TABLE,
    GET_ELEMENTS,
    NEW_CHAIN,
    NEW_ELEMENTS,
    NEW_OBJECT,
    NEW_RULE,
    NEW_SET,
    NEW_TABLE,
    Firewall,
    Rule,
    Table,
    number,
)

_GET_GENERATION = 0xA10
_TABLE_HANDLE, _RULE_COMPAT, _SET_ID = 4, 5, 10
# For each kind, the attributes that only the kernel may give: handles, positions and counts of uses.
_KERNELS_OWN = {
    NEW_TABLE: (3, 4),
    NEW_CHAIN: (2, 6),
    NEW_OBJECT: (5, 6),
    NEW_SET: (16, 19, 20),
    NEW_RULE: (3, 6),
}
_STEP = 4  # the numbers are rounded up to it, so that they say little of the network as a whole too
_MOST_PADDING = 200  # on older kernels all namespaces share one counter of tables


class _Counts(NamedTuple):
    transactions: int
    tables: int


@cache
def _channel(namespace: Namespace) -> Channel:
    """Kept, since closing it would wait until the kernel has freed the old tables."""
    return Channel(namespace, NETLINK_NETFILTER)


def _copy(kind: int, body: bytes, more: bytes = b"") -> bytes:
    kept = (attribute(key, value) for key, value in listed(body, 4) if key & 0xFF not in _KERNELS_OWN[kind])
    return message(kind, body[:1] + bytes(3) + b"".join(kept) + more, CREATE | APPEND)


def _parts(channel: Channel, tables: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """As dumped and as it is loaded, each after what it refers to. A kind is listed by the next number."""
    yield from ((body, _copy(NEW_TABLE, body)) for body in tables)
    for kind in (NEW_CHAIN, NEW_OBJECT):
        yield from ((body, _copy(kind, body)) for body in channel.dump(kind + 1, bytes(4)))
    for place, body in enumerate(channel.dump(NEW_SET + 1, bytes(4))):
        yield body, _copy(NEW_SET, body, attribute(_SET_ID, place.to_bytes(4)))
        naming = Table.of(body).head() + attribute(2, attributes(body, 4)[2])
        for elements in channel.dump(GET_ELEMENTS, naming):
            yield body, message(NEW_ELEMENTS, elements, CREATE)
    for body in channel.dump(NEW_RULE + 1, bytes(4)):
        is_of_iptables = b"match\0" in body or b"target\0" in body
        protocol = Rule.parse(body).protocol() if is_of_iptables else 0
        told = attribute(1, protocol.to_bytes(4)) + attribute(2, bytes(4))
        yield body, _copy(NEW_RULE, body, attribute(NESTED | _RULE_COMPAT, told))


def _ruleset(channel: Channel, seed: str) -> list[bytes]:
    """Its tables come in an order that has nothing to do with their age."""
    found = defaultdict(list)
    if tables := channel.dump(NEW_TABLE + 1, bytes(4)):
        for body, loading in _parts(channel, tables):
            found[Table.of(body)].append(loading)
    order = sorted(found, key=lambda table: sha256(seed.encode() + table.head()).digest())
    return [loading for table in order for loading in found[table]]


def _spare(place: int) -> Table:
    return Table(1, b"spare %d\0" % place)


def _count(channel: Channel) -> _Counts:
    """It takes one more table to learn how many there have been."""
    Firewall(channel).commit(message(NEW_TABLE, _spare(0).head(), CREATE))
    tables = channel.dump(NEW_TABLE + 1, bytes(4))
    (generation,) = channel.dump(_GET_GENERATION, bytes(4))
    return _Counts(number(attributes(generation, 4)[1]), number(attributes(tables[-1], 4)[_TABLE_HANDLE]))


def _rounded(count: int) -> int:
    return -(-count // _STEP) * _STEP


def level(seeds: Mapping[Namespace, str]) -> None:
    """`seeds` decide the order of each node's tables. Call it before any traffic has been counted."""
    channels = {_channel(namespace): seed for namespace, seed in seeds.items()}
    rulesets = {channel: _ruleset(channel, seed) for channel, seed in channels.items()}
    counts = {channel: _count(channel) for channel in channels}
    # Each transaction that is added to even them out adds a table too.
    transactions = _rounded(max(each.transactions for each in counts.values()))
    tables = _rounded(max(each.tables + transactions - each.transactions for each in counts.values()))
    for channel, own in counts.items():
        firewall, alone = Firewall(channel), min(transactions - own.transactions, _MOST_PADDING)
        spares = [_spare(place) for place in range(min(tables - own.tables, _MOST_PADDING) + 1)]
        adding = [message(NEW_TABLE, table.head(), CREATE) for table in spares[1:]]
        for each in adding[:alone]:
            firewall.commit(each)
        if not firewall.commit(*adding[alone:], message(DEL_TABLE, bytes(4)), *rulesets[channel]):
            # It has something that cannot be copied, such as a flowtable, and stays as it is.
            firewall.commit(*(message(DEL_TABLE, table.head()) for table in spares[: alone + 1]))
