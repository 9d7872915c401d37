"""Names that Linux and a shell can take, as near to the user's as possible."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from arena.topologies.files.parsed import Cable, Machine, Plug, quoted

_LENGTH = 15
is_valid = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,14}").fullmatch
_BRIEF_WORDS = ("from", "to")  # they would make the intent's lines ambiguous
# `ip` takes a word without a digit for a keyword that starts with it. Draws add bridges and taps.
_is_interface = re.compile(r"(?!(br|tap)\d+$)[A-Za-z][A-Za-z0-9_-]{0,13}[0-9]").fullmatch
# Letters that Unicode does not decompose.
_LETTERS = str.maketrans(
    dict(zip("øØłŁđĐðÐ\u0131", "oOlLdDdDi", strict=True))
    | {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
)


def _stem(machine: Machine) -> str:
    letters = unicodedata.normalize("NFKD", machine.label).translate(_LETTERS)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    stem = "-".join(re.findall(r"[A-Za-z0-9_]+", plain))
    return stem if stem[:1].isalpha() else machine.kind[0] + stem


def _claim(stem: str, length: int, taken: set[str]) -> str:
    endings = ("" if number == 1 else f"-{number}" for number in count(1))
    candidates = (stem[: length - len(ending)].rstrip("-") + ending for ending in endings)
    name = next(name for name in candidates if name.lower() not in taken)
    taken.add(name.lower())
    return name


def node_names(machines: Mapping[str, Machine]) -> dict[str, str]:
    """Valid names are served first. No two differ only in case, since route-maps have them in capitals."""
    taken, names = set[str](_BRIEF_WORDS), {}
    for key, machine in machines.items():
        if is_valid(machine.label) and machine.label.lower() not in taken:
            taken.add(machine.label.lower())
            names[key] = machine.label
    return {key: names.get(key) or _claim(_stem(each), _LENGTH, taken) for key, each in machines.items()}


def numbered(letter: str, machines: Mapping[str, Machine]) -> Iterator[str]:
    """Names for machines that are added."""
    taken = {name.lower() for name in machines}
    return (name for number in count(1) if (name := f"{letter}{number}") not in taken)


def with_interfaces(
    machines: Mapping[str, Machine], cables: Sequence[Cable]
) -> tuple[list[Cable], list[str]]:
    """Each end named as Mininet would, unless it has a valid name. Also says which names were not kept."""
    plugs = [plug for cable in cables for plug in (cable.a, cable.b)]
    given = {(plug.node, plug.interface) for plug in plugs if _is_interface(plug.interface or "")}
    degrees, changes = Counter(plug.node for plug in plugs), []
    stems, taken = dict[str, str](), set[str]()
    for node in sorted(machines, key=len):
        last = degrees[node] - (machines[node].kind != "switch")
        stems[node] = _claim(node, _LENGTH - len(f"-eth{last}"), taken)

    def named(plug: Plug) -> Plug:
        if _is_interface(plug.interface or ""):
            return plug
        names = (f"{stems[plug.node]}-eth{n}" for n in count(int(machines[plug.node].kind == "switch")))
        name = next(name for name in names if (plug.node, name) not in given)
        given.add((plug.node, name))
        if plug.interface:
            changes.append(f"{quoted(plug.interface)} on {plug.node} to {name}")
        return plug._replace(interface=name)

    return [cable._replace(a=named(cable.a), b=named(cable.b)) for cable in cables], changes
