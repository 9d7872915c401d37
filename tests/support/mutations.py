"""Hypothesis strategies that damage a valid file: in its structure, in its words, or in its bytes."""

import copy
import json
import re
from collections import defaultdict

from hypothesis import strategies as st


class Raw(str):
    """Goes into JSON as it is, for what `json` cannot write."""


NUMBERS = [0, -1, 1, 2, 3, 7, 99, -99, 65536, 2**31, 2**63, 10**30, 10**400, -(10**400)]
FLOATS = [0.0, -1.5, 0.5, 1e-320, 1e30, 1e200, 1.7e308, -1.7e308, float("nan"), float("inf")]
TEXTS = [
    *("", " ", "a\nb", "\0", "\ud800", "\x1b[2J", "\u2028", "\xe9\U0001f600", "\u0663", "x" * 70_000),
    *("$\\frac{$", "[/b]", "{0}%s", "../..", "_", "-1", "9" * 5000, "all", "default", "nobody"),
    *("0.0.0.0/0", "10.0.0.1", "10.0.0.1/32", "10.0.0.0/8", "10.0.0.1/31", "128.0.0.1/1", "::1/128"),
]
OTHERS = [None, True, False, [], {}, [[]], [None], {"a\nb": 1}, Raw("9" * 5000), Raw("1e999")]
NESTED = [Raw("[" * depth + "]" * depth) for depth in (150, 900, 100_000)]
JUNK = [*NUMBERS, *FLOATS, *TEXTS, *OTHERS, *NESTED]
_TWICE = "\0twice"  # ends a key that is written again
_WORD = re.compile(r'"[^"\n]*"|[\w./-]+|\S')


def as_json(value, indent=False):
    if isinstance(value, Raw):
        return value
    comma = ",\n" if indent else ","
    if isinstance(value, dict):
        pairs = (f"{json.dumps(k.removesuffix(_TWICE))}: {as_json(v, indent)}" for k, v in value.items())
        return f"{{{comma.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{comma.join(as_json(item, indent) for item in value)}]"
    return json.dumps(value)


def as_lines(values):
    return "".join(f"{as_json(value)}\n" for value in values).encode()


def _places(value, shape=(), found=None):
    """By shape, so that a key which comes once is hit as often as one in every interface."""
    found = defaultdict(list) if found is None else found
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        own = (*shape, key if isinstance(key, str) else "*")
        found[own].append((value, key))
        if isinstance(value[key], dict | list):
            _places(value[key], own, found)
    return found


def _alike(old, rng, words):
    """Of the same type, which gets past the schema."""
    if isinstance(old, bool):
        return not old
    if old is None or isinstance(old, int | float):
        return rng.choice(NUMBERS + FLOATS * isinstance(old, float) + list(words) * (old is None))
    if isinstance(old, str):
        return rng.choice(words if words and rng.random() < 0.5 else TEXTS)
    if isinstance(old, list):
        return rng.choice([[], old[:1], old[1:], old[:-1], old[::-1], copy.deepcopy(old) + old])
    return dict(list(old.items())[:-1])


def restructured(value, rng, words=()):
    """`words` are the format's own, such as the members of its enumerations."""
    value = copy.deepcopy(value)
    for _ in range(rng.choice((1, 1, 2, 3))):
        if not (shapes := list(_places(value).values())):
            break
        places = rng.choice(shapes)
        parent, key = rng.choice(places)
        how = rng.choice(("alike",) * 4 + ("junk", "junk", "drop", "twin", "twin", "stranger", "add", "all"))
        if how == "drop":
            del parent[key]
        elif how == "add" and isinstance(parent, list):
            parent.insert(key, copy.deepcopy(parent[key]))
        elif how == "add":
            parent[rng.choice([key + _TWICE, rng.choice(TEXTS), *words[:1]])] = copy.deepcopy(parent[key])
        elif how in ("twin", "stranger"):  # references that dangle, and counts that disagree
            other, its = rng.choice(places if how == "twin" else rng.choice(shapes))
            parent[key] = copy.deepcopy(other[its])
        else:
            new = rng.choice(JUNK) if how == "junk" else _alike(parent[key], rng, words)
            for holder, at in places[:20] if how == "all" else [(parent, key)]:
                holder[at] = copy.deepcopy(new)
    return value


def reworded(text, rng, words):
    """For formats that are not JSON: a word or a line is replaced, dropped or repeated."""
    for _ in range(rng.choice((1, 1, 2, 3))):
        lines = text.split("\n")
        at, found = rng.randrange(len(lines)), list(_WORD.finditer(text))
        if rng.random() < 0.3 or not found:
            lines[at : at + 1] = rng.choice([[], [lines[at]] * 2, [lines[at], rng.choice(lines)]])
            text = "\n".join(lines)
        else:
            old = rng.choice(found)
            new = str(rng.choice(rng.choice([words, words, JUNK, [each[0] for each in found]])))
            new = f'"{new}"' if len(old[0]) > 1 and old[0][0] == '"' and '"' not in new else new
            text = text[: old.start()] + new + text[old.end() :]
    return text.encode(errors="surrogatepass")


def garbled(data, rng):
    at, to = sorted(rng.randrange(len(data) + 1) for _ in range(2))
    encoding = rng.choice(("utf-16", "utf-16-be", "utf-32", "utf-8-sig", "latin-1", "utf-7", "cp037"))
    recoded = data.decode(errors="replace").encode(encoding, errors="replace")
    flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
    return rng.choice(
        [
            *[data[:at] + flipped + data[at + 1 :]] * 4,
            *(data[:at], data[at:], data[:at] + data[to:], data[:to] + data[at:]),
            data[:at] + rng.choice((b"\0" * 512, b"\xed\xa0\x80", b"\r", rng.randbytes(8))) + data[at:],
            *(recoded, recoded[:at], data.replace(b"\n", rng.choice((b"\r", b"\r\n", b"")))),
        ]
    )


# Hypothesis's own choices cling to the first of each list, and so to the first keys of a file.
randoms = st.randoms(use_true_random=True)
