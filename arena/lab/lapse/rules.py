"""Firewall rules that match by a quota, a rate, the time, a count or chance.

Such a test is taken out, so that the rest of the rule decides, or the rule is cut short there, so that it
never matches. A rule that only counts or logs is left alone.
"""

import re
import struct
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from arena.lab.kernel.encoding import NESTED, attribute, attributes, listed
from arena.lab.kernel.nftables import Expression, Firewall, Rule, Table, number, text
from arena.lab.lapse.base import Event, Fleeting, Place
from arena.lab.limits import LASTING_ICMP_RATE, LASTING_RATE

# Any of the names and keys below. Most rules have none, and are never parsed.
_SUSPECT = re.compile(
    rb"(?:quota|limit|numgen|time|statistic|recent|connbytes|objref|dynset)\x00"
    rb"|\x08\x00\x02\x00{4}[\x0e\x0f\x18\x1e-\x20]"
)
_MATCHES = {"time": "the test of the time", "statistic": "the test by count or chance"}
_MATCHES |= {"recent": "the test of recent packets", "connbytes": "the test of a connection's size"}
# By the expression and its key: what it is, and the bytes and the greatest value of what it loads.
_LOADS = {
    ("meta", 24): (_MATCHES["statistic"], 4, 2**32 - 1),
    ("meta", 30): (_MATCHES["time"], 8, 2**63 - 1),
    ("meta", 31): (_MATCHES["time"], 1, 6),
    ("meta", 32): (_MATCHES["time"], 4, 24 * 3600 - 1),
    **dict.fromkeys((("ct", 14), ("ct", 15)), (_MATCHES["connbytes"], 8, 2**63 - 1)),
}
_OBJECTS = {2: "quota", 4: "limit"}
_ICMP, _FULL_PACKET = (1, 58), 1500
_RECENT_SET_OR_REMOVE = 0x2 | 0x8  # they only keep the list
_HASHLIMIT_ABOVE, _HASHLIMIT_BYTES = 0x10, 0x20
_HAS_TIMEOUTS = 0x10
_COUNTER = Expression("counter", b"")

Stead = tuple[Expression, ...] | None  # what takes a test's place, or None if the rule ends there


class Test(NamedTuple):
    name: str
    now: Stead
    later: Stead
    length: int = 1  # in expressions


def _flip(name: str, now: bool, later: bool, length: int = 1) -> Test:
    return Test(name, () if now else None, () if later else None, length)


def _refuses(rule: Rule) -> bool:
    last = rule.expressions[-1]
    if last.name == "immediate":
        return attributes(attributes(last.fields[2]).get(2, b"")).get(1) == bytes(4)
    return last.name == "reject" or (last.name == "target" and text(last.fields[1]) == "REJECT")


def _rate(rule: Rule, per_second: float, is_over: bool) -> Test:
    """Left in, even a generous limit would trip on the probe's burst, or not, by the machine's speed."""
    lasts = per_second >= (LASTING_ICMP_RATE if rule.protocol() in _ICMP else LASTING_RATE)
    if lasts and (is_over or not _refuses(rule)):  # a flood would get past a limited drop
        return _flip("the rate limit (it counts as never reached)", not is_over, not is_over)
    return _flip("the rate limit", not is_over, is_over)


def _meter(rule: Rule, meter: Expression) -> Test | None:
    fields = {kind: number(value) for kind, value in meter.fields.items()}
    if meter.name == "quota":
        return _flip("the quota", not fields[2] & 1, bool(fields[2] & 1))
    if meter.name == "limit":
        return _rate(rule, fields[1] / fields[2] / (_FULL_PACKET if fields[4] else 1), bool(fields[5] & 1))
    return None


def _extension(rule: Rule, match: Expression) -> Test | None:
    """Of iptables. The layouts are those of linux/netfilter/xt_*.h."""
    name, revision, info = text(match.fields[1]), number(match.fields[2]), match.fields[3]
    if name == "quota":
        return _flip("the quota", not any(info[:4]), any(info[:4]))
    if name == "limit":
        return _rate(rule, 10_000 / max(struct.unpack_from("=I", info)[0], 1), False)
    if name == "hashlimit" and revision > 1:
        cost, mode = struct.unpack_from("=Q8xI", info, 256)
        scale = 2**36 / _FULL_PACKET if mode & _HASHLIMIT_BYTES else 1_000_000
        return _rate(rule, scale / max(cost, 1), bool(mode & _HASHLIMIT_ABOVE))
    if name == "recent" and info[8] & _RECENT_SET_OR_REMOVE:
        return None
    return _flip(_MATCHES[name], True, False) if name in _MATCHES else None


def _constant(register: bytes, value: int, size: int) -> Stead:
    data = attribute(NESTED | 2, attribute(1, value.to_bytes(size, sys.byteorder)))
    return (Expression("immediate", attribute(1, register) + data),)


def _load(expressions: Sequence[Expression]) -> Test | None:
    """Of a number that the first of them makes up. A later one tests it, unless the rule uses it."""
    load, least = expressions[0], 0
    if load.name == "numgen":
        least = number(load.fields.get(4))
        name, size, most = _MATCHES["statistic"], 4, least + number(load.fields[2]) - 1
    elif (key := (load.name, number(load.fields.get(2)))) in _LOADS and 1 in load.fields:
        name, size, most = _LOADS[key]
    else:
        return None
    for length, each in enumerate(expressions[1:], 2):
        if each.name in ("cmp", "range") or (each.name == "lookup" and 3 not in each.fields):
            is_range = [later.name for later in expressions[length : length + 1]] == ["cmp"]
            return _flip(name, True, False, length + is_range)
        if each.acts or each.name == "lookup":
            break
    return Test(name, _constant(load.fields[1], least, size), _constant(load.fields[1], most, size))


class _Reader:
    """Knows the named quotas, limits and sets to which rules refer."""

    def __init__(self, firewall: Firewall) -> None:
        self._sets = {name: attributes(body, 4) for name, body in firewall.sets().items()}
        self._meters: dict[tuple[Table, int], dict[bytes, Expression]] = {}
        for body in firewall.objects():
            about = attributes(body, 4)
            if (kind := number(about[3])) in _OBJECTS:
                meters = self._meters.setdefault((Table.of(body), kind), {})
                meters[about[2]] = Expression(_OBJECTS[kind], about[4])

    def _named(self, rule: Rule, fields: dict[int, bytes]) -> Test | None:
        """Where a map chooses the object, the first of the table's that runs out stands for all."""
        kind = fields.get(1) or self._sets.get((rule.table, fields.get(4, b"")), {}).get(15)
        meters = self._meters.get((rule.table, number(kind)), {})
        tests = [_meter(rule, each) for name, each in sorted(meters.items()) if fields.get(2, name) == name]
        return min(filter(None, tests), key=lambda test: test.now == test.later, default=None)

    def _update(self, rule: Rule, update: Expression) -> Test | None:
        """A rule that adds to a set, with a meter for each element or with a time-out."""
        fields = update.fields
        inner = [fields[7]] if 7 in fields else [packed for _, packed in listed(fields.get(10, b""))]
        if test := next(filter(None, (_meter(rule, Expression.parse(each)) for each in inner)), None):
            return test
        about = self._sets.get((rule.table, fields[1]), {})
        if number(about.get(3)) & _HAS_TIMEOUTS and (number(fields.get(6)) or number(about.get(11))):
            return Test("the adding of elements with a time-out", (update,), ())
        return None

    def tests(self, rule: Rule) -> dict[int, Test]:
        """By their positions."""
        found = {}
        for position, each in enumerate(rule.expressions):
            if each.name == "match":
                test = _extension(rule, each)
            elif each.name == "objref":
                test = self._named(rule, each.fields)
            elif each.name == "dynset":
                test = self._update(rule, each)
            else:
                test = _meter(rule, each) or _load(rule.expressions[position:])
            if test and (
                test.now == (each,) or any(later.acts for later in rule.expressions[position + 1 :])
            ):
                found[position] = test
        return found


class _Versions:
    """Of one rule."""

    def __init__(self, firewall: Firewall, rule: Rule, tests: dict[int, Test]) -> None:
        self._firewall, self._rule, self._tests = firewall, rule, tests
        self._inline, self._present = firewall.inline_sets(rule), rule

    def _put(self, rule: Rule) -> None:
        self._present = rule
        self._firewall.replace(rule, self._inline)

    def choose(self, is_later: bool) -> None:
        kept, position = list[Expression](), 0
        while position < len(self._rule.expressions):
            test = self._tests.get(position)
            stead = (test.later if is_later else test.now) if test else (self._rule.expressions[position],)
            kept += [_COUNTER] if stead is None else stead
            if stead is None:
                break
            position += test.length if test else 1
        self._put(self._rule._replace(expressions=tuple(kept)))

    def restore(self) -> None:
        self._put(self._rule)

    def tidy(self) -> None:
        if not any(each.acts for each in self._present.expressions):
            self._firewall.delete(self._rule)


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    rules = [Rule.parse(body) for body in place.firewall.rules() if _SUSPECT.search(body)]
    if not rules:
        return
    reader = _Reader(place.firewall)
    for rule in rules:
        if tests := reader.tests(rule):
            versions, what = _Versions(place.firewall, rule, tests), {test.name: 0 for test in tests.values()}
            # Wherever it is loaded again, and whatever its sets are called then.
            bare = rule._replace(
                expressions=tuple(each for each in rule.expressions if each.name != "lookup")
            )
            yield Fleeting(
                bare.meaning[2:],
                f"{' and '.join(what)} in {rule.table} {text(rule.chain)}, handle {number(rule.handle)}",
                partial(versions.choose, True),
                hold=partial(versions.choose, False),
                restore=versions.restore,
                is_reversible=any(test.now != test.later for test in tests.values()),
                tidy=versions.tidy,
            )
