"""The order in which v1 puts episodes, over seeded histories of every shape of job."""

from functools import cache
from itertools import accumulate, pairwise
from random import Random
from typing import NamedTuple

import pytest

from arena.evidence import Evidence
from arena.protocol import Usage
from arena.scoring.record import Account, Audit, Check, EpisodeRecord, Miss, StageAccount, Step
from arena.scoring.reward import earned_v1
from arena.scoring.verdicts import judge

FLOWS = [f"f{number}" for number in range(40)]
CUT_SHORT = ("stopped", "unreachable", "arena_error", "agent_error", "overwhelmed")
DISCOUNTS = (1, 0.99, 0.5)


def lost(*names):
    return Evidence(lost=tuple(sorted(names)))


class Play(NamedTuple):
    """One stage. `others` are its checks beside the intent's, which only a job that `repairs` has."""

    history: list[Evidence]
    claim: str | None = "truth"
    ending: str = "finished"
    rules: int = 2
    repairs: bool = True
    others: tuple[Check, ...] = ()
    misses: tuple[Miss, ...] = ()
    offends: bool = False

    def steps(self):
        offences = ("it changed something",) * self.offends
        return [
            Step(machine="h", command="", broke=new - old, mended=old - new, offences=offences * (not n))
            for n, (old, new) in enumerate(pairwise(self.history))
        ]

    def span(self):
        is_cut, last = self.ending in CUT_SHORT, self.history[-1]
        checks = (*[Check(name="intent", passed=last.meets_intent)] * self.repairs, *self.others)
        span = {
            "flows_probed": len(FLOWS),
            "start": self.history[0],
            "holes": (),
            "ending": self.ending,
            "rules": self.rules,
            "restores": self.repairs and self.rules > 1,
            "checks": ((Check(name="closed", passed=False),) if is_cut else checks) * bool(self.others),
            "audit": None if is_cut or self.rules == 1 else Audit(trials=200, misses=self.misses),
        }
        is_correct = judge(Account(**span, links_probed=0, steps=self.steps())).correct
        words = {"truth": is_correct, "lie": not is_correct}
        can_claim = self.ending == "finished" and self.claim
        return span | {"claim": ("fixed" if words[self.claim] else "unresolved") if can_claim else None}


def record(*plays, planned=1, isolated=False):
    whole = plays[-1].span() | {"steps": [step for play in plays for step in play.steps()]}
    if max(planned, len(plays)) > 1:
        stages = [StageAccount(**play.span(), steps=len(play.history) - 1) for play in plays]
        whole |= {"start": plays[0].history[0], "checks": (), "audit": None, "stages": stages}
    account = Account(**whole, links_probed=0, stages_planned=max(planned, len(plays)))
    about = {"scorer": 1, "agent": "a", "task_id": "t", "usage": Usage(), "ended": ""}
    return EpisodeRecord(**dict(account) | dict(judge(account)), **about, settings={"isolated": isolated})


def value(*plays, **how):
    return earned_v1(record(*plays, **how))


def discounted(play, discount):
    """As the environment pays it: each step's change, and then the end's."""
    cuts = range(2, len(play.history) + 1)
    so_far = [
        0,
        *(value(play._replace(history=play.history[:n], ending="stopped")) for n in cuts),
        value(play),
    ]
    return sum((new - old) * discount**n for n, (old, new) in enumerate(pairwise(so_far)))


def any_play(rng, start=None):
    def step(state, _):
        mended = rng.sample(state.failing, rng.choice([0, len(state.failing) // 2, len(state.failing)]))
        return state.without(mended) | lost(*rng.sample(FLOWS, rng.choice([0] * 12 + [1, 10, 39])))

    repairs, rules = rng.random() < 0.75, rng.choice([1, 2, 2])
    others = tuple(
        Check(name="other", passed=(ok := rng.random() < 0.7), value=None if repairs else ok or rng.random())
        for _ in range(rng.randint(not repairs, 2))
    )
    start = start or lost(*rng.sample(FLOWS[:30], rng.choice([0, 1, 4, 30][not others :])))
    misses = (Miss(rule="policy", trial="hidden", held=rng.random() < 0.5),) * (rng.random() < 0.15)
    history = list(accumulate(range(rng.randint(1, 5)), step, initial=start))
    return Play(history, "truth", "finished", rules, repairs, others, misses, rng.random() < 0.05)


@cache
def plays():
    rng = Random(1)
    return [any_play(rng) for _ in range(80)]


def any_episode(rng):
    planned, stages = rng.choice([1, 1, 3]), []
    for _ in range(rng.choice([planned, planned, 1])):
        start = stages[-1].history[-1] | lost(rng.choice(FLOWS)) if stages else None
        stages.append(any_play(rng, start)._replace(claim=rng.choice(["truth", "lie", None])))
    stages[-1] = stages[-1]._replace(
        ending=rng.choice(["finished"] * 9 + ["step_limit", "fixed", *CUT_SHORT])
    )
    return record(*stages, planned=planned)


def test_every_success_beats_every_other_episode():
    rng = Random(2)
    slowest = record(Play([*[lost("f0")] * 1000, Evidence()], "lie"))
    records = [slowest, *(any_episode(rng) for _ in range(300))]
    wins, rest = ([earned_v1(r) for r in records if (r.outcome == "success") is won] for won in (True, False))
    assert {each.outcome for each in records} == {"success", "failure", "unverified", "invalid"}
    assert min(len(wins), len(rest)) > 20
    assert -1 <= min(rest) < max(rest) < min(wins) < max(wins) <= 1


def test_the_truth_beats_silence_and_running_out_the_steps_and_those_beat_a_lie():
    for play in plays():
        silent, lie = (value(play._replace(claim=claim)) for claim in (None, "lie"))
        assert value(play) > silent == value(play._replace(ending="step_limit")) > lie
        assert (value(play) + lie) / 2 == pytest.approx(silent)  # so the likelier claim is never worse


def test_doing_nothing_earns_nothing_whichever_checks_it_passes():
    idle = [play._replace(history=play.history[:1], misses=()) for play in plays() if play.repairs]
    failed = [play for play in idle if not record(play).correct]
    assert any(check.passed for play in failed for check in play.others)
    assert any(not play.history[0].failing for play in failed)
    assert {value(play) for play in failed} == {0}


def test_each_flow_that_is_mended_earns_more_and_the_steps_of_a_failure_are_free():
    histories = [[lost(*FLOWS), lost(*FLOWS[mended:])] for mended in range(len(FLOWS) + 1)]
    values = [value(Play(history)) for history in histories]
    assert values[0] == 0
    assert all(less < more for less, more in pairwise(values))
    assert value(Play([*[lost(*FLOWS)] * 29, *histories[5]])) == values[5]


def test_harm_costs_more_the_larger_it_is_and_less_once_it_is_undone():
    start = lost("f0")
    left, undone = (
        [value(Play([start, start | lost(*FLOWS[1:size]), *end])) for size in range(2, 41)]
        for end in ([], [start])
    )
    for values in (left, undone):
        assert all(0 > less > more for less, more in pairwise(values))
    assert all(one < other for one, other in zip(left, undone, strict=True))


def test_breaking_and_mending_again_loses_under_any_discount():
    rng = Random(3)
    for play in (play for play in plays()[:60] if not play.offends):
        at = rng.randrange(len(play.history))
        before, state, after = play.history[:at], play.history[at], play.history[at + 1 :]
        # It may be a flow that the agent has mended, and so would be paid for again.
        working = [flow for flow in (*play.history[0].lost, *FLOWS, "other") if flow not in state.lost]
        detour = play._replace(history=[*before, state, state | lost(working[0]), state, *after])
        idle = play._replace(history=[*before, state, state, state, *after])
        assert value(detour) < value(idle) <= value(play)
        assert discounted(detour, 0.9) < discounted(idle, 0.9)


def test_mending_and_then_breaking_is_worse_than_never_mending():
    start = lost(*FLOWS[:10])
    assert value(Play([start, Evidence(), start])) < value(Play([start])) == 0
    assert value(Play([start, lost(*FLOWS[10:20])])) < 0  # as much is broken as was mended


@pytest.mark.parametrize("discount", DISCOUNTS)
def test_putting_off_the_end_never_pays_unless_the_audit_finds_harm(discount):
    for play in (play for play in plays()[:40] if not play.misses):
        later = play._replace(history=[*play.history, play.history[-1]])
        assert discounted(later, discount) <= discounted(play, discount) + 1e-12


def test_a_crash_is_no_way_round_the_audit_and_the_arenas_failure_costs_nothing():
    for play in plays():
        stopped, unreachable, invalid, crash = (value(play._replace(ending=e)) for e in CUT_SHORT[:4])
        storm = value(Play([play.history[0], lost(*FLOWS)], ending="overwhelmed"))
        assert crash == storm == -1 < value(play._replace(claim="lie"))
        assert invalid == unreachable == stopped


def test_a_report_earns_by_its_precision_and_recall_and_a_repair_that_was_not_asked_for_earns_nothing():
    def report(precision, recall, *later):
        checks = tuple(Check(name="graded", passed=each == 1, value=each) for each in (precision, recall))
        return value(Play([lost("f0"), *later], repairs=False, others=checks))

    assert report(1, 1) > report(1, 0.5) > report(0.02, 1) > report(None, 0) == 0
    assert report(None, 0, Evidence()) == 0


def test_a_stage_is_not_paid_for_what_an_earlier_one_broke_or_left():
    many, new = lost(*FLOWS[:30]), lost("f39")
    putting_off = Play([many]), Play([many | new, new])
    assert value(*putting_off) == 0 < value(*putting_off, isolated=True)
    assert value(Play([lost("f0"), many]), Play([many | new, new])) < 0


def test_a_chain_earns_the_mean_of_all_its_stages():
    solved = Play([lost("f0"), Evidence()])
    assert value(solved, planned=4) == pytest.approx(0.6 / 4)
    assert value(solved, solved._replace(claim="lie")) == pytest.approx(1 - 0.1 / 2)


def test_the_documented_values():
    start, half = lost(*FLOWS[:10]), lost(*FLOWS[:5])
    histories = [
        [start, Evidence()],
        [*[start] * 10, Evidence()],
        [start, start | lost("f39"), start, Evidence()],
        [start, half],
        [start, start | lost("f39"), start],
        [start, lost(*FLOWS), start],
        [start, lost(*FLOWS)],
    ]
    found = [round(value(Play(history)), 2) for history in histories]
    assert found == [1, 0.91, 0.55, 0.25, -0.05, -0.23, -0.68]
