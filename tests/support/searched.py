"""Tasks on call for a network of four routers, where the search is told which templates it may use."""

import re
from functools import cache
from random import Random

import pytest
from diamond import OVER_TOP, diamond, way
from rig import needs

from arena.faults.catalogue import kinds
from arena.generation.gates import gate
from arena.jobs.drawing import Draft, NoRoom
from arena.jobs.fault_gates import Rejected
from arena.jobs.oncall import draw
from arena.jobs.search import faults
from arena.settings import DrawSettings
from arena.suites import SUITES


class Diamond:
    has_history = True

    def draw(self, *options):
        return diamond(way("prefers", OVER_TOP), filtered=True)


@cache
def drawn(templates, count, has, **shares):
    """The first task that `has` what the test is about."""
    needs("wires")
    usable = list(filter(SUITES["production"].takes, kinds().values()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(draw, "has_turn", lambda template, *turn: bool(re.match(templates, template)))
        patch.setattr(faults, "WIDEST", 1)
        for name, share in ({"_HEALTHY": 0, "_LATENT": 0, "_HAZARD": 0, "_DRAINED": 0} | shares).items():
            patch.setattr(draw, name, share)
        for seed in range(3):
            draft = Draft(
                0, "production", Diamond(), DrawSettings(faults=1 if count == 1 else None), count, usable
            )
            try:
                if has((task := draw.draw(draft, Random(seed))).stage):
                    return gate(task)
            except (NoRoom, Rejected):
                pass
    raise LookupError(templates)


def with_a_hazard():
    return drawn("left max-metric|dropped rule accept", 2, has_a_hazard, _HAZARD=1)


def has_a_hazard(stage):
    return stage.faults[-1].hasty
