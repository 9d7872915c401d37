"""Searches a fresh network for two to five faults, and writes the task around what it finds."""

from functools import partial
from random import Random
from typing import NamedTuple

from arena.evidence import Evidence
from arena.faults.mutation.kinds import AUTOMATED
from arena.faults.mutation.leftovers import LEFTOVERS
from arena.faults.mutation.mistakes import Chance
from arena.faults.mutation.survey import Survey
from arena.faults.outside.model import OUTSIDE, shutting
from arena.jobs.drawing import Draft, Drawing, NoRoom
from arena.jobs.oncall import automation
from arena.jobs.oncall.story import Story
from arena.jobs.search import beyond, hazards
from arena.jobs.search.bench import Bench, Seen, healthy
from arena.jobs.search.beyond import Beyond
from arena.jobs.search.deck import UNSEEN, Deck, has_turn, is_subtle
from arena.jobs.search.faults import Search, hurts
from arena.jobs.search.forgotten import Forgotten
from arena.jobs.search.latent import Latent
from arena.task import Task
from arena.topologies.model.intent import Intent

# The shares of the tasks in which each is looked for.
_HEALTHY, _LATENT, _HAZARD, _DRAINED, _SHELTERED_LEFTOVER = 0.06, 0.3, 1, 0.85, 0.8
_ENOUGH = 3  # faults


class _Wanted(NamedTuple):
    """What the search in our own machines looks for: how many faults, and which sorts among them."""

    most: int
    fewest: int
    outage: bool
    hazard: bool
    leftover: str | None
    automation: bool


def _hide(search: Search, wanted: _Wanted, rng: Random) -> None:
    """The faults that lose nothing yet. They are looked for first, on a quiet network."""

    def room() -> int:
        return wanted.most - len(search.found) - wanted.outage

    def needs_hazard() -> bool:
        return wanted.hazard and room() >= 2 and all(each.role != "sheltered" for each in search.found)

    if wanted.leftover and room():
        forgotten = Forgotten(search, wanted.leftover, rng)
        ways = [forgotten.latent, *[forgotten.sheltered] * (room() >= 2)]
        if needs_hazard() and rng.random() < _SHELTERED_LEFTOVER:
            ways.reverse()
        any(way() for way in ([forgotten.outage] if wanted.most == 1 and not wanted.outage else ways))
    if room() > 2 * needs_hazard() and rng.random() < _LATENT:
        Latent(search, rng).find()
    if needs_hazard():
        hazards.find(search)


def _fill(search: Search, wanted: _Wanted, rng: Random) -> None:
    _hide(search, wanted, rng)
    is_brought_back = wanted.automation and search.outage(automation.can_manage, automation.can_bring_back)
    if wanted.automation and not is_brought_back and wanted.most == 1:
        raise NoRoom
    # Whoever tests the flows finds an outage, so one is enough unless there are too few faults.
    quiet = partial(search.detour, is_subtle)
    finders = search.outage, quiet, search.outage, search.detour, search.outage, search.outage
    for find in finders[wanted.automation :]:
        is_needed = find is quiet or not hurts(search.state.evidence)
        if len(search.found) < (wanted.most if is_needed else wanted.fewest):
            find()


def _reopened(bench: Bench, search: Search, outside: Beyond) -> tuple[Beyond | None, Seen]:
    """The search has had its cable shut. This is how the agent finds the network."""
    bench.run(shutting(outside.outside.link.a, "up"))
    start, shut = bench.look() or search.state, search.state.evidence
    if outside.drain:
        if hurts(start.evidence - shut) or hurts(shut - start.evidence):  # a fault has undone the drain
            raise NoRoom
    elif set(outside.effect.lost).isdisjoint((start.evidence - shut).lost):
        bench.run(outside.outside.mending)  # the others keep all traffic off it, so nothing would show it
        return None, bench.look() or start
    return outside, start


def _search(bench: Bench, whole: Seen, survey: Survey, intent: Intent, draft: Draft, rng: Random) -> Story:
    kinds, is_chosen = _kinds(draft), draft.settings.kinds or draft.settings.faults

    def allows(chance: Chance) -> bool:
        if draft.settings.kinds:
            return chance.mistake in kinds or (AUTOMATED in kinds and chance.mistake == "wrong_value")
        is_left_out = chance.mistake in draft.settings.without
        return not is_left_out and has_turn(chance.template, draft.seed, draft.number)

    deck = Deck(survey, allows, rng)
    if not is_chosen and Random(f"{draft.seed}/{draft.number}/healthy").random() < _HEALTHY:
        return Story(Search(bench, survey, intent, deck, whole), None, Evidence())
    is_drained = draft.faults > 1 and rng.random() < _DRAINED
    outside, state = beyond.find(bench, survey, [k for k in kinds if k in OUTSIDE], whole, is_drained, rng)
    search = Search(bench, survey, intent, deck, state)
    search.at_stake += [outside.effect.lost] if outside and outside.shut else []
    most, leftovers = draft.faults - bool(outside), [kind for kind in kinds if kind in LEFTOVERS]
    wanted = _Wanted(
        most,
        fewest=most if is_chosen else min(most, _ENOUGH - bool(outside)),
        outage=draft.faults > 2 and not (outside and outside.shut and not outside.drain),
        hazard=not (outside and outside.drain) and rng.random() < _HAZARD,
        leftover=rng.choice(leftovers) if leftovers else None,
        automation=AUTOMATED in kinds,
    )
    _fill(search, wanted, rng)
    outside, start = (
        _reopened(bench, search, outside) if outside and outside.shut else (outside, search.state)
    )
    if len(search.found) + bool(outside) < (draft.faults if is_chosen else 2):
        raise NoRoom
    return Story(search, outside, start.evidence, AUTOMATED in kinds)


def _kinds(draft: Draft) -> list[str]:
    """Those that are templates too must wait for their turn, unless the user has named them."""
    names = [kind.name for kind in draft.kinds]
    if draft.settings.kinds:
        return names
    due = [name for name in names if has_turn(name, draft.seed, draft.number)]
    # A task has room for one of each group.
    for group in (group for group in (OUTSIDE, LEFTOVERS) if any(n in group and n in UNSEEN for n in due)):
        due = [name for name in due if name not in group or name in UNSEEN]
    return due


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
