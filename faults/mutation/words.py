"""Tells the values in a line of configuration from its keywords, by their looks and by the word before."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Sort = Literal["prefix", "address", "pair", "number", "interface", "name", "secret", "choice"]

_TOKEN = re.compile(r'[^\s{},;"=]+')
_KEYWORDS = r"(ipv?[46]|ipv4-.*|md5|v6only|l2vpn|l4proto|level-.*|type-\d|net\..*)$"  # that have digits
_LOOKS: dict[Sort, str] = {
    "prefix": r"\d+\.\d+\.\d+\.\d+/\d+",
    "address": r"\d+\.\d+\.\d+\.\d+",
    "pair": r"\d+[:-]\d+",  # a community, a route target or a range
    "number": r"\d+|0x[\da-f]+",
    "interface": rf"(?!{_KEYWORDS})[a-z]+\d[\w.-]*|lo",
    "name": rf"(?![A-Z,]+$|-|{_KEYWORDS}).*[A-Z_\d:@$].*",
}
_BEFORE_A_NAME = """
    prefix-list route-map access-list filter-list distribute-list unsuppress-map standard expanded community
    as-path neighbor peer-group call jump goto master dev -A --match-set
"""
_BEFORE_A_SECRET = ("password", "authentication-key", "md5", "clear", "key-string")
_NAMING = frozenset(_BEFORE_A_NAME.split())
_NEVER_A_NAME = frozenset(
    ("prefix-list", "access-list", "prepend", "exclude", "multipath-relax", "md5", "clear")
)
_PAIRS = """
    permit/deny in/out import/export le/ge internal/external level-1/level-2-only point-to-point/broadcast
    accept/drop ACCEPT/DROP tcp/udp saddr/daddr sport/dport iifname/oifname iif/oif -s/-d -i/-o
    --sport/--dport from/to connected/static no-export/no-advertise
"""
OPPOSITES = {a: b for pair in _PAIRS.split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
_QUALIFIERS = frozenset(("seq", "standard", "le", "ge", "counter"))


class Value(NamedTuple):
    text: str
    sort: Sort
    slot: str  # the keyword before it
    start: int

    def replaced(self, line: str, new: str) -> str:
        return line[: self.start] + new + line[self.start + len(self.text) :]


def _sort(token: str, before: str) -> Sort | None:
    if before in _BEFORE_A_SECRET and token not in _NEVER_A_NAME:
        return "secret"
    found = next((sort for sort, looks in _LOOKS.items() if re.fullmatch(looks, token)), None)
    if not found and token in OPPOSITES:
        return "choice"
    is_named = before in _NAMING or (before in ("-j", "-g") and token not in ("REJECT", "RETURN", "LOG"))
    is_named &= not token.endswith(("NAT", "MASQUERADE", "MARK", "MSS")) or before != "-j"
    return found or ("name" if is_named and token not in _NEVER_A_NAME else None)


@lru_cache(maxsize=2**15)
def _split(line: str) -> tuple[tuple[Value, ...], str]:
    found, keywords, before, slot = [], [], "", ""
    for token in _TOKEN.finditer(
        re.sub(r'comment "[^"]*"|\[\d+:\d+]|^:\S+', lambda m: " " * len(m[0]), line)
    ):
        if sort := _sort(token[0], before):
            found.append(Value(token[0], sort, slot, token.start()))
        if sort in (None, "choice"):
            keywords += [slot := token[0]] * (token[0] not in _QUALIFIERS)
        before = token[0]
    return tuple(found), " ".join(dict.fromkeys(keywords))


def values(line: str) -> tuple[Value, ...]:
    return _split(line)[0]


def shape(line: str) -> str:
    """Its keywords."""
    return _split(line)[1]
