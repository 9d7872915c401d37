"""The arithmetic, against SciPy and on simulated agents. benchmarks/compare.py has the larger sweep."""

from itertools import product

import numpy
import pytest
from scipy import stats

from arena.compare.findings import Sample, find, level_for
from arena.compare.paired import sign_flip_chance
from arena.compare.unpaired import Unpaired
from benchmarks.compare import Agent, Trial, covered, fired, settled


def sample(correct, suites=None):
    """Always safe, in 5 steps if correct."""
    values = numpy.array([[(right, 1, 5 if right else 30)] for right in correct], dtype=float)
    return Sample(values, suites or ["a"] * len(correct))


def found(old, new, paired=True, pairs=1):
    return find(old, new, paired=paired, penalty=30, level=level_for(pairs))


@pytest.mark.parametrize(("lost", "won"), [(6, 0), (3, 9), (480, 420), (1200, 1100)])
def test_single_tries_get_mcnemars_exact_test(lost, won):
    chance = sign_flip_chance(numpy.array([-1] * lost + [1] * won + [0] * 5))
    assert chance == pytest.approx(stats.binom.cdf(min(lost, won), lost + won, 0.5), rel=1e-3)


@pytest.mark.parametrize("scale", [1, -1, 10**7])
def test_the_chance_is_the_share_of_all_choices_of_signs(scale):
    differences = numpy.array([25, 1, -2, 3, 3, -1, 7, 0, 20, -10])
    sums = numpy.array(list(product((1, -1), repeat=10))) @ differences
    assert sign_flip_chance(differences * scale) == pytest.approx((sums >= differences.sum()).mean())


def test_unpaired_single_tries_get_fishers_exact_test():
    old, new = numpy.repeat([1.0, 0.0], [16, 4]), numpy.repeat([1.0, 0.0], [9, 11])
    exact = stats.fisher_exact([[16, 4], [9, 11]], alternative="greater").pvalue
    assert Unpaired([(old, new)], 1, 1).chance() == pytest.approx(exact, abs=0.004)


@pytest.mark.parametrize(
    ("lost", "tasks", "verdict"), [(7, 7, "worse"), (6, 7, "worse"), (5, 7, "tie"), (6, 1000, "worse")]
)
def test_six_lost_tasks_are_a_regression_and_five_are_not(lost, tasks, verdict):
    old, new = sample([1] * tasks), sample([0] * lost + [1] * (tasks - lost))
    assert [each.verdict for each in found(old, new).each] == [verdict, "tie", verdict]
    assert found(new, old).each[0].verdict == verdict.replace("worse", "better")


@pytest.mark.parametrize(("paired", "pairs", "fewest"), [(True, 1, 6), (True, 2, 7), (False, 1, 4)])
def test_it_knows_when_even_losing_every_task_would_not_show(paired, pairs, fewest):
    for tasks in (1, fewest - 1, fewest):
        perfect = sample([1] * tasks)
        fires = found(perfect, sample([0] * tasks), paired, pairs).each[0].verdict == "worse"
        assert found(perfect, perfect, paired, pairs).can_detect == fires == (tasks == fewest)


def test_fifty_repeats_of_one_lost_task_are_one_lost_task():
    old, new = (
        each._replace(values=each.values.repeat(50, axis=1)) for each in map(sample, ([1] * 9, [0] + [1] * 8))
    )
    assert found(old, new).each[0].p_value == 0.5


def test_a_different_mix_of_suites_makes_no_gap():
    old = sample([1] * 30 + [0] * 5, ["easy"] * 30 + ["hard"] * 5)
    new = sample([1] * 5 + [0] * 30, ["easy"] * 5 + ["hard"] * 30)
    assert [(each.difference, each.verdict) for each in found(old, new, paired=False).each] == [
        (0, "tie")
    ] * 3


MOODY, SURE = Agent(repeats=5, mood=2), Agent(correct=0.95, safe=0.95)


@pytest.mark.parametrize(
    ("trial", "commands"),
    [
        (Trial(Agent(), Agent(), 100), 300),
        (Trial(MOODY, MOODY, 20), 300),
        (Trial(SURE, SURE._replace(repeats=5), 30, spread=0), 200),
        (Trial(Agent(), Agent(), 40, pairs=4), 100),
        (Trial(Agent(), Agent(), 20, paired=False), 60),
    ],
    ids=["single tries", "repeats that agree", "unequal repeats", "four pairs", "unpaired"],
)
def test_equal_agents_fail_the_gate_at_most_one_time_in_twenty(trial, commands):
    assert fired(trial.commands(commands)) <= 0.05


@pytest.mark.parametrize("paired", [True, False])
def test_words_and_intervals_agree_and_the_intervals_hold_the_truth(paired):
    trial = Trial(Agent(), Agent(correct=0.35), 30, paired)
    commands = trial.commands(150 if paired else 15)
    findings = [finding for findings in commands for finding in findings]
    assert {finding.verdict for finding in findings} >= {"worse", "tie"}
    for finding in findings:
        low, high = finding.interval
        assert low <= finding.difference <= high
        assert (low <= 0 <= high) == (finding.verdict == "tie") == (finding.p_value >= level_for(1))
    assert covered(trial.true_gaps(), commands) >= 0.9


def test_the_tasks_that_would_settle_a_tie_do_so_about_four_times_in_five():
    _, power = settled(Trial(Agent(), Agent(correct=0.35), 0), 0, 300)
    assert 0.72 < power < 0.9
