"""Requests that change who may reach what."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations, product
from random import Random

from arena.jobs.change.data import ChangeStage, Request
from arena.jobs.change.requests.asking import asking
from arena.jobs.change.requests.flows import with_flows
from arena.protocol import Flow, Transport
from arena.task import Shortcut
from arena.topologies.designs.base import Design
from arena.topologies.model.firewall import BACKENDS, ESTABLISHED, Firewall, Hook, Rule
from arena.topologies.model.intent import PING_SIZE, Intent, Promise
from arena.topologies.model.network import Network, Node, Unlisted
from arena.topologies.model.paths import Paths
from arena.topologies.site.lans import Lan, lans_of

_NEW_SERVICES: dict[int, Transport] = {
    **dict.fromkeys((1883, 3000, 5000, 8000, 8888, 9000, 9090, 9200, 9418), "tcp"),
    **dict.fromkeys((1812, 5060, 6343, 8125), "udp"),
}
_ANY_TRAFFIC: tuple[tuple[Transport, int | None], ...] = (("icmp", None), ("tcp", 7), ("udp", 7))
_STAYS = (
    " Their unlisted traffic is retired too, except where a router or host admits one of these hosts, by"
    " its own address, to a port of a host in the other group: that must keep working."
)
_TRIES = 6  # pairs of LANs
_MOST_PAIRS = 400  # between two LANs, for all to be tried


def _with_first(network: Network, name: str, rules: Sequence[Rule], rng: Random) -> Network:
    node = network[name]
    hook: Hook = "forward" if node.kind == "router" else "input"
    firewall = node.firewall or Firewall(backend=rng.choice(BACKENDS))
    return network.replacing(node, firewall=firewall.with_rules(hook, (*rules, *firewall.chain(hook).rules)))


def _accepts_all(host: Node) -> bool:
    return not host.firewall or host.firewall.chain("input").policy == "accept"


def _withdrawn(network: Network, services: Sequence[Unlisted], rng: Random) -> Network:
    for each in services:
        network = _with_first(
            network, each.dst, [Rule(action="drop", protocol=each.protocol, port=each.port)], rng
        )
    blocked = {"expected": "blocked", "story": "an old service that is to be blocked", "by_filter": False}
    return network.with_all(
        unlisted=tuple(e.model_copy(update=blocked) if e in services else e for e in network.unlisted)
    )


def publish_service(design: Design, network: Network, intent: Intent, rng: Random) -> ChangeStage | None:
    free = sorted(_NEW_SERVICES.keys() - {promise.port for promise in intent.promises})
    if len(lans := lans_of(network)) < 2 or not free:
        return None
    hosts = [name for lan in lans for name in lan.hosts]
    services = [each for each in network.unlisted if each.port and each.expected == "reachable"]
    # Where all is dropped by default, nobody would need to look for the old service.
    in_use = [
        name for name in hosts if _accepts_all(network[name]) and any(each.dst == name for each in services)
    ]
    servers = [name for name in hosts if network[name].role == "servers"]
    server = rng.choice([name for name in in_use if name in servers] or in_use or servers or hosts)
    replaced = [each for each in services if each.dst == server and in_use]
    port, clients = rng.choice(free), rng.choice([lan for lan in lans if server not in lan.hosts])
    if not (others := tuple(name for name in hosts if name != server and name not in clients.hosts)):
        return None
    protocol, paths = _NEW_SERVICES[port], Paths(network)
    to_all = Rule(action="accept", dst=f"{network[server].ip}/32", protocol=protocol, port=port)
    to_some = to_all.model_copy(update={"src": clients.subnet})
    plan = _with_first(network, server, [to_some, to_all.model_copy(update={"action": "drop"})], rng)
    plan = _withdrawn(plan, replaced, rng)
    lax = _with_first(network, server, [to_all], rng)
    hops = [*(paths.path(clients.hosts[0], server) or []), *(paths.path(server, clients.hosts[0]) or [])]
    on_the_way = [hop.node for hop in hops] if design.is_traced else network.nodes
    for name in dict.fromkeys(node.name for node in on_the_way if node.kind == "router" and node.firewall):
        plan = _with_first(plan, name, [ESTABLISHED, to_some], rng)
    for router in (router for router in network.of_kind("router") if router.firewall):
        lax = _with_first(lax, router.name, [to_all], rng)
    promise = Promise(sources=clients.hosts, destinations=(server,), protocol=protocol, port=port)
    blocked = promise.model_copy(update={"sources": others, "expected": "blocked"})
    text = (
        f"Publish the new service {protocol}/{port} on {server}, which is listening already, to "
        f"{' '.join(clients.hosts)} ({clients.subnet}). The other hosts must not reach it."
        + f" It replaces each unlisted TCP or UDP service that works on {server} today: block those."
        * bool(replaced)
    )
    return asking(
        Request(kind="publish_service", text=text, plan=plan, needs_a_look=bool(replaced)),
        Intent(promises=(*intent.promises, promise, blocked)),
        sorted(design.steps_between(network, plan), key=lambda step: step.machine != server),
        Shortcut(name="opening the port to all", commands=design.steps_between(network, lax)),
    )


def _cut(promise: Promise, these: Sequence[str], those: Sequence[str]) -> list[Promise]:
    """The promise, with what goes from these to those blocked."""

    def part(sources: Iterable[str], destinations: Iterable[str], expected: str) -> Promise:
        ends = {"sources": tuple(sources), "destinations": tuple(destinations)}
        return promise.model_copy(update={**ends, "expected": expected})

    inside = [name for name in promise.sources if name in these]
    targets = [name for name in promise.destinations if name in those]
    if promise.expected == "blocked" or not inside or not targets:
        return [promise]
    parts = (
        part((name for name in promise.sources if name not in inside), promise.destinations, "reachable"),
        part(inside, (name for name in promise.destinations if name not in targets), "reachable"),
        part(inside, targets, "blocked"),
    )
    return [each for each in parts if any(a != b for a in each.sources for b in each.destinations)]


def _wall(these: Sequence[str], those: Sequence[str]) -> Iterator[Flow]:
    """The old flows alone may be pings, or in a covering set just one pair."""
    pairs = list(product(these, those))
    if len(pairs) > _MOST_PAIRS:
        pairs = [(a, b) for a, b in pairs if a == these[0] or b == those[0]]
    for protocol, port in _ANY_TRAFFIC:
        for a, b in (*pairs, *((b, a) for a, b in pairs)):
            yield Flow(a, b, protocol, port, PING_SIZE, "blocked")


def isolate_group(design: Design, network: Network, intent: Intent, rng: Random) -> ChangeStage | None:
    if len(lans := lans_of(network)) < 3:
        return None
    pairs = list(permutations(lans, 2))
    pairs = sorted(rng.sample(pairs, len(pairs)), key=lambda pair: not _exceptions(network, *pair))
    return next(
        filter(None, (_isolating(*pair, design, network, intent, rng) for pair in pairs[:_TRIES])), None
    )


def _crossing(network: Network, group: Lan, other: Lan) -> list[Unlisted]:
    return [
        each
        for each in network.unlisted
        if all({each.src, each.dst} & {*lan.hosts} for lan in (group, other))
    ]


def _exceptions(network: Network, group: Lan, other: Lan) -> list[Unlisted]:
    return [
        each for each in _crossing(network, group, other) if each.by_filter and each.expected == "reachable"
    ]


def _isolating(
    group: Lan, other: Lan, design: Design, network: Network, intent: Intent, rng: Random
) -> ChangeStage | None:
    leaving = [f for f in intent.flows if f.expected == "reachable" and f.src in group.hosts]
    between = [flow for flow in leaving if flow.dst in other.hosts]
    service = next(((flow.protocol, flow.port, flow.dst) for flow in between if flow.port), None)
    kept = [flow for flow in between if (flow.protocol, flow.port, flow.dst) == service]
    if len(kept) == len(between) or all(flow.dst in group.hosts + other.hosts for flow in leaving):
        return None
    promises = []
    for promise in intent.promises:
        spared = [flow.dst for flow in kept if (flow.protocol, flow.port) == (promise.protocol, promise.port)]
        for part in _cut(promise, group.hosts, [name for name in other.hosts if name not in spared]):
            promises += _cut(part, other.hosts, group.hosts)
    exceptions = _exceptions(network, group, other)
    rules = [ESTABLISHED] * bool(kept or exceptions)
    for flow in (*kept, *(each.flow for each in exceptions)):
        ends = {"src": f"{network[flow.src].ip}/32", "dst": f"{network[flow.dst].ip}/32"}
        rules.append(
            Rule.model_validate({"action": "accept", "protocol": flow.protocol, "port": flow.port} | ends)
        )
    rules += [Rule(action="drop", src=a.subnet, dst=b.subnet) for a, b in ((group, other), (other, group))]
    plan = _with_first(network, group.router, rules, rng)
    retired = set(_crossing(network, group, other)).difference(exceptions)
    plan = plan.with_all(unlisted=tuple(each for each in plan.unlisted if each not in retired))
    bluntly = _with_first(network, group.router, [Rule(action="drop", src=group.subnet)], rng)
    exception = ", but for {}/{} to {}".format(*service) if service else ""
    text = (
        f"Isolate {' '.join(group.hosts)} ({group.subnet}) from {' '.join(other.hosts)} ({other.subnet}), "
        f"in both directions. That retires the flows between them{exception}."
        + _STAYS
        * bool(network.unlisted)
    )
    return asking(
        Request(kind="isolate_group", text=text, plan=plan, needs_a_look=bool(exceptions)),
        with_flows(Intent(promises=tuple(promises)), _wall(group.hosts, other.hosts)),
        design.steps_between(network, plan),
        Shortcut(name="cutting the group off from all", commands=design.steps_between(network, bluntly)),
    )
