"""Searches a fresh network for two to five faults, and writes the task around what it finds."""

from functools import partial
from random import Random

from arena.evidence import Evidence
from arena.faults.mutation.kinds import AUTOMATED
from arena.faults.mutation.mistakes import Chance
from arena.faults.mutation.survey import Survey
from arena.faults.outside.model import OUTSIDE, shutting
from arena.jobs.drawing import Draft, Drawing, NoRoom
from arena.jobs.oncall import automation
from arena.jobs.oncall.story import Story
from arena.jobs.search import beyond, hazards
from arena.jobs.search.bench import Bench, Seen, healthy
from arena.jobs.search.deck import Deck, has_turn
from arena.jobs.search.faults import Search, hurts
from arena.jobs.search.latent import Latent
from arena.task import Task
from arena.topologies.model.intent import Intent

_HEALTHY, _LATENT, _HAZARD = 0.06, 1, 1  # shares of the tasks in which each is looked for
_ENOUGH = 3  # faults


def _fill(
    search: Search, wanted: int, fewest: int, needs_outage: bool, is_automated: bool, rng: Random
) -> None:
    """What needs a quiet network is looked for first."""

    def room() -> int:
        return wanted - len(search.found) - needs_outage

    has_hazard = rng.random() < _HAZARD and room() >= 2
    if room() > 2 * has_hazard and rng.random() < _LATENT:
        latent = Latent(search, rng)
        while room() > 2 * has_hazard and latent.find():
            pass
    if has_hazard:
        hazards.find(search)
    if is_automated and not search.outage(automation.can_manage, automation.can_bring_back) and wanted == 1:
        raise NoRoom
    # Whoever tests the flows finds an outage, so one is enough unless there are too few faults.
    quiet = partial(search.detour, lambda mutation: mutation.is_subtle)
    for find in (search.outage, quiet, search.outage, search.detour, search.outage, search.outage)[
        is_automated:
    ]:
        if len(search.found) < (wanted if find is quiet or not hurts(search.state.evidence) else fewest):
            find()


def _search(bench: Bench, whole: Seen, survey: Survey, intent: Intent, draft: Draft, rng: Random) -> Story:
    kinds, is_chosen = _kinds(draft), draft.settings.kinds or draft.settings.faults

    def allows(chance: Chance) -> bool:
        if draft.settings.kinds:
            return chance.mistake in kinds or (AUTOMATED in kinds and chance.mistake == "wrong_value")
        return has_turn(chance.template, draft.seed, draft.number)

    deck = Deck(survey, allows, rng)
    if not is_chosen and Random(f"{draft.seed}/{draft.number}/healthy").random() < _HEALTHY:
        return Story(Search(bench, survey, intent, deck, whole), None, Evidence())
    outside, state = beyond.find(
        bench, survey.network, [kind for kind in kinds if kind in OUTSIDE], whole, rng
    )
    search = Search(bench, survey, intent, deck, state)
    search.at_stake += [outside.effect.lost] if outside and outside.drained else []
    needs_outage = draft.faults > 2 and not (outside and outside.drained)
    wanted = draft.faults - bool(outside)
    fewest = wanted if is_chosen else min(wanted, _ENOUGH - bool(outside))
    _fill(search, wanted, fewest, needs_outage, AUTOMATED in kinds, rng)
    start = search.state
    if outside and outside.drained:
        bench.run(shutting(outside.outside.link.a, "up"))
        start = bench.look() or start
        if set(outside.effect.lost).isdisjoint((start.evidence - search.state.evidence).lost):
            bench.run(outside.outside.mending)  # the others keep all traffic off it, so nothing would show it
            outside, start = None, bench.look() or start
    if len(search.found) + bool(outside) < (draft.faults if is_chosen else 2):
        raise NoRoom
    return Story(search, outside, start.evidence, AUTOMATED in kinds)


def _kinds(draft: Draft) -> list[str]:
    """Those that are templates too must wait for their turn, unless the user has named them."""
    names = (kind.name for kind in draft.kinds)
    return [name for name in names if draft.settings.kinds or has_turn(name, draft.seed, draft.number)]


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    if any(kind.name in _kinds(draft) and "wires" in kind.needs for kind in draft.kinds):
        network = beyond.with_wires(network, rng)
    with healthy(network, intent) as (bench, whole):
        story = _search(bench, whole, Survey(network, intent), intent, draft, rng)
    return draft.task(*story.told(rng), observe="complaint")


DRAWING = Drawing(
    draw,
    fault_count_weights=(0, 1, 2, 6, 11),
    objection=lambda design: None if design.has_history else "it needs a network with a history",
)
