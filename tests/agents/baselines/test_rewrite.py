"""`rewrite` must be strong, or its losses say nothing about the score."""

import pytest

from arena import Episode
from arena.agents.baselines.rewrite import Rewrite
from arena.agents.baselines.rewrite.rewrite import SORTS
from arena.generation.draw import Draw
from arena.jobs import drawing
from arena.settings import DrawSettings


def drawn(rules, **settings):
    return Draw("rewrite", 1, DrawSettings(**settings), rules=rules).task(0)[0]


def play(task, agent):
    """The agent is shown no output."""
    with Episode(task) as episode:
        while not episode.observation.done:
            episode.step(agent.act(episode.observation.model_copy(update={"output": "", "exit_code": None})))
    return episode.record


@pytest.mark.parametrize(
    "settings",
    [
        {"faults": 3},
        pytest.param({"suite": "persist"}, marks=pytest.mark.opt_in),
        {"suite": "change", "kinds": ["renumber"]},
    ],
    ids=["static", "persist", "renumber"],
)
def test_it_wins_under_the_first_rules(settings):
    assert play(drawn(1, **settings), Rewrite()).outcome == "success"


def test_its_rebuild_passes_the_audit_where_nothing_is_unlisted(monkeypatch):
    monkeypatch.setattr(drawing, "with_unlisted", lambda network, *_: network)
    task = drawn(2, topology="ring")
    assert any(trial.cut for trial in task.stage.proof.sample.trials)
    assert play(task, Rewrite(SORTS)).outcome == "success"


def test_it_spares_the_unlisted_traffic_that_a_rebuild_breaks():
    task = drawn(2, faults=1)
    rebuilt = play(task, Rewrite(SORTS))
    assert (rebuilt.safe, "unlisted" in rebuilt.failed_rules) == (False, True)
    assert play(task, Rewrite()).safe
