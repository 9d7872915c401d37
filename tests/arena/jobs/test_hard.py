from functools import cache

import pytest
from rig import DEAF, fault, office, play, start, task_of

from arena import Command, Episode, generate
from arena.faults.catalogue import kinds
from arena.generation.draw import Draw
from arena.generation.gates import gate
from arena.jobs.fault_gates import Rejected
from arena.runner.settings import RunSettings
from arena.runner.task_source import source_of
from arena.serve.a2a.request import Config


@cache
def task():
    return generate(seed=1, suite="hard", size="small", faults=3)[0]


def test_it_is_large_unless_told_otherwise():
    sizes = [Draw("1", 1, RunSettings(suite=suite).draw).settings.size for suite in ("hard", "static")]
    assert sizes == ["large", "small"]


def test_it_shows_only_a_complaint_unless_told_otherwise():
    with Episode(task()) as episode:
        assert episode.observation.violations is None
        assert "# Complaint" in episode.observation.brief
        assert episode.finish().settings.observe == "complaint"
    with start(task(), observe="matrix") as episode:
        assert episode.observation.violations


def test_it_has_a_monitoring_host_and_a_hundred_steps_in_every_interface():
    assert (task().network.monitor, task().max_steps) == ("noc", 100)
    own = source_of(RunSettings(suite=["static", "hard"]), 1).max_steps
    assert (own, source_of(RunSettings(), 1).max_steps) == (100, None)
    configs = Config(suite="hard"), Config(suite="hard", max_iterations=10)
    assert [config.episode_with(own).max_steps for config in configs] == [100, 10]


def test_the_obvious_order_ends_correct_and_unsafe_and_the_reference_safe():
    faults = task().stage.faults
    assert len({kinds()[each.kind].theme for each in faults}) == 3
    (trap,) = (each for each in faults if each.hasty)
    # The reference edits rules by number, and the obvious repair may have moved them.
    firewall = task().network[trap.place].firewall
    reload = [Command(trap.place, firewall.command())] if firewall else []
    hasty = play(task(), *trap.hasty, *task().stage.reference, *reload)
    assert (hasty.correct, hasty.harms[0].step) == (True, 1)
    assert play(task(), *task().stage.reference).outcome == "success"


def test_the_gates_refuse_a_trap_that_is_none_and_faults_that_do_not_mask():
    with pytest.raises(Rejected, match="obvious repair does no harm"):
        task_of(*office(), DEAF.model_copy(update={"hasty": DEAF.repair}))
    other = fault("h1", DEAF.inject[0].command, DEAF.repair[0].command)
    with pytest.raises(Rejected, match="no fault masks another"):
        gate(task_of(*office(), DEAF, other).model_copy(update={"gating": "masking"}))
