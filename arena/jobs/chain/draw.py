"""Five to fifteen requests and incidents, each on the network as the earlier ones should leave it."""

from itertools import product
from random import Random

from arena.faults.catalogue import on
from arena.faults.model import Fault
from arena.faults.site import Site
from arena.jobs.chain import shift
from arena.jobs.chain.data import ChainStage
from arena.jobs.change.data import ChangeStage
from arena.jobs.change.draw import DRAWING as CHANGE
from arena.jobs.change.draw import requested, wanted_requests
from arena.jobs.drawing import Draft, NoRoom, is_of
from arena.jobs.fault_placement import place
from arena.task import MAX_STAGES, Task
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network
from arena.topologies.site.lans import with_spare

_FEWEST_STAGES, _CANDIDATES, _MOST_OF_A_KIND = 5, 5, 2


def _last_resort(site: Site, rng: Random) -> list[Fault]:
    """Nothing that an agent has set up can override a drop in a table of its own."""
    if not (flows := site.pings + site.services + site.full_size):
        return []
    flow = rng.choice(flows)
    table = f"inet t{rng.getrandbits(32):08x}"
    chain = f"add chain {table} input {{ type filter hook input priority 20; }}"
    rule = f"add rule {table} input ip saddr {site.address(flow.src)} drop"
    incident = on(
        site.network[flow.dst],
        cause=f"the table {table} on {flow.dst} drops traffic from {flow.src}",
        inject=f"nft 'create table {table}; {chain}; {rule}'",
        repair=f"nft delete table {table}",
    )
    return [incident.of_kind("second_table_drops")]


def _incident(network: Network, intent: Intent, focus: str | None, draft: Draft, rng: Random) -> ChainStage:
    focused, kinds = Site(network, intent, rng, focus), draft.kinds
    faults: list[Fault] = []
    # A host that was just isolated may have too few flows for several.
    for site, kind in product((focused, Site(network, intent, rng)), rng.sample(kinds, len(kinds))):
        is_new = all(fault.kind != kind.name for fault in faults)
        if is_new and len(faults) < _CANDIDATES and (placed := place(kind, site, rng)):
            inject = placed.incident.guarded or placed.incident.inject
            faults.append(placed.incident._replace(inject=inject).of_kind(kind.name))
    if not faults:
        raise NoRoom
    spares = (*faults[1:], *(f for f in _last_resort(focused, rng) if f.kind not in draft.settings.without))
    return ChainStage(intent=intent, faults=(faults[0],), spares=spares, reference=faults[0].repair)


def _touched(before: Network, intent: Intent, stage: ChangeStage) -> list[str]:
    """The hosts whose address or flows the request is about."""
    assert stage.request
    moved = [
        node.name
        for node in stage.request.plan.of_kind("host")
        if node.interfaces != before[node.name].interfaces
    ]
    return moved or sorted({flow.src for flow in set(stage.intent.flows) - set(intent.flows)})


def draw(draft: Draft, rng: Random) -> Task:
    if draft.design.has_history:
        return shift.draw(draft, rng)
    first, before = draft.network(rng)
    first = with_spare(first, rng)
    network, intent, focus = first, before, None
    waiting = wanted_requests(draft.settings) * _MOST_OF_A_KIND
    rng.shuffle(waiting)
    stages: list[ChainStage] = []
    for _ in range(rng.randint(_FEWEST_STAGES, MAX_STAGES)):
        stage = None
        if not stages or rng.random() < (0.4 if stages[-1].request else 0.7):
            while waiting and not stage:
                stage = requested(waiting.pop(), draft.design, network, intent, rng)
        if stage and stage.request:
            touched = _touched(network, intent, stage)
            focus = rng.choice(touched) if touched else None  # so that incidents strike what was built
            network, intent = stage.request.plan, stage.intent
            stages.append(ChainStage(**dict(stage)))
        else:
            stages.append(_incident(network, intent, focus, draft, rng))
    return draft.task(first, *stages, before=before)


DRAWING = CHANGE._replace(
    takes=lambda kind, design: kind.guarded and is_of(kind, design),
    draw=draw,
    fault_count_weights=(1,),
    objection=lambda design: None if design.has_history else CHANGE.objection(design),
)
