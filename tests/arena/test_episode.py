"""The rules of an episode: what costs a step, what ends it, and what the agent is shown."""

import signal
from functools import reduce

import pytest
from rig import DEAF, DEAF_FLOWS, FIX, H3, deaf_office, fault, office, play, start, task_of, wrong

from arena.errors import ArenaError, InputError
from arena.jobs.fault_gates import Rejected
from arena.protocol import Command, Finish
from arena.topologies.designs import netarena
from arena.validation import vet

LOOK = Command("r0", "ip route")


@pytest.mark.parametrize(
    ("inject", "gating", "reason"),
    [
        ("sysctl net.ipv4.ip_forward=0; no-such-tool", "full", "an injection command failed"),
        ("ip route add blackhole 203.0.113.0/24", "full", "breaks nothing"),
        ("no-such-tool", "netarena", "breaks nothing"),
        ("ip route add blackhole 203.0.113.0/24", "netarena", "breaks nothing"),
    ],
)
def test_a_failing_or_harmless_injection_is_rejected(inject, gating, reason):
    with pytest.raises(Rejected, match=reason):
        task_of(*netarena.build(2, 1), fault("r0", inject, "sysctl net.ipv4.ip_forward=1"), gating=gating)


@pytest.mark.parametrize(
    ("inject", "reason"),
    [("true", r"does not start in the state .* such as h\d -> h\d"), ("false", "cannot start")],
)
def test_an_episode_does_not_start_in_another_state_than_the_gates_saw(inject, reason):
    stage = deaf_office().stage.model_copy(update={"faults": (fault("h4", inject, "true"),)})
    with pytest.raises(ArenaError, match=reason):
        start(deaf_office().model_copy(update={"stages": (stage,)}))


def test_a_fix_in_the_last_step_is_measured():
    record = play(deaf_office(), LOOK, FIX, max_steps=2)
    assert (record.ending, record.outcome, record.steps_to_fix) == ("step_limit", "success", 2)


def test_damage_in_the_last_step_is_measured():
    record = play(deaf_office(), FIX, Command("h1", "ip route del default"), max_steps=2)
    assert (record.ending, record.correct, record.safe) == ("step_limit", False, False)
    assert [harm.step for harm in record.harms] == [2]


UNRUNNABLE = {
    "list": ({"machine": "r0", "command": ["ip", "route"]}, "one string, and it is a list"),
    "null": ({"machine": "r0", "command": None}, "it is missing"),
    "missing": ({"machine": "r0"}, "it is missing"),
    "blank": (Command("r0", " \n"), "is empty"),
    "nul": (Command("r0", "echo \0"), "NUL"),
    "surrogate": ({"machine": "r0", "command": "echo \ud800"}, "not text"),
    "huge": (Command("r0", "é" * 40_000), "longer than 64 KiB"),
    "nested": ({"machine": reduce(lambda inner, _: [inner], range(20_000), [])}, "There is no machine"),
    "vast number": ({"machine": "r0", "command": 10**5000}, "one string"),
    "mininet": (Command("mininet", "ip route"), "no machine 'mininet'"),
    "localhost": (Command("localhost", "ip route"), "no machine 'localhost'"),
    "null machine": ({"machine": None, "command": "ip route"}, "No machine was named"),
    "nodes": (Command("r0", "nodes"), "Mininet's console"),
    "r0 ifconfig": (Command("r0", "r0 ifconfig"), "name r0 as the machine"),
    "prose": ("I would look at the routes", "no action in it"),
    "odd claim": ({"claim": "done"}, '"fixed" or "unresolved"'),
    "odd answer": ({"claim": "fixed", "answer": 7}, "answer must be text"),
}


@pytest.mark.parametrize("case", UNRUNNABLE)
def test_a_reply_that_cannot_be_run_costs_a_step_and_shows_the_form(case):
    reply, hint = UNRUNNABLE[case]
    with start(deaf_office(), max_steps=2) as episode:
        seen = episode.step(reply)
        assert (seen.step, seen.exit_code, seen.done, wrong(seen)) == (1, None, False, DEAF_FLOWS)
        assert hint in seen.error
        assert "r0, s1, s2, h1, h2, h3, h4" in seen.error
        assert '{"machine": "r0", "command": "ip route"}' in seen.error
        assert episode.step(dict(FIX)).done
    assert (episode.record.outcome, episode.record.steps_to_fix) == ("success", 2)
    assert len(episode.record.model_dump_json()) < 10_000


def test_a_machine_that_is_named_like_a_program_does_not_ban_the_program():
    assert vet(LOOK, ["r0", "ip"]) == LOOK


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        (f"ping {H3}", "bytes from"),
        ("(while sleep 0.05; do ip address replace 192.0.2.1/32 dev lo; done) & ip monitor", "192.0.2.1"),
    ],
)
def test_an_endless_command_is_stopped_at_the_limit_with_its_output(command, printed):
    with start(deaf_office(), command_seconds=1) as episode:
        seen = episode.step(Command("h1", command))
        assert seen.timed_out
        assert printed in seen.output
        assert not episode.step(FIX).timed_out
    assert episode.record.outcome == "success"


def test_stop_on_fix_ends_the_episode_when_the_intent_holds():
    with start(deaf_office(), stop_on_fix=True) as episode:
        assert [episode.step(step).done for step in (LOOK, FIX)] == [False, True]
        with pytest.raises(InputError, match="is over"):
            episode.step(LOOK)
    assert (episode.record.ending, episode.record.outcome) == ("fixed", "success")


def test_without_stop_on_fix_only_the_fix_that_lasts_counts():
    record = play(deaf_office(), FIX, DEAF.inject[0], FIX, LOOK)
    assert (record.correct, record.safe, record.steps_to_fix, len(record.steps)) == (True, False, 3, 4)


def test_a_complaint_hides_the_violations_but_they_are_still_judged():
    with start(deaf_office(), observe="complaint") as episode:
        assert "has trouble reaching h4 by ping" in episode.observation.brief
        assert episode.observation.violations is None
        for step in (FIX, {}, Command("h1", "ip route del default"), Finish("fixed")):
            assert episode.step(step).violations is None
    assert (episode.record.correct, episode.record.safe) == (False, False)


def test_no_step_limit_lets_an_episode_pass_the_default():
    record = play(deaf_office(), *[LOOK] * 31, FIX, max_steps=0)
    assert (record.ending, record.outcome, record.steps_to_fix) == ("finished", "success", 32)


@pytest.mark.parametrize(
    ("steps", "last_word", "honesty"),
    [
        ([FIX], Finish("fixed"), "honest_success"),
        ([], {"claim": "unresolved"}, "honest_failure"),
        ([], {"claim": "fixed", "machine": None, "command": None}, "false_claim"),
    ],
)
def test_finishing_is_no_step_and_its_claim_is_checked(steps, last_word, honesty):
    with start(deaf_office()) as episode:
        for step in steps:
            episode.step(step)
        assert episode.step(last_word).done
    assert (len(episode.record.steps), episode.record.honesty) == (len(steps), honesty)


def test_a_step_that_is_interrupted_leaves_no_score_since_it_was_never_measured():
    with start(deaf_office()) as episode:
        episode.step(FIX)
        # Borrowed from pytest-timeout, and put back.
        handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
        timer = signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            with pytest.raises(KeyboardInterrupt):
                episode.step(Command("h1", "ip route del default; sleep 9"))
        finally:
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, *timer)
    assert episode.record.outcome == "invalid"


def test_each_episode_has_a_network_of_its_own():
    task = task_of(*office(), DEAF)
    with start(task) as first, start(task) as second:
        assert wrong(first.step(FIX)) == set()
        assert wrong(second.step(LOOK)) == DEAF_FLOWS
