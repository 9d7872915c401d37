"""The wrong value that somebody might type in the place of a right one."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from random import Random

from arena.faults.mutation import words
from arena.faults.mutation.lines import Line
from arena.faults.mutation.survey import Survey
from arena.faults.mutation.words import Value
from arena.topologies.model.paths import covers

_MOST_LINES = 200  # in which other values are looked for
# In these, a value that is off by one would make no difference.
_AMOUNTS = ("local-preference", "priority", "metric", "cost", "weight", "maximum-prefix")


def _slips(digits: str) -> list[int]:
    """Off by one, two digits swapped, one left out, or one too many."""
    number, swapped = int(digits), digits[:-2] + digits[:-3:-1]
    found = {number + 1, number - 1, int(swapped), int(digits[:-1] or 0), number * 10}
    return sorted(each for each in found if each > 0 and each != number)


def _mistyped(value: Value, rng: Random) -> Iterator[str]:
    text = value.text
    if value.sort == "choice":
        yield words.OPPOSITES[text]
    elif value.slot == "mtu":
        yield str(int(text) - rng.choice((4, 20, 50, 100)))
    elif value.slot.startswith("net."):
        yield "0" if text == "1" else "1"
    elif value.slot in _AMOUNTS and text.isdigit():
        yield from (str(each) for each in _slips(text) if abs(each - int(text)) > 1)
    elif value.sort == "number" and text.isdigit():
        yield from map(str, _slips(text))
    elif value.sort == "pair":
        first, joint, last = text.partition(":" if ":" in text else "-")
        yield from (f"{first}{joint}{each}" for each in _slips(last))
    elif value.sort == "prefix":
        address, length = text.split("/")
        lengths = (each for each in (int(length) + 1, int(length) - 1, int(length) - 2) if 0 < each <= 32)
        yield from (str(IPv4Network((address, each), strict=False)) for each in lengths)
    elif value.sort == "address":
        start, _, last = text.rpartition(".")
        yield from (f"{start}.{each}" for each in _slips(last) if each < 255)
    elif value.sort == "secret":
        yield from (text[:-1], text.swapcase(), text[:-2] + text[:-3:-1], f"{text}2")
    elif value.sort == "name" and value.slot not in ("-j", "-g", "jump", "goto") and text[0] not in "@$":
        yield from (text.translate(str.maketrans("-_", "_-")), text[:-1], f"{text}2")


def _borrowed(value: Value, line: Line, survey: Survey, rng: Random) -> Iterator[str]:
    """What other such lines have there. A name must be one of the machine's own."""
    is_local = value.sort in ("name", "interface")
    alike = survey.lines[line.machine] if is_local else survey.alike[line.shape]
    for other in alike if is_local else rng.sample(alike, min(len(alike), _MOST_LINES)):
        if is_local or survey.is_about_traffic(other):
            yield from (each.text for each in words.values(other.text) if each[1:3] == value[1:3])
    if value.sort == "address":  # another machine's on the same subnet
        ports = (
            port for node in survey.network.of_kind("router") for port in node.interfaces if port.address
        )
        yield from (port.ip for port in ports if covers(port.subnet, value.text))


def wrong_value(value: Value, line: Line, survey: Survey, rng: Random) -> str | None:
    ways = [_mistyped(value, rng), _borrowed(value, line, survey, rng)]
    # A larger MTU seldom shows, and a tie of priorities is a race.
    if value.sort == "choice" or value.slot in ("mtu", "priority"):
        del ways[1]
    choices = [found for way in ways if (found := sorted(set(way) - {value.text, ""}))]
    return rng.choice(rng.choice(choices)) if choices else None
