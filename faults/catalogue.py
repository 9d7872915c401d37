"""Every kind of fault. A kind registers itself with `@fault`; nothing else needs to know of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from random import Random
from typing import Any, NamedTuple

from arena.faults.model import Fault
from arena.faults.site import NoPlace, Site
from arena.protocol import Command
from arena.registry import Registry
from arena.topologies.model.network import Interface, Node


class Incident(NamedTuple):
    """A fault before it is given its kind's name. `on` and `together` make one.

    `place` is its machine, or MACHINE:INTERFACE, and `cause` says in a line what is wrong. The commands in
    `inject` cause it, and those in `repair` end it. The other fields serve particular jobs.
    """

    place: str
    cause: str
    inject: tuple[Command, ...]
    repair: tuple[Command, ...]
    hasty: tuple[Command, ...] = ()
    places: tuple[str, ...] = ()  # where a report may put it, if not just at `place`
    guarded: tuple[Command, ...] = ()  # for `inject`, where that could overwrite an agent's work
    files: Mapping[str, str] = {}  # as it would leave them if it were saved; an empty one is removed
    guards: tuple[Command, ...] = ()  # the checks in `guarded`, alone

    def of_kind(self, kind: str) -> Fault:
        return Fault(
            kind=kind, **{key: getattr(self, key) for key in self._fields if key in Fault.model_fields}
        )


def on(
    node: Node,
    port: Interface | None = None,
    *,
    cause: str,
    inject: str,
    repair: str,
    places: Sequence[str] = (),
    guard: str | None = None,
) -> Incident:
    """An incident that one command on one machine causes, and one more ends.

    `node` is that machine, and `port` its interface if the fault lies on one. `cause` says in a line what is
    wrong. `inject` is the bash that causes it, and `repair` the bash that ends it.

    `places` are all the right places to report: a machine with any interface, MACHINE:INTERFACE, or
    MACHINE:- for none. `guard` is bash that fails if `inject` would overwrite something that is not planned.
    """
    place = f"{node.name}:{port.name}" if port else node.name
    guards = (Command(node.name, guard),) if guard else ()
    guarded = (Command(node.name, f"{guard} && {inject}"),) if guard else ()
    commands = (Command(node.name, inject),), (Command(node.name, repair),)
    return Incident(place, cause, *commands, places=tuple(places), guarded=guarded, guards=guards)


def together(first: Incident, /, *others: Incident, cause: str | None = None) -> Incident:
    """One incident from several that `on` gives, on any machines. A report may name the place of any.

    They are injected in this order, and repaired in the reverse. Without a `cause`, theirs are joined.
    """
    parts = (first, *others)
    if not all(isinstance(part, Incident) for part in parts):
        raise TypeError("each argument of together must be what `on` returns")
    inject = tuple(command for part in parts for command in part.inject)
    guards = tuple(command for part in parts for command in part.guards)
    return Incident(
        first.place,
        cause or ", and ".join(part.cause for part in parts),
        inject,
        repair=tuple(command for part in reversed(parts) for command in part.repair),
        places=tuple(dict.fromkeys(place for part in parts for place in part.places or (part.place,))),
        guarded=(*guards, *inject) if guards else (),  # all first, or a late one would leave half of it
        guards=guards,
    )


def switched(node: Node, cause: str, command: str, wrong: str, right: str) -> Incident:
    """An incident that `command` causes with `wrong` in the place of its %s, and ends with `right`."""
    return on(node, cause=cause, inject=command % wrong, repair=command % right)


def at_or_naming(node: Node, *interfaces: str) -> list[str]:
    """The places of a setting that may be called the machine's, or that of an interface which it names."""
    return [f"{node.name}:{name}" for name in (*interfaces, "-")]


Maker = Callable[[Site, Random], Incident | None]


@dataclass(frozen=True)
class Kind:
    """The fields from `category` on say what it can do, and jobs choose kinds by them."""

    name: str
    theme: str
    summary: str
    make: Maker
    layer: str  # two faults in one layer of one machine could undo each other's commands
    suite: str = "static"  # the one that has it as its own
    needs: tuple[str, ...] = ()  # names from arena.lab.features
    category: str = ""  # the right ones, with spaces between. Without any, one line cannot report it
    # It only adds a setting, or has a guard, so it can strike after an agent has worked.
    guarded: bool = False
    saved: bool = False  # its `files`, or else its command at the end of a boot, make it last
    other_repair: Callable[[Node, Random], str | None] | None = None  # bash for the faulty machine
    # It upsets more than the listed flows, and nothing that can be added from the brief alone undoes it.
    must_be_found: bool = False


KINDS = Registry[Kind]("arena.faults")


def fault(**traits: Any) -> Callable[[Maker], Maker]:
    """Register a kind, with the fields of `Kind`. Without a place, it returns None or raises NoPlace."""

    def decorate(make: Maker) -> Maker:
        @wraps(make)
        def attempt(site: Site, rng: Random) -> Incident | None:
            try:
                return make(site, rng)
            except NoPlace:
                return None

        theme, summary = make.__module__.rpartition(".")[2], " ".join(str(make.__doc__).split())
        KINDS.add(make.__name__, Kind(make.__name__, theme, summary, attempt, **traits))
        return make

    return decorate


@cache
def kinds() -> dict[str, Kind]:
    """In the order from which a seed draws."""
    return dict(sorted(KINDS.items(), key=lambda item: item[1].theme))
