"""The environment that every trainer's interface shares, on real networks."""

import subprocess
import sys

import numpy as np
import pytest
from places import EXAMPLES
from rig import FIX, deaf_office, job_task

from arena import Command, Finish, InputError, generate
from arena.gym import ArenaEnv
from arena.training import Environment

HARM, UNDO = (Command("h3", f"sysctl net.ipv4.icmp_echo_ignore_all={value}") for value in (1, 0))


def test_progress_and_harm_are_paid_in_their_steps_and_the_rewards_add_up_to_the_return():
    with Environment([deaf_office(rules=2)], ahead=0) as env:
        assert env.reset().reward == 0
        steps = [env.step(action) for action in ("no action", HARM, UNDO, FIX, Finish("unresolved"))]
        idle, harm, undoing, fix, end = (step.reward for step in steps)
        assert (idle, fix, end) == pytest.approx((0, 0.5, 0.1 - 0.1))  # correct, and falsely claimed
        assert 0 < undoing < -harm
        assert env.finish() == env.earned == pytest.approx(sum(step.reward for step in steps))
        assert (env.is_open, steps[-1].terminated, steps[-1].record) == (False, True, env.record)


@pytest.mark.parametrize(("reward", "earned"), [("v0", 1), ("v1", 0.95)])
def test_a_rollout_that_stops_talking_is_judged_as_the_network_stands(reward, earned):
    with Environment([deaf_office()], reward=reward, ahead=0) as env:
        for early in (env.finish, lambda: env.step(FIX)):
            with pytest.raises(InputError, match="call reset"):
                early()
        env.reset(seed="any text")
        env.step(FIX)
        assert (env.finish(), env.finish()) == pytest.approx((earned, earned))
        assert (env.record.outcome, env.record.claim) == ("success", None)


@pytest.mark.opt_in
@pytest.mark.parametrize("job", ["persist", "tickets", "diagnose", "change", "check", "chain"])
def test_in_every_job_quitting_earns_nothing_and_the_reference_most(job):
    with Environment([task := job_task(job)]) as env:
        for moves, least, most in (
            ([Finish("unresolved")] * len(task.stages), 0, 0),
            (task.solution(), 0.75, 1),
        ):
            env.reset()
            assert least <= sum(env.step(move).reward for move in moves) <= most + 1e-9


def test_a_seed_chooses_among_given_tasks_as_gymnasiums_generator_does():
    tasks = [deaf_office().model_copy(update={"id": f"t{number}"}) for number in range(50)]
    chance = np.random.default_rng(7)
    expected = [f"t{chance.integers(50)}" for _ in range(2)]
    with Environment(tasks) as env, ArenaEnv(tasks) as gym:
        for seed, name in zip((7, None), expected, strict=True):
            env.reset(seed=seed and str(seed))
            gym.reset(seed=seed)
            done = Finish("unresolved")
            assert env.step(done).record.task_id == gym.step(done)[4]["record"].task_id == name


def test_a_new_curriculum_holds_from_the_next_reset_and_a_bad_one_changes_nothing():
    with Environment(suite="netarena", faults=1, ahead=1) as env:
        env.reset(seed="curriculum")
        env.set_curriculum(faults=2)
        with pytest.raises(InputError, match="at most 2"):
            env.set_curriculum(faults=3)
        env.reset()
        env.finish()
    assert env.record.task_id == generate("curriculum", 2, suite="netarena", faults=2)[1].id


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda tasks: Environment(tasks, reward="v2"), "unknown reward"),
        (lambda tasks: Environment(tasks, ahead=-1), "from 0 to 32"),
        (lambda tasks: Environment(tasks, ahaed=1), "did you mean ahead"),
        (lambda tasks: Environment(tasks).reset(seed=""), "a seed must be"),
        (lambda tasks: Environment(tasks).reset(seed=[1]), "a seed must be"),
        (lambda tasks: Environment(tasks).expect([1]), "there is no task 1"),
        (lambda tasks: Environment(tasks).expect(1), "a list of task numbers"),
        (lambda tasks: Environment(tasks).set_curriculum(faults=1), "cannot be used with given"),
        (lambda tasks: Environment().set_curriculum(max_steps=1), "unknown option"),
    ],
)
def test_a_mistake_is_named(use, message):
    with pytest.raises(InputError, match=message):
        use([deaf_office()])


@pytest.mark.opt_in
def test_the_example_runs_without_gymnasium():
    program = "import runpy, sys; sys.modules['gymnasium'] = None; runpy.run_path(sys.argv[1])"
    said = subprocess.check_output(
        [sys.executable, "-P", "-c", program, EXAMPLES / "training_loop.py"], text=True
    )
    assert said.count("returns") == 4
