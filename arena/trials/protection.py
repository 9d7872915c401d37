"""The trials of the promise that protected flows survive the loss of a cable."""

from collections.abc import Collection
from random import Random

from arena.topologies.model.intent import Intent
from arena.topologies.model.network import End, Network
from arena.topologies.model.trials import Trial, as_trial


def without(cut: End, intent: Intent) -> list[Trial]:
    """What must work or stay blocked while that interface is shut."""
    lines = (line for line in intent.promises if line.is_protected or line.expected == "blocked")
    flows = (line.flow(a, b) for line in lines for a in line.sources for b in line.destinations if a != b)
    return [as_trial(flow)._replace(cut=(cut.node, cut.interface)) for flow in flows]


def is_preferred(end: End, network: Network, intent: Intent) -> bool:
    """Whether some traffic should take its cable."""
    ends = {end, dict(network.cable_ends())[end]}
    return any(way.rule == "prefers" and not ends.isdisjoint(way.places) for way in intent.ways)


def cuts_worth_trying(network: Network, intent: Intent, busy: Collection[End], rng: Random) -> list[End]:
    """Our ends of the cables that carry traffic and are no host's. Those of a preferred way come first."""
    cuts = []
    for link in rng.sample(network.links, len(network.links)):
        near, far = sorted((link.a, link.b), key=lambda end: network[end.node].is_foreign)
        if near in busy and not network[near.node].is_foreign:
            cuts += [near] * ("host" not in (network[near.node].kind, network[far.node].kind))
    return sorted(cuts, key=lambda end: not is_preferred(end, network, intent))
