"""Every kind of fault. A kind registers itself with `@fault`; nothing else needs to know of it."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from random import Random
from typing import NamedTuple

import arena.faults
from arena.faults.model import Fault
from arena.faults.site import Site
from arena.protocol import Command
from arena.topologies.model.network import Interface, Node


class Incident(NamedTuple):
    """A fault before it is given its kind's name."""

    place: str
    cause: str
    inject: tuple[Command, ...]
    repair: tuple[Command, ...]
    hasty: tuple[Command, ...] = ()

    def of_kind(self, kind: str) -> Fault:
        return Fault(kind=kind, **self._asdict())


def on(node: Node, port: Interface | None = None, *, cause: str, inject: str, repair: str) -> Incident:
    """An incident that one command on one machine causes, and one more ends."""
    place = f"{node.name}:{port.name}" if port else node.name
    return Incident(place, cause, (Command(node.name, inject),), (Command(node.name, repair),))


Maker = Callable[[Site, Random], Incident | None]


@dataclass(frozen=True)
class Kind:
    name: str
    suite: str
    theme: str
    summary: str
    layer: str  # two faults in one layer of one machine could undo each other's commands
    needs: tuple[str, ...]  # names from arena.lab.features
    make: Maker


_KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    assert kind.name not in _KINDS, f"two kinds are named {kind.name}"
    _KINDS[kind.name] = kind


def fault(*, layer: str, needs: tuple[str, ...] = (), suite: str = "static") -> Callable[[Maker], Maker]:
    """Register a kind. It returns None where the network has no place for it."""

    def decorate(make: Maker) -> Maker:
        theme = make.__module__.rpartition(".")[2]
        register(Kind(make.__name__, suite, theme, " ".join(str(make.__doc__).split()), layer, needs, make))
        return make

    return decorate


@cache
def kinds() -> dict[str, Kind]:
    for module in pkgutil.walk_packages(arena.faults.__path__, "arena.faults."):
        import_module(module.name)
    # Sorted, because a seed's tasks must not depend on which module was imported first.
    return dict(sorted(_KINDS.items(), key=lambda item: (item[1].theme, item[0])))
