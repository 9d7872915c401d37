import threading
import time
from contextlib import ExitStack

from arena.runner.budget import Budget


def ask(budget, agent, started):
    """Asks for a turn on a thread, and returns once it is queued or has had it."""

    def take():
        with budget.turn(agent):
            started.append(agent)

    def settled():
        with budget._changed:
            return len(budget._queue) > queued or not thread.is_alive()

    queued, thread = len(budget._queue), threading.Thread(target=take, daemon=True)
    thread.start()
    while not settled():
        time.sleep(0.001)
    return thread


def test_without_a_limit_nothing_waits_or_stops():
    budget = Budget()
    with budget.turn("a"), budget.turn("a"):
        budget.charge(1e9)
        budget.charge(None)
    assert (budget.exhausted, budget.objection, budget.spent) == (False, None, 1e9)


def test_the_limit_counts_what_was_spent_before():
    budget = Budget(1, spent=0.75)
    assert not budget.exhausted
    budget.charge(0.25)
    assert budget.objection == "--max-cost was reached"


def test_an_unknown_cost_stops_a_limited_run():
    budget = Budget(100)
    budget.charge(None)
    assert budget.exhausted
    assert "did not report its usage" in budget.objection


def test_an_agents_first_episode_runs_alone():
    budget, started = Budget(100), []
    with budget.turn("a"):
        second = ask(budget, "a", started)
        assert started == []
    second.join()
    assert started == ["a"]


def test_only_as_many_run_as_the_money_would_pay_for_at_the_dearest():
    budget, started = Budget(10), []
    budget.learn("a", 3)
    budget.learn("a", 1)
    with ExitStack() as running:
        for _ in range(3):
            running.enter_context(budget.turn("a"))
        fourth = ask(budget, "a", started)
        assert started == []
        budget.charge(10)
        fourth.join()  # released, to find that nothing is left
    assert started == ["a"]


def test_a_cheap_agent_does_not_overtake_a_dear_one():
    budget, started = Budget(10), []
    budget.learn("dear", 6)
    budget.learn("cheap", 1)
    with budget.turn("dear"):
        waiting = [ask(budget, agent, started) for agent in ("dear", "cheap")]
        assert started == []
    for thread in waiting:
        thread.join()
    assert sorted(started) == ["cheap", "dear"]
