"""The audit of an intent with ways. It asks only for what is stated: a dropped line leaves no trace."""

from collections.abc import Collection, Iterator

from arena.lab.client import Lab
from arena.task import Stage
from arena.topologies.model.network import End
from arena.topologies.model.trials import Sample, Trial, as_trial
from arena.trials import classes
from arena.trials.outcomes import passed
from arena.trials.protection import cuts_worth_trying, without
from arena.trials.variety import Variety, some

_VARIANTS, _CLOSED, _CUTS, _FOR_A_CUT = 60, 120, 3, 60


def _variants(variety: Variety) -> Iterator[Trial]:
    """The listed flows from other ports, and the blocked ones at other sizes too."""
    for flow in variety.intent.flows:
        size = variety.size(flow.protocol) if flow.expected == "blocked" else flow.size
        port = variety.client_port() if flow.port else None
        yield as_trial(flow)._replace(size=size, source_port=port)


def _cuts(variety: Variety, stage: Stage, busy: Collection[End]) -> list[End]:
    """Those that expose a latent fault, and then some at the machines that were repaired."""
    known = {End(node=t.cut[0], interface=t.cut[1]): None for t in stage.exposing() if t.cut}
    near, far = {command.machine for command in stage.reference}, dict(variety.plan.cable_ends())
    others = cuts_worth_trying(variety.plan, stage.intent, busy, variety.rng)
    others.sort(key=lambda end: near.isdisjoint((end.node, far[end].node)))
    return list(known | dict.fromkeys(others))[: max(_CUTS, len(known))]


def draw(lab: Lab, stage: Stage, variety: Variety) -> Sample:
    """`lab` is as the reference leaves it, and has just been probed."""
    rng, busy = variety.rng, lab.busy()
    closed, _ = classes.learn(lab, variety)
    # Of several equal paths, what has no ports takes one by chance.
    intruders = [
        each
        for each in classes.must_be_blocked(closed, variety)
        if each.port or variety.plan.ports_tried == 1
    ]
    trials = [
        *some(list(_variants(variety)), _VARIANTS, rng),
        *some([each for each in intruders if not each.visitor], _CLOSED, rng),
        *stage.exposing(),
    ]
    for cut in _cuts(variety, stage, busy):
        trials += some(without(cut, stage.intent), _FOR_A_CUT, rng)
    kept = passed(lab, list(dict.fromkeys(trials)), variety.plan)
    return Sample(trials=tuple(kept), closed=classes.stated(closed, variety.hosts))
