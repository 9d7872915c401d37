"""A seed gives the same tasks for as long as the generator's revision stays."""

import json

import pytest
from release import RELEASES, task_ids

from arena.task import REVISION

RECORDS = [json.loads(path.read_text()) for path in sorted(RELEASES.glob("*/task-ids.json"))]


def recorded(part):
    """No revision has changed what NetArena's suite draws."""
    return [
        pytest.param(suite, seeds, id=suite)
        for record in RECORDS
        for suite, seeds in record[part].items()
        if record["revision"] == REVISION or suite == "netarena"
    ]


@pytest.mark.parametrize(("suite", "seeds"), recorded("first draws"))
def test_the_first_draws_of_a_seed_are_those_of_the_release(suite, seeds):
    assert {seed: task_ids(suite, seed, gated=False) for seed in seeds} == seeds


@pytest.mark.opt_in
@pytest.mark.parametrize(("suite", "seeds"), recorded("gated"))
def test_the_gates_keep_the_draws_that_they_kept_in_the_release(suite, seeds):
    assert {seed: task_ids(suite, seed, gated=True) for seed in seeds} == seeds
