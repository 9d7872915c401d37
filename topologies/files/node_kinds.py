"""Which nodes of a graph are hosts and switches, by the words that people put in their attributes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from arena.errors import InputError
from arena.topologies.files.parsed import Kind, quoted, some

# By rank. The vague ones often hold something else, as the Zoo's `type` describes a site's equipment.
_PLAIN = ("kind", "devicetype", "nodetype", "devicekind", "nodekind", "devtype", "ntype", "function")
_VAGUE = ("type", "device", "devicerole", "noderole", "role", "category", "class")
KIND_ATTRIBUTES = (*_PLAIN, *_VAGUE)

_ROUTING_SWITCH = re.compile(r"\b(l 3|layer 3|multi ?layer|routing|leaf|spine|superspine|tor) switch$")
_WORDS: dict[Kind, str] = {
    "host": "host server pc computer workstation desktop laptop client endpoint endhost vm printer phone",
    "switch": "switch sw bridge hub ovs",
    "router": "router rtr gateway gw firewall leaf spine superspine tor exit border core internet fake",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_NUMBERED = re.compile(r"(h|host|server|pc|client|sw|switch)[-_ ]?\d*", re.IGNORECASE)


class Described(NamedTuple):
    """A node. Its attributes' names are as `plain_name` gives them."""

    title: str
    label: str
    attributes: Mapping[str, str]


class Found(NamedTuple):
    kind: Kind = "router"
    attribute: str | None = None  # which says so


def plain_name(attribute: str) -> str:
    """`device_type`, `deviceType` and `Device Type` are one."""
    return re.sub(r"[-_ ]", "", attribute[:200].lower())


@lru_cache(maxsize=1024)
def _kind_of(value: str) -> Kind | None:
    """By its last word, as in `L2Switch` or `web server`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", value)]
    if _ROUTING_SWITCH.search(" ".join(words)):
        return "router"
    return _KINDS.get(words[-1]) if words else None


def _gives_kinds(name: str, values: set[str]) -> bool:
    if name in _PLAIN or (name == "type" and "host" in map(str.lower, values)):
        return any(map(_kind_of, values))
    return bool(values) and all(map(_kind_of, values))


def _find(node: Described, names: list[str]) -> Found:
    kinds = ((_kind_of(node.attributes.get(name, "")), name) for name in names)
    return next((Found(kind, name) for kind, name in kinds if kind), Found())


def _readings(file: str, nodes: list[Described], found: list[Found], names: list[str]) -> list[str]:
    """What was not said in the arena's own words. Raises for a word that it does not know."""
    words, silent = {}, []
    for node, (kind, attribute) in zip(nodes, found, strict=True):
        if attribute:
            words[node.attributes[attribute].lower()] = kind
        elif name := next((name for name in names if name in node.attributes), None):
            raise InputError(
                f"{file}: {node.title} has the {name} {node.attributes[name]!r:.40}; "
                "it must be a host, a router or a switch"
            )
        else:
            silent.append(node.title)
    read = [f"{quoted(word)} as a {kind}" for word, kind in words.items() if word != kind]
    remarks = [f"read {some(read, 12)}"] if read else []
    return remarks + [f"a node with no kind is a router: {some(silent)}"] * bool(silent)


def _overruled(nodes: list[Described], found: list[Found]) -> dict[str, list[str]]:
    """By attribute, the nodes that it calls hosts or switches, and that are something else."""
    titles = defaultdict(list)
    for node, (kind, _) in zip(nodes, found, strict=True):
        for name, value in node.attributes.items():
            is_flag = name.startswith("is") and value.lower() in ("true", "1", "yes")  # as `isSwitch`
            if name not in ("id", "label", "name"):
                said = _kind_of(name[2:] if is_flag else value)
                if said not in (None, "router", kind):
                    titles[name].append(node.title)
    return titles


def kinds_of(file: str, nodes: list[Described]) -> tuple[list[Found], list[str]]:
    """Each node's kind, and remarks. A graph without hosts is one of routers, whatever else it says."""
    names = [
        name
        for name in KIND_ATTRIBUTES
        if _gives_kinds(name, {node.attributes[name] for node in nodes if name in node.attributes})
    ]
    found = [_find(node, names) for node in nodes]
    if any(each.kind == "host" for each in found):
        remarks, remedy = _readings(file, nodes, found, names), "`kind` comes before any other attribute"
    else:
        found, remarks = [Found()] * len(nodes), []
        remedy = "every node is a router, unless some have the `kind` host"
    overruled = _overruled(nodes, found)
    named = [node.title for node in nodes if _NUMBERED.fullmatch(node.label)]
    if unused := [f"{quoted(name)} of {some(titles, 3)}" for name, titles in overruled.items()]:
        remarks.append(f"this looks like a kind, but is not used: {'; '.join(unused[:4])} ({remedy})")
    elif named and not any(each.attribute for each in found):
        remarks.append(f"a name gives no kind: {some(named)} ({remedy})")
    return found, remarks
