"""The audit of a user's lab, whose intent was learned, and whose machines may all be routers."""

from collections.abc import Collection
from random import Random

import networkx as nx

from arena.lab.client import Lab
from arena.task import Stage
from arena.topologies.model.network import End, Network
from arena.topologies.model.trials import Sample, as_trial
from arena.trials import classes
from arena.trials.outcomes import passed
from arena.trials.variety import Variety, some

_HOSTS, _HOSTS_OF_SWEEPS = 20, 6  # between which all other traffic is tried
_TRIALS, _TRIALS_OF_SWEEPS = 200, 40  # of one sort
_CUTS, _SLOW_CUTS = 8, 2


def _cuts(plan: Network, near: Collection[str], rng: Random) -> list[End]:
    """One end of each cable that has a way round, those at the machines in `near` first."""
    links = [link for link in plan.links if str(link) not in plan.unjudged]
    bridges = set(map(frozenset, nx.bridges(nx.MultiGraph((link.a.node, link.b.node) for link in links))))
    links = [
        link for link in rng.sample(links, len(links)) if frozenset((link.a.node, link.b.node)) not in bridges
    ]
    links.sort(key=lambda link: link.a.node not in near and link.b.node not in near)
    ends = [link.b if plan[link.a.node].kind == "switch" else link.a for link in links]
    return ends[: _SLOW_CUTS if plan.converges else _CUTS]


def draw(lab: Lab, stage: Stage, variety: Variety) -> Sample:
    plan, rng = variety.plan, variety.rng
    hosts, most = (_HOSTS, _TRIALS) if plan.ports_tried == 1 else (_HOSTS_OF_SWEEPS, _TRIALS_OF_SWEEPS)
    near = {command.machine for command in stage.reference}
    chosen = sorted(rng.sample(variety.hosts, len(variety.hosts)), key=lambda name: name not in near)[:hosts]
    variety.hosts = [name for name in variety.hosts if name in chosen]
    closed, others = classes.learn(lab, variety)
    listed = [as_trial(flow) for flow in variety.intent.flows]
    variants = [each._replace(source_port=variety.client_port()) for each in listed if each.port]
    variants += [each for each in listed if each.expected == "blocked" and not each.port]  # past its source
    unlisted = [*classes.must_work(others, variety), *classes.must_be_blocked(closed, variety)]
    # An intent has no ping if equal paths, or a rule, would leave one to chance.
    has_pings = any(not each.port for each in listed)
    unlisted = [each for each in unlisted if not each.visitor and (each.port or has_pings)]
    trials = [*some(variants, most, rng), *some(unlisted, 2 * most, rng)]
    for end in _cuts(plan, near, rng):
        trials += [each._replace(cut=(end.node, end.interface)) for each in some(listed, most, rng)]
    # One with several addresses sends from another if a repair gives it another way.
    kept = (
        each if len(plan[each.src].addresses) == 1 and plan.ports_tried == 1 else each._replace(seen_as=None)
        for each in passed(lab, list(dict.fromkeys(trials)), plan)
    )
    return Sample(trials=tuple(kept), closed=classes.stated(closed, variety.hosts))
