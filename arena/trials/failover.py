"""What the healthy network still carries when it loses a cable."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations

import networkx as nx

from arena.lab.client import Lab
from arena.topologies.model.network import MTU, Link, Network
from arena.topologies.model.trials import Trial
from arena.trials.outcomes import passed
from arena.trials.variety import MIDDLE, Variety, some

_MOST_LANS, _MOST_CABLES = 10, 60
_BLOCKS, _DATAGRAMS = 2, 4  # for each cable


def _spare_cables(plan: Network, down: Collection[str]) -> list[Link]:
    """Between two routers or two switches, and with another way round."""
    links = [link for link in plan.links if str(link) not in down]
    # The controller's cables carry no traffic.
    links = [link for link in links if "host" not in (plan[link.a.node].kind, plan[link.b.node].kind)]
    graph = nx.MultiGraph((link.a.node, link.b.node) for link in links)
    bridges = set(map(frozenset, nx.bridges(graph)))
    alike = (link for link in links if plan[link.a.node].kind == plan[link.b.node].kind)
    return [link for link in alike if frozenset((link.a.node, link.b.node)) not in bridges]


def _pings(lab: Lab, variety: Variety, near: Collection[str]) -> list[Trial]:
    """One between each two LANs, in a direction in which the policy allows it."""
    lans = some(list(variety.lans.values()), _MOST_LANS, variety.rng)
    hosts = [variety.rng.choice([name for name in lan if name in near] or lan) for lan in lans]
    pairs = list(combinations(hosts, 2))
    both_ways = [
        Trial(*ends, "icmp", None, MTU, "reachable") for pair in pairs for ends in (pair, pair[::-1])
    ]
    allowed = {frozenset(trial[:2]): trial for trial in passed(lab, both_ways, variety.plan)}
    return [trial._replace(seen_as=None) for trial in allowed.values()]


def _datagrams(pings: Sequence[Trial], near: Collection[str], variety: Variety) -> list[Trial]:
    """Beside some of the pings, or a repair could lead round a fault and leave it on the second path."""
    rng = variety.rng
    ways = [ping._replace(src=a, dst=b) for ping in pings for a, b in (ping[:2], ping[1::-1])]
    ways = sorted(rng.sample(ways, len(ways)), key=lambda way: (way.src not in near, way.dst not in near))
    return [
        way._replace(protocol="udp", port=variety.port(MIDDLE), source_port=variety.client_port())
        for way in ways[:_DATAGRAMS]
    ]


def survivors(
    lab: Lab,
    variety: Variety,
    blocked: Sequence[Trial],
    down: Collection[str],
    near: Collection[str],
    slow: int,
) -> list[Trial]:
    """`down` are the cables that are so by plan. Under protocols only `slow` cables are tried, those at the
    machines in `near` first.
    """
    plan, rng = variety.plan, variety.rng
    cables = _spare_cables(plan, down)
    cables = sorted(
        rng.sample(cables, len(cables)), key=lambda link: not {link.a.node, link.b.node} & {*near}
    )
    if not cables or not (pings := _pings(lab, variety, near)):
        return []
    groups = []
    for link in cables[: slow if plan.adjacencies else _MOST_CABLES]:
        cuts = [(end.node, end.interface) for end in rng.sample([link.a, link.b], 2)]
        trials = [*pings, *some(blocked, _BLOCKS, rng)]
        groups += [
            [each._replace(cut=cut) for cut in cuts[: 1 if plan.adjacencies else 2]] for each in trials
        ]
    good = set(passed(lab, [trial for group in groups for trial in group], plan))
    # The brief promises a pair whichever end is shut.
    kept = [trial for group in groups if good.issuperset(group) for trial in group]
    if plan.adjacencies:
        return kept
    promised: dict[tuple[str, str] | None, list[Trial]] = defaultdict(list)
    for trial in (
        group[0] for group in groups if good.issuperset(group) and group[0].expected == "reachable"
    ):
        promised[trial.cut].append(trial)
    return kept + passed(
        lab, [each for own in promised.values() for each in _datagrams(own, near, variety)], plan
    )


def stated(trials: Sequence[Trial], plan: Network) -> dict[Link, list[tuple[str, str]]]:
    """The pairs that survive each cable, by the first host of each one's LAN."""
    if plan.adjacencies or plan.is_learned:
        return {}
    hosts = [node for node in plan.of_kind("host") if node.interfaces[0].address]
    first = {node.interfaces[0].subnet: node.name for node in reversed(hosts)}
    order = {node.name: number for number, node in enumerate(hosts)}
    pairs = defaultdict(set)
    for trial in (trial for trial in trials if trial.cut and trial.expected == "reachable"):
        a, b = sorted((first[plan[name].interfaces[0].subnet] for name in trial[:2]), key=order.__getitem__)
        pairs[trial.cut].add((a, b))
    found = {
        link: pairs[link.a.node, link.a.interface] | pairs[link.b.node, link.b.interface]
        for link in plan.links
    }
    return {
        link: sorted(each, key=lambda pair: [order[name] for name in pair])
        for link, each in found.items()
        if each
    }
