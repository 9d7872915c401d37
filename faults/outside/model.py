"""What a kind of this folder makes."""

from collections.abc import Callable, Iterable
from functools import partial
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, fault
from arena.faults.site import Site, choose
from arena.protocol import Command
from arena.topologies.model.network import End, Link, Network


class Outside(NamedTuple):
    link: Link  # that it spoils, with an end of ours as `a`
    cause: str
    inject: tuple[Command, ...]
    mending: tuple[Command, ...]  # which only a technician or the provider can do
    names: tuple[str, ...]  # any of which an escalation may give
    proof: str | None = None  # a command for the monitoring host. Without one, a traceroute shows it
    shows: str | None = None  # in that command's output
    past: tuple[Command, ...] = ()  # they leave the counters as if `link.a` had already sent into the fault


def shutting(end: End, state: str = "down") -> tuple[Command, ...]:
    return (Command(end.node, f"ip link set {end.interface} {state}"),)


Finder = Callable[[Network, Random], Iterable[Outside]]
OUTSIDE: dict[str, Finder] = {}


def _incident(find: Finder, site: Site, rng: Random) -> Incident:
    found = choose(rng, find(site.network, rng))
    return Incident(found.names[0], found.cause, found.inject, shutting(found.link.a))


def outside(*needs: str) -> Callable[[Finder], Finder]:
    """Registers a kind by a function that lists all its places."""

    def decorate(find: Finder) -> Finder:
        make = partial(_incident, find)
        vars(make).update(__name__=find.__name__, __doc__=find.__doc__, __module__=find.__module__)
        fault(layer="outside", suite="production", needs=("frr", *needs))(make)
        return OUTSIDE.setdefault(find.__name__, find)

    return decorate
