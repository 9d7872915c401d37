"""The pairs of hosts that stand for all of them, where all would be too many to probe or to state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

MOST_HOSTS = 100  # that have every pair in their intent
NOTE = "The intent is a covering set, since all pairs would be too many."
_MOST_PAIRS = 4000  # between gateways and LANs, for one promise

Hosts = tuple[str, ...]


class Home(NamedTuple):
    gateway: str | None
    lan: object


def _grouped(hosts: Sequence[str], keys: Mapping[str, object]) -> list[list[str]]:
    groups = defaultdict(list)
    for host in hosts:
        groups[keys.get(host)].append(host)
    return list(groups.values())


def _parts(sources: Hosts, destinations: Hosts, homes: Mapping[str, Home]) -> Iterator[tuple[Hosts, Hosts]]:
    lans = _grouped(destinations, {host: home.lan for host, home in homes.items()})
    gateways = _grouped(sources, {host: home.gateway for host, home in homes.items()})
    callers = [hosts[0] for hosts in gateways][:: ceil(len(gateways) * len(lans) / _MOST_PAIRS)]
    called = [hosts[0] for hosts in lans]
    caller, anchor = callers[0], called[-1]
    # No host calls itself, so each side needs a second, and each of these two must be on both sides.
    callers = list(dict.fromkeys([*callers, *sources[:2], *[anchor] * (anchor in sources)]))
    called = list(dict.fromkeys([*called, *destinations[:2], *[caller] * (caller in destinations)]))
    yield tuple(callers), tuple(called)
    yield tuple(host for host in sources if host not in callers), (anchor,)
    yield (caller,), tuple(host for host in destinations if host not in called)
    for first, *others in lans:
        if first in sources and first != caller:
            yield (first,), tuple(host for host in others if host not in called)


def covering(sources: Hosts, destinations: Hosts, homes: Mapping[str, Home]) -> list[tuple[Hosts, Hosts]]:
    """Products with no pair twice: one host behind each gateway calls one on each LAN, which tries every
    route in use. Every other host calls once and is called once, and one on each LAN calls the rest of it.
    """
    if not sources or not destinations:
        return []
    return [(a, b) for a, b in _parts(sources, destinations, homes) if a and b and len({*a, *b}) > 1]
