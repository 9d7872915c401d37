"""Checks a sketch's machines and cables, and leaves out the cables that a Linux bridge cannot have."""

from collections import defaultdict
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import networkx as nx
from networkx.utils import UnionFind

from arena.errors import InputError
from arena.topologies.files.names import is_valid
from arena.topologies.files.parsed import (
    MAX_OF_KIND,
    Cable,
    Machine,
    Plug,
    Sketch,
    check_count,
    check_size,
    quoted,
)

MAX_HOPS = 50  # a packet's TTL is 64, and the best path is not always the shortest
# Working out the routes takes time for each of these and each subnet.
_MOST_ROUTES, _MOST_PEERINGS = 5000, 2000


class Member(NamedTuple):
    where: str
    plug: Plug
    is_switched: bool


Segment = list[Member]  # the interfaces of hosts and routers that share a subnet


def segments(sketch: Sketch) -> list[Segment]:
    switches, joined = set(sketch.of_kind("switch")), UnionFind()
    for _, a, b in sketch.cables:
        if a.node in switches and b.node in switches:
            joined.union(a.node, b.node)
    found: dict[object, Segment] = defaultdict(list)
    for number, (where, *plugs) in enumerate(sketch.cables):
        key = next((joined[plug.node] for plug in plugs if plug.node in switches), number)
        for plug in plugs:
            if plug.node not in switches:
                found[key].append(Member(plug.where or where, plug, key != number))
    return list(found.values())


def leave_out(sketch: Sketch, numbers: Sequence[int], why: str) -> None:
    ends = (
        (sketch.machines[plug.node].title for plug in (sketch.cables[at].a, sketch.cables[at].b))
        for at in numbers
    )
    if listed := ", ".join(" -- ".join(pair) for pair in ends):
        sketch.remarks.append(f"left out {why}: {listed}")
    sketch.cables = [cable for at, cable in enumerate(sketch.cables) if at not in numbers]


def check_role(machine: Machine) -> None:
    if machine.role and not is_valid(machine.role):
        raise InputError(
            f"{machine.where}: the role {machine.role!r:.40} must be one plain word of up to 15 letters"
        )


def _check_machine(machine: Machine) -> None:
    about = f"{machine.where}: {machine.title} is a {machine.kind}"
    if machine.kind == "switch" and (machine.address or machine.routes):
        raise InputError(f"{about}, which takes no address and no route")
    if machine.role and machine.kind != "host":
        raise InputError(f"{about}, and only a host takes a role")
    check_role(machine)


def _check_ends(sketch: Sketch) -> None:
    seen = set()
    for where, *plugs in sketch.cables:
        for node, interface, address, _ in plugs:
            if node not in sketch.machines:
                raise InputError(f"{where}: a link ends at {quoted(node)}, which is not among the nodes")
            title = sketch.machines[node].title
            if address and sketch.machines[node].kind == "switch":
                raise InputError(f"{where}: {title} is a switch, whose ports take no address")
            if interface and (node, interface) in seen:
                raise InputError(f"{where}: {quoted(interface)} on {title} has two links")
            seen.add((node, interface))


def _address_first_interfaces(sketch: Sketch) -> None:
    waiting = {name: machine for name, machine in sketch.machines.items() if machine.address}

    def addressed(cable: Cable, plug: Plug) -> Plug:
        if not (machine := waiting.pop(plug.node, None)):
            return plug
        if plug.address not in (None, machine.address):
            raise InputError(
                f"{cable.where}: the first interface of {machine.title} has both {plug.address:.40} and "
                f"{machine.address:.40}"
            )
        return plug._replace(address=machine.address, where=machine.where)

    sketch.cables = [c._replace(a=addressed(c, c.a), b=addressed(c, c.b)) for c in sketch.cables]


def _break_loops(sketch: Sketch) -> None:
    """Bridges here run no spanning tree, which would take half a minute after each step."""
    switches, joined, loops = set(sketch.of_kind("switch")), UnionFind(), []
    for at, (_, a, b) in enumerate(sketch.cables):
        if a.node in switches and b.node in switches:
            if joined[a.node] == joined[b.node]:
                loops.append(at)
            joined.union(a.node, b.node)
    leave_out(sketch, loops, "links that close a loop of switches, as spanning tree would")
    # Two interfaces of one machine in one subnet would both answer ARP, and chance would decide.
    seen, twins = set(), []
    for at, (_, a, b) in sorted(
        enumerate(sketch.cables), key=lambda c: not (c[1].a.address or c[1].b.address)
    ):
        for near, far in ((a, b), (b, a)):
            is_host = sketch.machines[near.node].kind == "host"
            if near.node not in switches and (far.node in switches or is_host):
                if (key := (near.node, joined[far.node])) in seen and not near.address:
                    twins.append(at)
                seen.add(key)
    leave_out(sketch, sorted(set(twins)), "second links from a machine to one segment")


def _check_shape(sketch: Sketch) -> None:
    graph = sketch.graph()
    main = max(nx.connected_components(graph), key=len)
    if apart := [name for name in sketch.machines if name not in main]:
        anchor = next(machine.title for name, machine in sketch.machines.items() if name in main)
        raise InputError(
            f"{sketch.machines[apart[0]].where}: the network is not connected: no link leads from {anchor} "
            f"to {sketch.titles(apart)}"
        )
    hosts = sketch.of_kind("host")
    for host in hosts:
        if graph.degree(host) > 1:
            raise InputError(
                f"{sketch.machines[host].where}: the host {sketch.machines[host].title} has links to "
                f"{sketch.titles(graph[host])}; a host takes one link, so remove the rest or make it a router"
            )
    if len(hosts) < 2 and len(sketch.of_kind("router")) < len(sketch.machines):
        raise InputError(
            f"{sketch.where} needs at least two hosts, or else only routers, which are given LANs"
        )
    routers = set(sketch.of_kind("router"))
    if len(routers) > MAX_HOPS:
        for start, far in nx.all_pairs_dijkstra_path_length(graph, weight=lambda a, b, _: int(b in routers)):
            if far[end := max(far, key=far.get)] > MAX_HOPS:
                raise InputError(
                    f"{sketch.where}: {far[end]} routers lie between {sketch.titles([start])} and "
                    f"{sketch.titles([end])}; a path may have at most {MAX_HOPS}"
                )


def check_route_count(sketch: Sketch) -> None:
    check_count(sketch.where, sum(len(m.routes) for m in sketch.machines.values()), "routes", _MOST_ROUTES)


def _check_routing(sketch: Sketch) -> None:
    check_route_count(sketch)
    routers = set(sketch.of_kind("router"))
    pairs = sum(comb(sum(member.plug.node in routers for member in each), 2) for each in segments(sketch))
    check_count(sketch.where, pairs, "pairs of routers that share a subnet", _MOST_PEERINGS)


def tidy(sketch: Sketch) -> None:
    if not sketch.machines:
        raise InputError(f"{sketch.where} has no nodes")
    check_size(sketch.where, len(sketch.machines), len(sketch.cables))
    for kind, most in MAX_OF_KIND.items():
        check_count(sketch.where, sum(m.kind == kind for m in sketch.machines.values()), f"{kind}s", most)
    for machine in sketch.machines.values():
        _check_machine(machine)
    _check_ends(sketch)
    loops = [at for at, cable in enumerate(sketch.cables) if cable.a.node == cable.b.node]
    leave_out(sketch, loops, "links from a node to itself")
    _address_first_interfaces(sketch)
    _break_loops(sketch)
    _check_routing(sketch)
    _check_shape(sketch)
