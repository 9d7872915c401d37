"""Looks for an outage and a detour round it. Repairing the detour first then does harm."""

from itertools import chain

from arena.evidence import Evidence
from arena.faults.mutation import words
from arena.faults.mutation.frr import Frr
from arena.faults.mutation.lines import Line
from arena.faults.mutation.mutation import Mutation
from arena.jobs.search.bench import Seen
from arena.jobs.search.deck import (
    ONE_SESSION,
    Where,
    all_of,
    bearing_on,
    is_subtle,
    leaves_sessions_alone,
    steers,
)
from arena.jobs.search.faults import WIDEST, Found, Search, is_a_detour
from arena.topologies.model.network import End

_MOST_OUTAGES = 4  # for which a detour is looked for
_MOST_TRACED, _NEARLY_ALL = 8, 0.8
_NAMES_TRAFFIC = ("rule", "set element", "ip prefix-list", "ip route", "ip rule", "network")


def _erases(mutation: Mutation) -> bool:
    """Whether it leaves no trace of an address or a port, so that nobody could tell what traffic had it."""
    before, after = (
        {value.text for line in lines if line for value in words.values(line.text) if value.text[0].isdigit()}
        for lines in zip(*mutation.edits, strict=True)
    )
    return bool(before - after) and mutation.lines[0].shape.startswith(_NAMES_TRAFFIC)


def _has_way_round(search: Search, line: Line) -> bool:
    """Whether no host hangs on the cables that it names, or on its machine if it names none."""
    network, names = search.survey.network, {each.text for each in words.values(line.text)}
    own = [(near, far) for near, far in search.far.items() if near.node == line.machine]
    peers = [far for near, far in own if near.interface in names] or [far for _, far in own]
    return network[line.machine].kind == "router" and all(network[far.node].kind != "host" for far in peers)


def could_be_sheltered(search: Search, mutation: Mutation, effect: Evidence) -> bool:
    is_narrow = 0 < len(effect.lost) <= 2 * WIDEST * len(search.flows)
    return is_narrow and not effect.dead and not (effect.unlisted and _erases(mutation))


def _cables_of(search: Search, beneath: Found) -> tuple[set[End], set[End]]:
    """Those of its machine that its flows pass when they work, and those that nearly all of them do."""
    bench, line = search.bench, beneath.mutation.lines[0]
    is_undone = bench.undo(beneath.mutation)
    if line.language.name == Frr.name:
        bench.look()
    passed = bench.path_of(search.flows[name] for name in beneath.effect.lost[:_MOST_TRACED])
    bench.make_again(beneath.mutation)
    own = {end: count for end, count in passed.items() if end.node == line.machine and end in search.far}
    packets = sum(own.values()) / 2  # each comes in and goes out
    return (
        (set(own), {end for end in own if own[end] > _NEARLY_ALL * packets}) if is_undone else (set(), set())
    )


def _could_lead_round(search: Search, beneath: Found) -> Where:
    """The lines about a cable that its traffic needs, or about its whole machine."""
    used, needed = _cables_of(search, beneath)
    of_needed = bearing_on(search.survey, needed | {search.far[end] for end in needed}, ())
    of_used, machines = bearing_on(search.survey, used, ()), {end.node for end in used}

    def could(line: Line) -> bool:
        is_wide = line.subject.startswith("router ") or (
            of_used(line) and not ONE_SESSION.match(line.subject)
        )
        return of_needed(line) or (is_wide and line.machine in machines)

    return all_of(steers, could)


def _shelter(search: Search, beneath: Found, broken: Seen) -> bool:
    for mutation in search.made("detour", _could_lead_round(search, beneath)):
        both, effect = search.look()
        if is_a_detour(effect):
            search.bench.undo(beneath.mutation)
            alone, effect = search.look()
            search.bench.make_again(beneath.mutation)
            if effect.failing and alone.evidence.same_as(both.evidence):
                search.at_stake.append(beneath.effect.lost)
                return search.keep(both, Found(mutation, "detour", effect), beneath)
        search.drop(mutation, both, broken)
    return False


def find(search: Search) -> bool:
    where = all_of(lambda line: _has_way_round(search, line), leaves_sessions_alone, search.in_service())
    # Most mistakes in routing are routed round by themselves.
    likely = search.made("sheltered", all_of(where, lambda line: line.language.name != Frr.name), is_subtle)
    left = _MOST_OUTAGES
    for mutation in chain(likely, search.made("sheltered", where, is_subtle)):
        seen, effect = search.look()
        if could_be_sheltered(search, mutation, effect):
            if _shelter(search, Found(mutation, "sheltered", effect), seen):
                return True
            left -= 1
        search.put_aside(mutation, seen, effect)
        if not left:
            break
    return False
