"""The mistakes as kinds of the catalogue. Each takes any place, whether or not it would bite there."""

from random import Random

from arena.faults.catalogue import KINDS, Incident, Kind, Maker
from arena.faults.mutation.leftovers import LEFTOVERS, any_passage, leftovers
from arena.faults.mutation.mistakes import chances
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.faults.site import Site

AUTOMATED = "automation_reverts"
_SUMMARIES = {
    "wrong_value": "A number, address, name or keyword is mistyped, or is the one that belongs elsewhere.",
    "line_dropped": "A line, an option, a member of a set, a clause or a whole neighbour is missing.",
    "line_moved": "An entry is out of order in its list, map or chain, or has landed in another.",
    "pasted_from_sibling": "A line was copied from a machine of the same role, where it is right.",
    "half_rolled_out": "A new key, community, timer or MTU has reached some machines and not the rest.",
    "left_behind": "A machine, port or session is still drained after maintenance.",
    AUTOMATED: "A wrong value is in the automation's source too, which puts it back until that is mended.",
}


def _mistake_maker(name: str) -> Maker:
    def make(site: Site, rng: Random) -> Incident | None:
        survey, mistake = Survey(site.network, site.intent), "wrong_value" if name == AUTOMATED else name
        ours = (node.name for node in site.network.nodes if not node.is_foreign)
        found = [
            chance for machine in ours for chance in chances(survey, machine) if chance.mistake == mistake
        ]
        for chance in rng.sample(found, len(found)):
            if edits := chance.make(rng):
                made = Mutation(survey, name, chance.template, edits).fault()
                return Incident(made.place, made.cause, made.inject, made.repair)
        return None

    return make


def _leftover_maker(name: str) -> Maker:
    def make(site: Site, rng: Random) -> Incident:
        survey = Survey(site.network, site.intent)
        made = leftovers(survey, name, [any_passage(site.network, rng)])[0].fault()
        return Incident(made.place, made.cause, made.inject, made.repair)

    return make


for _name, _each in LEFTOVERS.items():
    _needs = "frr", *_each.needs
    KINDS.add(
        _name,
        Kind(_name, "leftovers", _each.summary, _leftover_maker(_name), "leftover", "production", _needs),
    )
for _name, _summary in _SUMMARIES.items():
    KINDS.add(
        _name,
        Kind(
            _name,
            "mutation",
            _summary,
            _mistake_maker(_name),
            "mutation",
            "production",
            ("frr",),
            guarded=_name not in (AUTOMATED, "half_rolled_out"),
        ),
    )
