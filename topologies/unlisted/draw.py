"""Gives a healthy network its unlisted traffic, whatever faults it is to have."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import cycle
from random import Random

from arena.topologies.designs.base import Design
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network, Node
from arena.topologies.model.paths import covers
from arena.topologies.unlisted import carried, withheld
from arena.topologies.unlisted.fitting import Fitting, Pair

Piece = Callable[[Fitting, Pair], None]

# A network has one of each line, so that resetting any one sort of configuration everywhere does harm.
# Those that copy a LAN's routes and rules come first, or they would copy the others' too.
_SORTS: tuple[tuple[Piece, ...], ...] = (
    (carried.second_subnet, carried.partner_route),
    (carried.second_address, carried.second_subnet),
    (carried.port_forward,),
    (carried.allow_list,),
    (carried.pinned_address,),
    (carried.host_route, withheld.by_null_route),
    (carried.policy_route, withheld.by_routing_rule),
    (withheld.by_filter,),
    (withheld.by_ingress_filter,),
    (withheld.by_switch,),
    (carried.private_service,),
    (withheld.by_tap,),
    (withheld.by_second_table, withheld.untracked),
)
_LANS_FOR_ANOTHER_ROUND, _MOST_ROUNDS, _MOST_ROUTERS = 6, 3, 10


def _pairs(site: Fitting) -> Iterator[Pair]:
    """Each host is called in its turn, so that few are left with nothing to lose."""
    hosts = [name for name in site.rng.sample(list(site.homes), len(site.homes)) if site.callers(name)]
    return (site.pair(site.callers(name)[0], name) for name in cycle(hosts))


def _is_on_site(router: Node, host: Node) -> bool:
    return bool(router.interfaces[0].address) and covers(f"{host.ip}/16", router.ip)


def _add(piece: Piece, site: Fitting, pair: Pair) -> bool:
    before = site.network
    with suppress(LookupError):  # no address or port is left
        piece(site, pair)
        return site.network is not before
    site.network = before
    return False


def with_unlisted(
    network: Network, intent: Intent, design: Design, lacking: Collection[str], rng: Random
) -> Network:
    """`lacking` are the kernel's features that this machine does not have."""
    site = Fitting(network, intent, design, lacking, rng)
    rounds = min(1 + len(set(site.homes.values())) // _LANS_FOR_ANOTHER_ROUND, _MOST_ROUNDS)
    sorts = [sort for sort in _SORTS for _ in range(rounds)]
    for sort, pair in zip(sorts, _pairs(site), strict=False):
        any(_add(piece, site, pair) for piece in rng.sample(sort, len(sort)))
    guests = [name for name in site.homes if network[name].role == "guests"]
    servers = [name for name in site.homes if network[name].role == "servers"]
    if guests and servers:
        _add(carried.old_exception, site, site.pair(rng.choice(guests), rng.choice(servers)))
    # Or flushing a router's tables would often be a safe guess.
    bare = [router for router in site.network.of_kind("router") if not router.tables]
    for router, pair in zip(rng.sample(bare, len(bare))[:_MOST_ROUTERS], _pairs(site), strict=False):
        # A provider's router would see the caller behind NAT, and faults edit an edge's rules by number.
        if "iptables" not in router.setup and _is_on_site(router, pair.caller):
            _add(withheld.from_a_router, site, pair._replace(called=router))
    return site.network
