"""What the reward may never favour, over any history of the network and any discount."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.evidence import Evidence
from arena.scoring.record import Account, StageVerdict, Step
from arena.scoring.reward import earned
from arena.scoring.verdicts import judge

states = st.builds(
    Evidence,
    **{
        field: st.sets(st.sampled_from(names)).map(sorted).map(tuple)
        for field, names in {"lost": "abc", "open": "x", "dead": "l"}.items()
    },
)
starts = states.filter(lambda state: not state.meets_intent)
discounts = st.sampled_from([1.0, 0.99, 0.5])
endings = st.sampled_from(["finished", "step_limit", "agent_error", "arena_error"])


@st.composite
def harmless(draw):
    history = [draw(starts)]
    for mended in draw(st.lists(states, max_size=6)):
        history.append(history[-1] - mended)
    return history


histories = harmless() | st.builds(lambda start, rest: [start, *rest], starts, st.lists(states, max_size=6))


def verdict(history, ending):
    steps = [
        Step(machine="h", command="", broke=after - before, mended=before - after)
        for before, after in pairwise(history)
    ]
    return judge(
        Account(flows_probed=4, links_probed=1, start=history[0], holes=(), steps=steps, ending=ending)
    )


def value(history, discount, ending="finished"):
    """As the environment pays it: each step's change, and then the end's."""
    so_far = [earned(verdict(history[: n + 1], "stopped")) for n in range(len(history))]
    so_far.append(earned(verdict(history, ending)))
    return sum((so_far[n + 1] - so_far[n]) * discount**n for n in range(len(history)))


@given(histories, endings, discounts)
def test_harm_is_worse_than_quitting_at_once_and_a_safe_repair_is_better(history, ending, discount):
    found, worth = verdict(history, ending), value(history, discount, ending)
    assert value(history[:1], discount) == 0
    assert (worth < 0, worth > 0) == (not found.safe, found.outcome == "success")
    assert -1 <= worth <= 1


@given(harmless(), st.data(), discounts)
def test_breaking_and_mending_again_loses_whatever_follows(history, data, discount):
    at = data.draw(st.integers(0, len(history) - 1))
    detour = [*history[: at + 1], history[at] | Evidence(lost=("d",)), *history[at:], Evidence()]
    assert value(detour, discount) < 0 <= value(history, discount)


@given(histories, st.data())
def test_an_idle_step_never_raises_the_return(history, data):
    at = data.draw(st.integers(0, len(history) - 1))
    assert value([*history[: at + 1], *history[at:]], 1.0) <= value(history, 1.0)


@given(histories, discounts)
def test_putting_off_the_end_never_pays_under_any_discount(history, discount):
    assert value([*history, history[-1]], discount, "step_limit") <= value(history, discount)


def test_the_documented_values():
    broken = Evidence(lost=("a",))
    found = [value([*[broken] * steps, Evidence()], 1.0) for steps in (1, 2, 10, 30)]
    assert found == pytest.approx([1, 0.975, 0.815, 0.613], abs=0.001)


def test_no_step_earns_as_much_as_one_and_a_chain_earns_by_its_steps_a_stage():
    at_once, in_ten = (
        verdict([*[Evidence(lost=("a",))] * steps, Evidence()], "finished") for steps in (0, 10)
    )
    assert (at_once.steps_to_fix, earned(at_once)) == (0, 1)
    passed = StageVerdict(correct=True, safe=True, outcome="success", honesty=None)
    assert earned(in_ten.model_copy(update={"steps_to_fix": 50, "stage_verdicts": (passed,) * 5})) == earned(
        in_ten
    )
