"""Requests that bring a new subnet into use."""

from collections.abc import Iterator, Sequence
from random import Random

from arena.jobs.change.data import ChangeStage, Condition, Request
from arena.jobs.change.requests.asking import asking
from arena.jobs.change.requests.flows import with_flows
from arena.protocol import Command, Flow
from arena.task import Shortcut
from arena.topologies.designs.base import Design
from arena.topologies.model.editing import connects_all
from arena.topologies.model.intent import PING_SIZE, Intent, Promise
from arena.topologies.model.network import Alias, End, Network, Node, Route
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.lans import Lan, Move, fresh_subnet, lans_of, spare_of
from arena.topologies.site.pair_sampling import MOST_HOSTS

_ALIKE = (
    " Where the table named filter, on any router or host, accepts or drops by the address of {}, it must do"
    " the same for {}."
)
_FOLLOWS = (
    " Where the table named filter, on any router or host, accepts or drops by the address of one of these"
    " hosts, it must do the same for the new address. Their other unlisted traffic is retired."
)


def _named_by_filters(network: Network) -> set[str]:
    return {each.src for each in network.unlisted if each.by_filter}


def _addressed(network: Network, name: str, interface: str, address: str, via: str = "") -> Network:
    """Linux forgets what went through an interface with its last address. `via` may have a mask."""
    node = network[name]
    ports = (p.model_copy(update={"address": address}) if p.name == interface else p for p in node.interfaces)
    routes = [route for route in node.routes if route.dev != interface]
    routes += [Route(prefix=DEFAULT, via=via.partition("/")[0], dev=interface)] if via else []
    pins = tuple(entry for entry in node.neighbours if entry.dev != interface)
    return network.replacing(node, interfaces=tuple(ports), routes=tuple(routes), neighbours=pins)


def _configuring(host: Node, *unwanted: Alias) -> Command:
    port = host.interfaces[0]
    lines = [f"ip address flush dev {port.name}", *(f"ip address del {alias}" for alias in unwanted)]
    lines += [
        f"ip address add {port.address} dev {port.name}",
        f"ip route replace default via {host.gateway}",
    ]
    return Command(host.name, " && ".join(lines))


def _without_unlisted(network: Network, lan: Lan) -> Network:
    for name in lan.hosts:
        network = network.replacing(network[name], aliases=())
    others = (
        each for each in network.unlisted if each.by_filter or {each.src, each.dst}.isdisjoint(lan.hosts)
    )
    return network.with_all(unlisted=tuple(others))


def _access_like(twin: str, lan: Lan, host: str, intent: Intent) -> Iterator[Promise]:
    """Less the twin's own services, and its flows within its LAN, which cross no router."""
    for promise in intent.promises:
        sources = tuple(name for name in promise.sources if name not in lan.hosts)
        destinations = tuple(name for name in promise.destinations if name not in lan.hosts)
        if twin in promise.sources and destinations:
            yield promise.model_copy(update={"sources": (host,), "destinations": destinations})
        if twin in promise.destinations and sources and not promise.port:
            yield promise.model_copy(update={"sources": sources, "destinations": (host,)})


def _pings_like(peers: Sequence[tuple[Lan, str]], lan: Lan, host: str, intent: Intent) -> Iterator[Flow]:
    """In a covering set, other hosts than the twin may stand for its LAN and for its gateway."""
    for home, peer in sorted(peers, key=lambda each: each[0] != lan):
        for promise in _access_like(peer, home, host, intent):
            if promise.port or promise.size != PING_SIZE:
                continue
            for flow in Intent(promises=(promise,)).flows:
                if home == lan or (
                    flow.expected == "reachable" and flow.src == host and flow.dst not in lan.hosts
                ):
                    yield flow


def attach_subnet(design: Design, network: Network, intent: Intent, rng: Random) -> ChangeStage | None:
    if not (spare := spare_of(network)):
        return None
    host, end = spare
    lans = [lan for lan in lans_of(network) if lan.router == end.node]
    if not (twins := [(lan, name) for lan in lans for name in lan.hosts if network[name].role == host.role]):
        return None
    named = _named_by_filters(network)
    lan, twin = rng.choice([each for each in twins if each[1] in named] or twins)
    move = Move(lan.subnet, fresh_subnet(network, lan.subnet, rng))
    address, gateway = move.of(str(network[twin].interfaces[0].address)), move.of(lan.gateway)

    def plugged(before: Network) -> Network:
        with_gateway = _addressed(before, end.node, end.interface, gateway)
        return _addressed(with_gateway, host.name, host.interfaces[0].name, address, gateway)

    prepared = design.prepared(network, move, end)
    alike = [each for each in network.unlisted if each.by_filter and each.src == twin]
    copies = (each.model_copy(update={"src": host.name}) for each in alike)
    plan = plugged(prepared).with_all(unlisted=(*network.unlisted, *copies))
    preparing = design.steps_between(network, prepared)
    plugging = (
        Command(end.node, f"ip address add {gateway} dev {end.interface}"),
        _configuring(plan[host.name]),
    )
    # Where default routes lead to the router, a subnet that no firewall knows of needs nothing more.
    shortcut = Shortcut(name="setting the addresses alone", commands=plugging)
    if (connects_all(plugged(network)) or not preparing) and host.role != "guests":
        shortcut = Shortcut(name="setting the host's address alone", commands=plugging[1:])
    text = (
        f"Attach the new subnet {move.new}. {host.name} is cabled to {end.interface} of {end.node}, and "
        f"neither end has an address yet. Give the router {gateway} and {host.name} {address}, with the "
        f"access that the intent lists, which is like that of {twin}."
        + _ALIKE.format(twin, host.name)
        * bool(alike)
    )
    wider = Intent(promises=(*intent.promises, *_access_like(twin, lan, host.name, intent)))
    if len(network.of_kind("host")) > MOST_HOSTS:
        wider = with_flows(wider, _pings_like(twins, lan, host.name, intent))
    return asking(
        Request(kind="attach_subnet", text=text, plan=plan, needs_a_look=bool(alike)),
        wider,
        (*preparing, *plugging),
        shortcut,
    )


def renumber(design: Design, network: Network, intent: Intent, rng: Random) -> ChangeStage | None:
    if len(lans := lans_of(network)) < 2:
        return None
    named = _named_by_filters(network)
    lan = rng.choice([lan for lan in lans if named.intersection(lan.hosts)] or lans)
    move = Move(lan.subnet, fresh_subnet(network, lan.subnet, rng))
    gateway = move.of(lan.gateway)
    prepared = design.prepared(network, move, End(node=lan.router, interface=lan.interface))
    plan = _addressed(prepared, lan.router, lan.interface, gateway)
    for name in lan.hosts:
        port = network[name].interfaces[0]
        plan = _addressed(plan, name, port.name, move.of(str(port.address)), gateway)
    plan = _without_unlisted(plan, lan)
    add = f"ip address add {gateway} dev {lan.interface}"
    delete = f"ip address del {lan.gateway} dev {lan.interface}"
    preparing = design.steps_between(network, prepared)
    moving = [
        _configuring(plan[name], *(a for a in network[name].aliases if a.dev == "lo")) for name in lan.hosts
    ]
    text = (
        f"Renumber the LAN of {' '.join(lan.hosts)} from {move.old} to {move.new}, its gateway on "
        f"{lan.router} too. Each machine keeps its place in the subnet. Flows to the old addresses are "
        "retired; flows from these hosts to other LANs are not." + _FOLLOWS * bool(network.unlisted)
    )
    gone = f"{' '.join((lan.router, *lan.hosts))} have no address in {move.old}"
    is_gone = f'[ -z "$(ip -o address show to {move.old})" ]'
    conditions = tuple(
        Condition(check="old_addresses", text=gone, command=Command(name, is_gone))
        for name in (lan.router, *lan.hosts)
    )
    at_once = Command(lan.router, f"{add} && {delete}")
    return asking(
        Request(
            kind="renumber",
            text=text,
            plan=plan,
            conditions=conditions,
            needs_a_look=not named.isdisjoint(lan.hosts),
        ),
        intent,
        (*preparing, Command(lan.router, add), *moving, Command(lan.router, delete)),
        Shortcut(name="moving the gateway at once", commands=(*preparing, at_once, *moving)),
    )
