from itertools import combinations
from statistics import fmean

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from arena.scoring.statistics.estimates import (
    difference_interval,
    mean_interval,
    pass_all,
    pass_at,
    pooled,
    rate_interval,
)

seeded = settings(derandomize=True, deadline=None)
TRIALS = 1000


@pytest.mark.parametrize(("hits", "tasks"), [(0, 1), (0, 20), (2, 7), (10, 20), (199, 200), (20, 20)])
@pytest.mark.parametrize("copies", [1, 5])
def test_repeats_that_always_agree_give_scipys_wilson_interval_for_the_tasks(hits, tasks, copies):
    wilson = stats.binomtest(hits, tasks).proportion_ci(method="wilson")
    assert rate_interval([[n < hits] * copies for n in range(tasks)]) == pytest.approx(tuple(wilson))


def test_repeats_that_vary_narrow_the_interval_but_never_past_that_of_independent_episodes():
    low, high = rate_interval([[0, 1, 0, 1]] * 30)
    independent = stats.binomtest(60, 120).proportion_ci(method="wilson")
    by_task = stats.binomtest(15, 30).proportion_ci(method="wilson")
    assert by_task.low < low <= independent.low + 1e-12
    assert by_task.high > high >= independent.high - 1e-12


@seeded
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=30))
def test_an_interval_holds_its_rate_and_is_never_a_point(clusters):
    low, high = rate_interval(clusters)
    assert 0 <= low <= pooled(clusters) <= high <= 1
    assert high - low > 0.01


def test_one_failure_among_many_repeats_does_not_raise_the_lower_bound():
    perfect = [[1] * 5] * 20
    assert rate_interval([[0, 1, 1, 1, 1], *perfect[1:]])[0] < rate_interval(perfect)[0] + 0.01


@pytest.mark.parametrize(("a", "b"), [(0.2, 0.2), (5, 5), (2, 0.1), (0.1, 2), (18, 2)])
@pytest.mark.parametrize(("tasks", "repeats"), [(10, 5), (50, 3), (30, 1)])
def test_simulated_coverage_of_a_rate_when_tasks_differ_in_difficulty(a, b, tasks, repeats):
    rng = numpy.random.default_rng(1)
    runs = rng.random((TRIALS, tasks, repeats)) < rng.beta(a, b, (TRIALS, tasks, 1))
    covered = fmean(low <= a / (a + b) <= high for low, high in map(rate_interval, runs.tolist()))
    assert covered >= 0.925


def test_the_mean_interval_is_scipys_t_interval_over_the_tasks():
    clusters = [[4, 6], [9, 9], [1, 2], [7, 12], [5, 5]]
    expected = stats.ttest_1samp([fmean(each) for each in clusters], 0).confidence_interval()
    assert mean_interval(clusters, 30) == pytest.approx(tuple(expected))
    assert mean_interval([[3, 4, 5]], 30) == (0, 30)


@pytest.mark.parametrize(("first", "second"), [(0.5, 0.5), (0.95, 0.95), (0.9, 0.6), (1, 0.97), (0.3, 0.05)])
@pytest.mark.parametrize(("tasks", "repeats"), [(10, 1), (40, 1), (20, 4)])
def test_simulated_coverage_of_a_paired_difference(first, second, tasks, repeats):
    rng = numpy.random.default_rng(2)
    ease = rng.random((TRIALS, tasks, 1))  # shared by both agents in half of their tries

    def rates(skill):
        shape = TRIALS, tasks, repeats
        return (numpy.where(rng.random(shape) < 0.5, ease, rng.random(shape)) < skill).mean(axis=2)

    intervals = map(difference_interval, (rates(first) - rates(second)).tolist())
    assert fmean(low <= first - second <= high for low, high in intervals) >= 0.935


@pytest.mark.parametrize(
    ("wins", "losses", "ties"), [(5, 0, 0), (3, 0, 40), (12, 1, 20), (30, 12, 50), (9, 6, 5)]
)
def test_a_paired_difference_agrees_with_mcnemars_exact_test(wins, losses, ties):
    low, _ = difference_interval([1] * wins + [-1] * losses + [0] * ties)
    assert (low > 0) == (stats.binomtest(wins, wins + losses).pvalue < 0.05)


@seeded
@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_rates_are_the_means_over_every_choice_of_k_tries(tries, data):
    k = data.draw(st.integers(1, len(tries)))
    assert pass_at(k, sum(tries), len(tries)) == pytest.approx(fmean(map(any, combinations(tries, k))))
    assert pass_all(k, sum(tries), len(tries)) == pytest.approx(fmean(map(all, combinations(tries, k))))


def test_pass_rates_are_unbiased():
    chances = [stats.binom.pmf(hits, 7, 0.3) for hits in range(8)]
    assert sum(p * pass_at(3, hits, 7) for hits, p in enumerate(chances)) == pytest.approx(1 - 0.7**3)
    assert sum(p * pass_all(3, hits, 7) for hits, p in enumerate(chances)) == pytest.approx(0.3**3)
