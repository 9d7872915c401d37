from itertools import combinations
from random import Random

import pytest

from arena.scoring.plot import as_png, safety_vs_latency
from arena.scoring.summary import Score, percent, summarise


def score(agent="a", fixed_at=None, safe=True, outcome=None, steps=3):
    correct = fixed_at is not None
    outcome = outcome or ("success" if correct and safe else "failure")
    return Score(agent, outcome, correct, safe, steps, fixed_at, false_claim=False, crashed=False)


def test_rates_leave_out_invalid_episodes_and_latency_charges_unsolved_ones():
    scores = [score(fixed_at=2), score(fixed_at=4, safe=False), score(), score(), score(outcome="invalid")]
    (row,) = summarise(["a"], scores, 10).agents
    assert (row.episodes, row.invalid, row.successes, row.failures) == (4, 1, 1, 3)
    assert (row.correct_rate, row.safe_rate, row.success_rate) == (0.5, 0.75, 0.25)
    assert (row.steps_to_fix, row.latency_steps) == (3, 6.5)


def test_intervals_match_worked_values():
    (row,) = summarise(["a"], [score(fixed_at=n) for n in (4, 5, 6, 7, 8) * 4], 30).agents
    assert row.safe_interval == pytest.approx((20 / (20 + 1.96**2), 1), abs=1e-4)
    margin = 2.093 * (40 / 19 / 20) ** 0.5
    assert row.latency_interval == pytest.approx((6 - margin, 6 + margin), abs=1e-3)


@pytest.mark.parametrize("max_steps", [0, 30])
def test_quitting_at_once_is_slower_than_any_fix(max_steps):
    quitter, plodder = summarise(
        ["q", "p"], [score("q", steps=0), score("p", 29, steps=29)], max_steps
    ).agents
    assert quitter.latency_steps > plodder.latency_steps
    assert quitter.steps_to_fix is None


def test_rounding_never_reaches_all_or_none():
    assert [percent(rate) for rate in (0, 0.001, 0.5, 0.999, 1, None)] == [
        "0%",
        "1%",
        "50%",
        "99%",
        "100%",
        "-",
    ]


@pytest.mark.parametrize(
    ("agents", "alike"), [(1, False), (5, False), (12, False), (24, False), (6, True), (24, True)]
)
def test_no_two_labels_overlap_even_on_one_point(agents, alike):
    rng, names = Random(agents), [f"agent number {n}" for n in range(agents)]
    scores = []
    for name in names:
        skill, care = (0, 1) if alike else (rng.random(), rng.random())
        scores += [
            score(name, rng.randint(1, 9) if rng.random() < skill else None, rng.random() < care)
            for _ in range(20)
        ]
    (axes,) = safety_vs_latency(summarise(names, scores, 30)).axes
    assert {text.get_text().split("\n")[0] for text in axes.texts} >= set(names)
    assert any("better" in text.get_text() for text in axes.texts)
    assert not any(
        a.overlaps(b) for a, b in combinations((text.get_window_extent() for text in axes.texts), 2)
    )


def test_any_name_is_drawn_as_text_and_an_agent_with_no_valid_episode_is_no_error():
    names = [r"$\frac{$", "模型", "nothing valid"]
    scores = [score(names[0], 1), score(names[1]), score(names[2], outcome="invalid")]
    summary = summarise(names, scores, 30)
    assert summary.agents[2].success_rate is None
    assert as_png(summary).startswith(b"\x89PNG")
