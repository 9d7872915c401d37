"""One outage to write a test for: the flows from one machine that a fault breaks."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from arena.jobs.check.data import PATH, CheckStage, Outage
from arena.jobs.check.scripts import can_be_tested, leaving, reference_test
from arena.jobs.check.variants import MOST_FLOWS, spared, variants
from arena.jobs.drawing import Draft, Drawing, is_of
from arena.jobs.fault_gates import Rejected
from arena.jobs.fault_placement import place_several, what_it_breaks
from arena.protocol import Command, Flow
from arena.task import Shortcut, Task
from arena.topologies.designs.base import Design
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network

_FEW = 2  # flows, where each copy has daemons to start
_LOOK = "ip route show table all; ip rule; nft -s list ruleset; sysctl net.ipv4.ip_forward"


class _Source(NamedTuple):
    failing: Sequence[Flow]
    spared: Sequence[Flow]

    def drawbacks(self, network: Network) -> tuple[int, bool]:
        """Too many flows for a copy each; and "all beyond its own LAN", which is easily guessed."""
        lan = network[self.failing[0].src].interfaces[0].subnet
        is_cut_off = all(network[flow.dst].interfaces[0].subnet == lan for flow in self.spared)
        return max(len(self.failing), _FEW if network.has_daemons else MOST_FLOWS), is_cut_off


def _sources(broken: Sequence[Flow], intent: Intent, design: Design, rng: Random) -> Iterator[_Source]:
    """Those whose flows do not all fail, or a test of them all would need no look."""
    names = sorted({flow.src for flow in broken})
    for name in rng.sample(names, len(names)):
        failing = [flow for flow in broken if flow.src == name]
        tested = [flow for flow in failing if can_be_tested(flow, design)]
        if tested and (others := spared((flow for flow in intent.flows if flow.src == name), failing)):
            yield _Source(rng.sample(tested, len(tested)), others)


def _by_rote(machine: str) -> Shortcut:
    """It fails wherever the faulty machine's tables read as they do now."""
    test = f'echo "[ \\"\\$({{ {_LOOK}; }} | md5sum)\\" != \'$({{ {_LOOK}; }} | md5sum)\' ]" >{PATH}'
    return Shortcut(name="looking for the faulty setting", commands=(Command(machine, test),))


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    (placed,) = place_several(network, intent, 1, draft.kinds, rng)
    sources = _sources(what_it_breaks(network, intent, placed.fault), intent, draft.design, rng)
    if not (source := min(sources, key=lambda each: each.drawbacks(network), default=None)):
        raise Rejected("no machine has both flows that fail and flows that work", placed.kind.name)
    flows = source.failing
    outage = Outage(
        flow=str(flows[0]),
        flows=tuple(sorted(map(str, flows))),
        variants=tuple(variants(placed, flows, source.spared, draft.design, network, rng)),
    )
    stage = CheckStage(
        intent=intent,
        faults=(placed.fault,),
        reference=(leaving(flows[0].src, reference_test(flows, network)),),
        outage=outage,
        shortcuts=(_by_rote(placed.incident.repair[0].machine),),
    )
    return draft.task(network, stage, observe="complaint")


DRAWING = Drawing(draw, lambda kind, design: bool(kind.other_repair) and is_of(kind, design), (1,))
