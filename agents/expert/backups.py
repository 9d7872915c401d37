"""Routes that no listed flow needs today: backups, and those for prefixes that are routed like a LAN."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Interface, IPv4Network
from itertools import pairwise, product

from arena.agents.expert.blueprint import route_to
from arena.agents.expert.model import Model, Walk
from arena.agents.expert.state import Repair, Route, State
from arena.protocol import Cable, Flow

_METRIC_STEP = 10

Case = tuple[Cable | None, Flow]  # a ping, and the cable that it must do without


def _routes(state: State, prefix: IPv4Network) -> list[Route]:
    own = (route for route in state.routes if (route.table, route.prefix) == ("main", prefix))
    return sorted(own, key=lambda route: route.metric)


def _installed(name: str, state: State, routes: Sequence[Route]) -> Repair:
    slots = {("main", route.prefix, route.metric) for route in routes}
    kept = (route for route in state.routes if (route.table, route.prefix, route.metric) not in slots)
    command = "; ".join(f"ip route replace {route.text}" for route in routes)
    return Repair(name, command, replace(state, routes=(*routes, *kept)))


def _cases(model: Model) -> list[Case]:
    """Of each pair, in the directions in which the policy lets a ping start."""
    plan, planned = model.blueprint.plan, model.firewalls_only()
    found: dict[Case, None] = {}
    for line in plan.failover:
        for ends in (ends for pair in line.pairs for ends in (pair, pair[::-1])):
            flow = Flow(*ends, "icmp", None, plan.mtu, "reachable")
            if not planned.trace(flow).obstacle:
                found |= {(None, flow): None, (line.cable, flow): None}
    return list(found)


def _failures(model: Model, cases: Sequence[Case]) -> dict[Case, Walk]:
    found = {}
    for cable, flow in cases:
        walk = model.trace(flow)
        if cable and not walk.obstacle:
            if {cable.a.machine, cable.b.machine} not in map(set, pairwise(walk.machines)):
                continue
            walk = model.without_cable(cable.a).trace(flow)
        if walk.obstacle:
            found[cable, flow] = walk
    return found


def _alternatives(model: Model, name: str, lan: IPv4Network) -> Iterator[Repair]:
    """Each neighbour as the router's last choice for the LAN, and then each as its first."""
    state = model.states[name]
    old = _routes(state, lan)
    if not all(route.via for route in old):
        return
    hops, metrics = [(route.dev, route.via) for route in old], [route.metric for route in old]
    metrics.append(max(metrics, default=-_METRIC_STEP) + _METRIC_STEP)
    neighbours = model.blueprint.neighbours(name)
    orders = [[*hops, hop] for hop in neighbours] + [[hop, *hops] for hop in neighbours]
    for order in dict.fromkeys(tuple(dict.fromkeys(order)) for order in orders):
        if list(order) != hops:
            routes = [route_to(lan, *hop, metric) for hop, metric in zip(order, metrics, strict=False)]
            yield _installed(name, state, routes)


def _lans(model: Model, flow: Flow) -> list[IPv4Network]:
    return [model.blueprint.subnets[model.blueprint.address(name)] for name in (flow.dst, flow.src)]


def _improvements(model: Model, cases: Sequence[Case]) -> list[Repair]:
    """Changes to one router's routes to one LAN after which fewer of the failover lines' pings fail."""
    failing = _failures(model, cases)
    places = (
        (name, lan)
        for walk in failing.values()
        for name in reversed(walk.machines)
        for lan in _lans(model, walk.flow)
        if name in model.blueprint.routers
    )
    found = []
    for name, lan in dict.fromkeys(places):
        affected = [case for case in cases if lan in _lans(model, case[1])]
        wanted = [case for case in affected if case in failing]
        for repair in _alternatives(model, name, lan):
            if len(_failures(after := model.after(repair), wanted)) < len(wanted):
                found.append((len(_failures(after, affected)) - len(wanted), repair))
    return [repair for change, repair in sorted(found, key=lambda each: each[0]) if change < 0]


def reroutings(model: Model) -> Iterator[Repair]:
    """The best first. A way round may need a router that has no route at all, which must then get one."""
    cases = _cases(model)
    yield from (direct := _improvements(model, cases))
    if direct:
        return
    lans = dict.fromkeys(lan for _, flow in _failures(model, cases) for lan in _lans(model, flow))
    for name, lan in product(model.blueprint.routers, lans):
        if not model.states[name].routes_to(str(lan[0]), "main"):
            yield from (
                each for each in _alternatives(model, name, lan) if _improvements(model.after(each), cases)
            )


def _twins(model: Model) -> Iterator[tuple[IPv4Network, IPv4Network]]:
    """Each prefix outside the plan that a gateway sends to one of its LANs, with that LAN."""
    blueprint = model.blueprint
    planned = set(blueprint.subnets.values())
    for name in blueprint.routers:
        machine, onward = blueprint.machines[name], {dev for dev, _ in blueprint.neighbours(name)}
        for route in model.states[name].routes:
            is_to_a_lan = route.table == "main" and route.dev in machine.addresses.keys() - onward
            if is_to_a_lan and not any(map(route.prefix.overlaps, planned)):
                yield route.prefix, IPv4Interface(machine.addresses[route.dev]).network


def twin_routes(model: Model, name: str) -> Iterator[Repair]:
    """A LAN's routes for its twin, where the router has none. Each builds on the one before."""
    state = model.states[name]
    for prefix, lan in _twins(model):
        like = [route for route in _routes(state, lan) if route.via]
        if like and not state.routes_to(str(prefix[0]), "main"):
            repair = _installed(name, state, [route_to(prefix, r.dev, r.via, r.metric) for r in like])
            state = repair.after
            yield repair
