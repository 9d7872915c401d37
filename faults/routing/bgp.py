"""BGP sessions that do not come up, and policy that says the wrong thing."""

from collections.abc import Callable
from functools import partial
from ipaddress import IPv4Address
from itertools import combinations
from random import Random
from typing import NamedTuple

import networkx as nx

from arena.faults.catalogue import Incident
from arena.faults.routing.edits import (
    Edit,
    edge_routers,
    excepted,
    filtering,
    frr_fault,
    host_behind,
    lan_ports,
    misconfigured,
    uplinks_of,
)
from arena.faults.site import Site, choose, first
from arena.topologies.model.frr_conf import UNICAST, Section, config_of, vtysh
from arena.topologies.model.network import Node

bgp_fault = partial(frr_fault, category="bgp")


class Peer(NamedTuple):
    address: str
    asn: int
    tag: str | None  # of its route-maps, if it is in another system


def _process(router: Node) -> Section:
    return (f"router bgp {router.asn}",)


def _unicast(router: Node) -> Section:
    return (*_process(router), UNICAST)


def _peers(site: Site, router: Node) -> list[Peer]:
    found = []
    for words in map(str.split, config_of(router)[_process(router)]):
        if words[2:3] == ["remote-as"]:
            is_external = int(words[3]) != router.asn
            tag = site.paths.owners[words[1]][0].name.upper() if is_external else None
            found.append(Peer(words[1], int(words[3]), tag))
    return found


def _router(site: Site, rng: Random, wanted: Callable[[list[Peer]], object] = bool) -> Node:
    return first(router for router in edge_routers(site, rng, bgp=True) if wanted(_peers(site, router)))


def _alone(peers: list[Peer]) -> bool:
    return all(peer.tag for peer in peers)


def _on_peers(
    site: Site,
    rng: Random,
    edit: Callable[[Node, Peer], Edit],
    cause: str,
    wanted: Callable[[list[Peer]], object] = bool,
) -> Incident:
    router = _router(site, rng, wanted)
    return misconfigured(
        router, [edit(router, peer) for peer in _peers(site, router)], f"{router.name} {cause}"
    )


@bgp_fault()
def bgp_wrong_remote_as(site: Site, rng: Random) -> Incident:
    """A router expects another AS number than its peers have."""

    def edit(router: Node, peer: Peer) -> Edit:
        line = f"neighbor {peer.address} remote-as "
        wrong = next(asn for asn in (peer.asn - 1, peer.asn - 10) if asn != router.asn)
        return Edit(_process(router), f"{line}{peer.asn}", f"{line}{wrong}", overwritten=True)

    return _on_peers(site, rng, edit, "has the wrong remote AS for its peers", _alone)


@bgp_fault()
def bgp_wrong_neighbour(site: Site, rng: Random) -> Incident:
    """A router's only session is configured toward an address that its peer does not have."""
    router = _router(site, rng, lambda peers: len(peers) == 1)
    right, config = _peers(site, router)[0].address, config_of(router)
    wrong = str(IPv4Address(int(IPv4Address(right)) ^ rng.choice((64, 128))))
    session, unicast = (
        [line for line in config[s] if f" {right} " in line] for s in (_process(router), _unicast(router))
    )
    edits = [
        Edit(s, line, line.replace(right, wrong))
        for s, lines in ((_process(router), session), (_unicast(router), unicast))
        for line in lines
    ]
    repair = vtysh(*_process(router), f"no neighbor {wrong}", *session, UNICAST, *unicast)
    return misconfigured(
        router, edits, f"{router.name} peers with {wrong} in place of {right}", repair=repair
    )


@bgp_fault(guarded=True)
def bgp_session_shut(site: Site, rng: Random) -> Incident:
    """A router's sessions were shut down for maintenance, and never brought back."""
    return _on_peers(
        site,
        rng,
        lambda r, peer: Edit(_process(r), None, f"neighbor {peer.address} shutdown"),
        "has shut down its sessions",
    )


@bgp_fault(guarded=True)
def bgp_family_not_activated(site: Site, rng: Random) -> Incident:
    """A router's peers are configured, but not activated for IPv4."""
    return _on_peers(
        site,
        rng,
        lambda r, peer: Edit(_unicast(r), None, f"no neighbor {peer.address} activate"),
        "has not activated IPv4 for its peers",
    )


@bgp_fault(category="firewall bgp", guarded=True, other_repair=excepted)
def bgp_port_filtered(site: Site, rng: Random) -> Incident:
    """A filter that guards a router's control plane drops BGP's TCP port."""
    router = _router(site, rng)
    match = "tcp dport 179 counter drop; tcp sport 179"
    return filtering(router, match, f"{router.name} drops the BGP packets that it receives")


@bgp_fault()
def bgp_prefix_limit(site: Site, rng: Random) -> Incident | None:
    """A router's only peer sends more prefixes than its limit, so it closes the session."""
    routers = edge_routers(site, rng, bgp=True)
    for router in routers:
        peer, *others = _peers(site, router)
        prefixes = sum(len(lan_ports(site, r)) + 1 for r in routers if r is not router)
        # FRR lets one prefix too many pass, so this needs more than two.
        if peer.tag and not others and prefixes > 3:
            line = f"neighbor {peer.address} maximum-prefix "
            edit = Edit(_unicast(router), f"{line}500", f"{line}1", overwritten=True)
            # Unless it is cleared, the session stays idle.
            repair = vtysh(*edit.section, f"{line}500", "end", f"clear bgp {peer.address}")
            return misconfigured(
                router, [edit], f"{router.name} accepts one prefix from its peer", repair=repair
            )
    return None


@bgp_fault(guarded=True)
def bgp_lan_not_announced(site: Site, rng: Random) -> Incident:
    """A `network` statement has the wrong mask, so it matches no route and announces nothing."""
    router = _router(site, rng)
    subnet = rng.choice(lan_ports(site, router)).subnet
    address, _, length = subnet.partition("/")
    edit = Edit(_unicast(router), f"network {subnet}", f"network {address}/{int(length) + 1}")
    return misconfigured(router, [edit], f"{router.name} has `{edit.now}` for its LAN {subnet}")


@bgp_fault(guarded=True)
def bgp_prefix_list_too_strict(site: Site, rng: Random) -> Incident:
    """A prefix-list lacks its `le`, so it matches the site's block and none of its subnets."""
    router = _router(site, rng, _alone)
    line = str(config_of(router).find((), "ip prefix-list SITE"))
    edit = Edit((), line, line.removesuffix(" le 32"), overwritten=True)
    return misconfigured(
        router, [edit], f"the prefix-list SITE on {router.name} matches only the whole block"
    )


@bgp_fault(guarded=True)
def bgp_route_map_undefined(site: Site, rng: Random) -> Incident:
    """A router's import policy names a route-map that does not exist, which denies everything."""

    def edit(router: Node, peer: Peer) -> Edit:
        line = f"neighbor {peer.address} route-map FROM%s{peer.tag} in"
        return Edit(_unicast(router), line % "-", line % "_", overwritten=True)

    return _on_peers(site, rng, edit, "imports through misspelt route-maps", _alone)


@bgp_fault()
def bgp_no_advertise(site: Site, rng: Random) -> Incident | None:
    """A router tags its announcements so that its peers pass them on to nobody."""
    # With a LAN that is not on a peer, which would still reach it.
    for router in edge_routers(site, rng, bgp=True):
        near = {site.paths.across(router, port)[0].name for port in uplinks_of(site, router)} | {router.name}
        if _alone(peers := _peers(site, router)) and any(
            r.name not in near for r in edge_routers(site, rng, bgp=True)
        ):
            edits = [
                Edit((f"route-map TO-{peer.tag} permit 10",), None, "set community no-advertise")
                for peer in peers
            ]
            return misconfigured(
                router, edits, f"{router.name} sets the community no-advertise on its routes"
            )
    return None


@bgp_fault()
def bgp_prepends_peers_as(site: Site, rng: Random) -> Incident:
    """A router prepends its peers' AS numbers in place of its own, so they drop its routes as loops."""

    def edit(router: Node, peer: Peer) -> Edit:
        section = (f"route-map TO-{peer.tag} permit 10",)
        was = config_of(router).find(section, "set as-path")
        return Edit(section, was, f"set as-path prepend {peer.asn}", overwritten=bool(was))

    return _on_peers(site, rng, edit, "prepends its peers' AS numbers to its routes", _alone)


@bgp_fault(guarded=True)
def bgp_no_next_hop_self(site: Site, rng: Random) -> Incident | None:
    """A border router passes external routes inward with a next hop that the inside cannot reach."""
    for inner in edge_routers(site, rng, bgp=True):
        members = [router for router in site.network.of_kind("router") if router.asn == inner.asn]
        borders = [router for router in members if any(peer.tag for peer in _peers(site, router))]
        if len(borders) == 1 and borders[0] is not inner:
            edit = Edit(_unicast(borders[0]), f"neighbor {inner.loopback} next-hop-self")
            return misconfigured(
                borders[0], [edit], f"{borders[0].name} lacks next-hop-self toward {inner.name}"
            )
    return None


@bgp_fault(category="bgp route", guarded=True)
def bgp_hijack(site: Site, rng: Random) -> Incident:
    """A router announces a more specific prefix of another system's LAN, and discards what comes for it."""
    victim = _router(site, rng)
    thief = choose(rng, (r for r in site.network.of_kind("router") if r.asn != victim.asn))
    prefix = f"{IPv4Address(int(IPv4Address(host_behind(site, victim, rng).ip)) & ~3)}/30"
    edits = [Edit(_unicast(thief), None, f"network {prefix}"), Edit((), None, f"ip route {prefix} blackhole")]
    return misconfigured(thief, edits, f"{thief.name} announces {prefix}, which is behind {victim.name}")


@bgp_fault(guarded=True)
def bgp_route_leak(site: Site, rng: Random) -> Incident | None:
    """A customer announces one provider's routes to another, and its firewall carries no transit."""
    routers = edge_routers(site, rng, bgp=True)
    customer = first(router for router in routers if config_of(router).find((), "ip prefix-list OWN"))

    def path_lengths(through_customer: int) -> list[int]:
        def length(a: str, b: str, _: object) -> int:
            is_inside = site.network[a].asn == site.network[b].asn
            return through_customer if customer.name in (a, b) else 0 if is_inside else 3  # as prepended

        pairs = combinations((router.name for router in routers if router is not customer), 2)
        return [nx.dijkstra_path_length(graph, *pair, weight=length) for pair in pairs]

    graph = site.network.graph()
    if path_lengths(1) == path_lengths(1000):  # nobody would take the leaked path
        return None
    edit = Edit((), None, "ip prefix-list OWN seq 500 permit 0.0.0.0/0 le 32")
    return misconfigured(customer, [edit], f"the prefix-list OWN on {customer.name} lets every route out")
