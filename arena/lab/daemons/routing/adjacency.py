"""Matches the sessions of two routers, to judge a planned adjacency or to find those of a user's lab."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_interface
from itertools import combinations

from arena.lab.daemons.routing.router import PROTOCOLS, Protocol, Session
from arena.topologies.model.network import Adjacency, End, Network
from arena.topologies.model.paths import segments

Sessions = Mapping[str, Sequence[Session]]  # by machine


def _toward(protocol: Protocol, near: End, far: End, plan: Network, sessions: Sessions) -> list[Session]:
    names = protocol.session_names(near, far, plan[far.node])
    return [s for s in sessions[near.node] if s.protocol == protocol.name and s.name in names and s.activity]


def is_up(link: Adjacency, plan: Network, sessions: Sessions) -> bool:
    protocol, ends = PROTOCOLS[link.protocol], (link.a, link.b)
    a, b = ([s.activity for s in _toward(protocol, *pair, plan, sessions)] for pair in (ends, ends[::-1]))
    return protocol.agree(a, b)


def _places(plan: Network) -> dict[End, set[object]]:
    """Each interface with its subnets and its segment. Those that have one in common are neighbours."""
    places: dict[End, set[object]] = {}
    for node in plan.nodes:
        for port in node.interfaces:
            subnets = (ip_interface(each).network for each in (port.address, port.address6) if each)
            places[End(node=node.name, interface=port.name)] = set(subnets)
    for number, segment in enumerate(segments(plan)):
        for end in segment:
            places[end].add(number)
    return places


def find(plan: Network, sessions: Sessions) -> Iterator[Adjacency]:
    places = _places(plan)
    for protocol in PROTOCOLS.values():
        speakers = {
            name for name, own in sessions.items() for s in own if s.protocol == protocol.name and s.activity
        }
        ends = [end for end in places if end.node in speakers]
        pairs = [(a, b) for a, b in combinations(ends, 2) if a.node != b.node]
        taken: set[tuple[str, str]] = set()
        for a, b in sorted(pairs, key=lambda pair: not places[pair[0]] & places[pair[1]]):
            is_near = bool(places[a] & places[b])
            if not (is_near or protocol.spans_hops):
                break
            link = Adjacency(a=a, b=b, protocol=protocol.name)
            both = ((a, b), (b, a))
            own = {(e.node, s.name) for e, far in both for s in _toward(protocol, e, far, plan, sessions)}
            # Further apart, the ends are those whose addresses the sessions name.
            is_new = taken.isdisjoint(own) and {a.interface, b.interface}.isdisjoint(name for _, name in own)
            if (is_near or is_new) and is_up(link, plan, sessions):
                taken |= own
                yield link
