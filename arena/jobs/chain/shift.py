"""One shift on call for a network with a history: incidents that a search has found, one after another."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.jobs.chain.data import ChainStage
from arena.jobs.drawing import Draft, NoRoom
from arena.jobs.monitoring.draw import draw_records, with_history
from arena.jobs.search.bench import Bench, healthy
from arena.jobs.search.deck import Deck
from arena.jobs.search.faults import Search
from arena.records import Records
from arena.task import Task

_STAGES, _SPARES, _MOST_MISSES = (5, 8), 2, 6
_OUTAGES = 0.75  # of the incidents. The rest only send traffic the wrong way
_INNOCENT_AT_FIRST, _INNOCENT_LATER = 40, 5


def _can_strike(mutation: Mutation) -> bool:
    return mutation.guarded is not None


def _incidents(bench: Bench, search: Search, rng: Random) -> Iterator[Mutation]:
    """Each by itself on the healthy network, and each of another template."""
    whole, misses = search.state, 0
    while misses < _MOST_MISSES:
        bench.rounds = 0
        if not (search.outage(suits=_can_strike) if rng.random() < _OUTAGES else search.detour(_can_strike)):
            misses += 1
            continue
        found, broken, search.state = search.found.pop(), search.state, whole
        if search.drop(found.mutation, broken) and not found.effect.meets_intent:
            search.deck.retire(found.mutation.template)
            yield found.mutation


def _fault(mutation: Mutation) -> Fault:
    return mutation.fault().model_copy(update={"inject": (mutation.guarded,)})


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    survey, count, kinds = Survey(network, intent), rng.randint(*_STAGES), {kind.name for kind in draft.kinds}
    deck = Deck(survey, lambda chance: chance.mistake in kinds, rng)
    with healthy(network, intent) as (bench, whole):
        found = list(
            islice(_incidents(bench, Search(bench, survey, intent, deck, whole), rng), count + _SPARES)
        )
    if len(found) < _STAGES[0] + _SPARES:
        raise NoRoom
    spares = found[-_SPARES:]
    stages: list[ChainStage] = []
    for mutation in found[:-_SPARES]:
        innocent = deck.innocent(_INNOCENT_LATER if stages else _INNOCENT_AT_FIRST)
        changes = [each.subjects for each in (mutation, *innocent)]  # a spare that strikes has no entry
        records = Records() if stages else draw_records(network, intent, Evidence(), rng)
        fault = _fault(mutation)
        stages.append(
            ChainStage(
                intent=intent,
                faults=(fault,),
                spares=tuple(map(_fault, spares)),
                reference=fault.repair,
                records=with_history(records, changes, rng),
            )
        )
    return draft.task(network, *stages, before=intent, observe="complaint")
