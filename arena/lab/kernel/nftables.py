"""A node's firewall as the kernel holds it, which is the same whether nft or iptables wrote it.

The layouts are those of linux/netfilter/nf_tables.h.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from arena.lab.kernel.channel import Channel
from arena.lab.kernel.encoding import CREATE, NESTED, REPLACE, attribute, attributes, listed, message

NEW_TABLE, _GET_TABLE, DEL_TABLE, NEW_CHAIN, _GET_CHAIN = range(0xA00, 0xA05)
NEW_RULE, _GET_RULE, DEL_RULE, NEW_SET, _GET_SET, DEL_SET = range(0xA06, 0xA0C)
NEW_ELEMENTS, GET_ELEMENTS, DEL_ELEMENTS, NEW_GENERATION = range(0xA0C, 0xA10)
NEW_OBJECT, _GET_OBJECT = 0xA12, 0xA13
_BEGIN, _END = (message(kind, b"\0\0\0\x0a") for kind in (0x10, 0x11))
_FAMILIES = {1: "inet", 2: "ip", 3: "arp", 5: "netdev", 7: "bridge", 10: "ip6"}
_ANONYMOUS = 0x1
_SET_HANDLE, _SET_ID = 16, 10
_DROP = bytes(4)
_ONLY_READ = (
    *("bitwise", "byteorder", "cmp", "connlimit", "counter", "fib", "hash", "last", "limit", "log", "match"),
    *("numgen", "osf", "quota", "range", "rt", "socket", "xfrm"),
)
_SOURCE_REGISTER = {"meta": 3, "ct": 4, "payload": 5, "exthdr": 7}  # with which they write
_NFTRACE, _L4PROTO = 12, 16
_PROTOCOL_FIELDS = {(1, 9, 1), (1, 6, 1)}  # IPv4's and IPv6's, by header, offset and length


def number(data: bytes | None) -> int:
    return int.from_bytes(data or b"")


def text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


class Expression(NamedTuple):
    name: str
    data: bytes

    @staticmethod
    def parse(packed: bytes) -> "Expression":
        found = attributes(packed)
        return Expression(text(found.get(1, b"")), found.get(2, b""))

    @property
    def fields(self) -> dict[int, bytes]:
        return attributes(self.data)

    @property
    def acts(self) -> bool:
        """Whether it can change a packet's fate. Testing, counting and logging cannot."""
        if self.name in _ONLY_READ:
            return False
        fields = self.fields
        if self.name in _SOURCE_REGISTER:
            is_trace = self.name == "meta" and number(fields.get(2)) == _NFTRACE
            return _SOURCE_REGISTER[self.name] in fields and not is_trace
        if self.name in ("immediate", "lookup"):  # register 0 is the verdict
            return fields.get(1 if self.name == "immediate" else 3) == bytes(4)
        return self.name != "target" or text(fields[1]) not in ("LOG", "NFLOG", "TRACE")

    def packed(self) -> bytes:
        return attribute(
            NESTED | 1, attribute(1, f"{self.name}\0".encode()) + attribute(NESTED | 2, self.data)
        )


class Table(NamedTuple):
    family: int
    name: bytes

    @staticmethod
    def of(body: bytes) -> "Table":
        """Of a rule, a set, elements or an object."""
        return Table(body[0], attributes(body, 4)[1])

    def head(self) -> bytes:
        return bytes([self.family, 0, 0, 0]) + attribute(1, self.name)

    def __str__(self) -> str:
        return f"{_FAMILIES.get(self.family)} {text(self.name)}"


class Rule(NamedTuple):
    table: Table
    chain: bytes
    handle: bytes
    expressions: tuple[Expression, ...]
    comment: bytes | None

    @staticmethod
    def parse(body: bytes) -> "Rule":
        found = attributes(body, 4)
        expressions = tuple(Expression.parse(packed) for _, packed in listed(found.get(4, b"")))
        return Rule(Table(body[0], found[1]), found[2], found[3], expressions, found.get(7))

    @property
    def meaning(self) -> tuple[object, ...]:
        """All but its counts."""
        parts = [
            (each.name, each.data[:12] if each.name == "quota" else each.data)
            for each in self.expressions
            if each.name != "counter"
        ]
        return self.table, self.chain, *parts

    def protocol(self) -> int:
        """The one to which it is confined, or 0. iptables' extensions must be told it again."""
        for load, test in zip(self.expressions, self.expressions[1:], strict=False):
            fields = {kind: number(value) for kind, value in load.fields.items()}
            is_meta = load.name == "meta" and fields.get(2) == _L4PROTO
            is_field = load.name == "payload" and tuple(map(fields.get, (2, 3, 4))) in _PROTOCOL_FIELDS
            if (is_meta or is_field) and test.name == "cmp" and not number(test.fields[2]):
                return attributes(test.fields[3])[1][0]
        return 0


def elements_in(body: bytes) -> Iterator[bytes]:
    return (packed for _, packed in listed(attributes(body, 4).get(3, b"")))


def elements_message(
    kind: int, table: Table, name: bytes, elements: Sequence[bytes], more: bytes = b""
) -> bytes:
    """Several, since one attribute holds 64 KiB."""
    lists = (
        b"".join(attribute(NESTED | 1, each) for each in elements[start : start + 100])
        for start in range(0, len(elements), 100)
    )
    head = table.head() + attribute(2, name) + more
    flags = CREATE if kind == NEW_ELEMENTS else 0
    return b"".join(message(kind, head + attribute(NESTED | 3, each), flags) for each in lists)


class Firewall:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def listing(self) -> tuple[list[bytes], ...]:
        """Its tables, chains and rules, unparsed: most are never looked at."""
        return tuple(self._channel.dump(kind, bytes(4)) for kind in (_GET_TABLE, _GET_CHAIN, _GET_RULE))

    def rules(self) -> list[bytes]:
        return self._channel.dump(_GET_RULE, bytes(4))

    def _by_name(self, kind: int) -> dict[tuple[Table, bytes], bytes]:
        return {(Table.of(body), attributes(body, 4)[2]): body for body in self._channel.dump(kind, bytes(4))}

    def sets(self) -> dict[tuple[Table, bytes], bytes]:
        return self._by_name(_GET_SET)

    def objects(self) -> list[bytes]:
        return self._channel.dump(_GET_OBJECT, bytes(4))

    def elements(self, table: Table, name: bytes) -> list[bytes]:
        bodies = self._channel.dump(GET_ELEMENTS, table.head() + attribute(2, name))
        return [each for body in bodies for each in elements_in(body)]

    def commit(self, *messages: bytes) -> bool:
        return self._channel.tell(_BEGIN, *messages, _END)

    def inline_sets(self, rule: Rule) -> dict[bytes, tuple[bytes, list[bytes]]]:
        """Those written in braces, which go with the rule when it is replaced."""
        names = [each.fields[1] for each in rule.expressions if each.name in ("lookup", "dynset")]
        sets = self.sets() if names else {}
        bodies = {name: sets[rule.table, name] for name in names if (rule.table, name) in sets}
        return {
            name: (body, self.elements(rule.table, name))
            for name, body in bodies.items()
            if number(attributes(body, 4).get(3)) & _ANONYMOUS
        }

    def replace(self, rule: Rule, inline: dict[bytes, tuple[bytes, list[bytes]]]) -> bool:
        """The rule with its handle. `inline` is from `inline_sets`."""
        messages, expressions = [], []
        for position, each in enumerate(rule.expressions, 1):
            if each.name in ("lookup", "dynset") and each.fields[1] in inline:
                (body, elements), name, known_as = inline[each.fields[1]], b"__set%d\0", position.to_bytes(4)
                kept = [attribute(*pair) for pair in listed(body, 4) if 2 < pair[0] & 0xFF < _SET_HANDLE]
                head = rule.table.head() + attribute(2, name) + attribute(_SET_ID, known_as)
                messages.append(message(NEW_SET, head + b"".join(kept), CREATE))
                messages.append(
                    elements_message(NEW_ELEMENTS, rule.table, name, elements, attribute(4, known_as))
                )
                rest = b"".join(attribute(*pair) for pair in listed(each.data) if pair[0] != 1)
                reference = attribute(1, name) + attribute(4 if each.name == "lookup" else 2, known_as)
                each = Expression(each.name, reference + rest)
            expressions.append(each.packed())
        told = attribute(1, struct.pack("!I", rule.protocol())) + attribute(2, bytes(4))
        body = self._naming(rule) + attribute(NESTED | 4, b"".join(expressions)) + attribute(NESTED | 5, told)
        return self.commit(
            *messages,
            message(NEW_RULE, body + attribute(7, rule.comment or b"") * bool(rule.comment), REPLACE),
        )

    def delete(self, rule: Rule) -> bool:
        return self.commit(message(DEL_RULE, self._naming(rule)))

    @staticmethod
    def _naming(rule: Rule) -> bytes:
        return rule.table.head() + attribute(2, rule.chain) + attribute(3, rule.handle)


def what_acts(listing: Sequence[list[bytes]]) -> list[object]:
    """Two listings that differ in this may treat a packet differently. Counters and logs are left out."""
    tables, chains, bodies = listing
    rules = [rule for rule in map(Rule.parse, bodies) if any(each.acts for each in rule.expressions)]
    used, found = {(rule.table, rule.chain) for rule in rules}, list[object]()
    for body in chains:
        about, table = attributes(body, 4), Table.of(body)
        if (table, about[3]) in used or about.get(5) == _DROP:
            found.append((table, about[3], about.get(4), about.get(5)))
    found += [Table.of(body) for body in tables if number(attributes(body, 4).get(2)) & 1]  # dormant
    return found + [rule.meaning for rule in rules]
