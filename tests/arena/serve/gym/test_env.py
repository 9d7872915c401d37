"""The Gymnasium environment, on real networks and under Gymnasium's own checker and vector classes."""

import json
import subprocess
import sys
import warnings
from contextlib import closing

import gymnasium
import pytest
from command_line import records
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from places import EXAMPLES
from rig import FIX, deaf_office, play

from arena import ArenaError, Command, Finish, InputError, generate
from arena.gym import ArenaEnv
from arena.store.reader import StoredRun

ID, V1 = (f"arena.gym:NetfaultArena-v{version}" for version in (0, 1))
IDLE = Command("h1", "true")
HARM, UNDO = (Command("h3", f"sysctl net.ipv4.icmp_echo_ignore_all={value}") for value in (1, 0))


def office(**options):
    return closing(ArenaEnv([deaf_office()], **options))


def test_all_its_tasks_have_the_largest_step_limit_among_them():
    with closing(ArenaEnv([deaf_office(), deaf_office().model_copy(update={"max_steps": 70})])) as env:
        assert "You have 70 steps" in env.reset(options={"task": 0})[0]


def test_it_passes_the_checker_without_a_warning():
    with warnings.catch_warnings(), closing(gymnasium.make(V1, suite="netarena", ahead=0)) as env:
        warnings.simplefilter("error")
        check_env(env.unwrapped)


def test_a_seed_gives_the_tasks_of_generate_in_order_and_info_keeps_their_secrets():
    tasks = generate(7, 2, suite="netarena")
    with closing(ArenaEnv(suite="netarena", ahead=0)) as env:
        for task, how in zip([*tasks, tasks[1]], [{"seed": 7}, {}, {"options": {"task": 1}}], strict=True):
            text, info = env.reset(**how)
            assert info.keys() == {"observation"}
            assert task.stage.faults[0].cause not in text + repr(info)
            assert env.step(IDLE)[4].keys() == {"observation"}
            assert env.step(Finish("unresolved"))[4]["record"].task_id == task.id


@pytest.mark.parametrize(
    ("options", "actions", "rewards", "truncated"),
    [
        ({}, [Finish("fixed")], [0], False),
        ({}, [FIX.model_dump_json(), "claim: fixed"], [0, 1], False),
        ({}, ["no action", FIX, IDLE, Finish("fixed")], [0, 0, 0, 0.975], False),
        ({}, [HARM, UNDO, HARM, UNDO, FIX, Finish("fixed")], [-1, 0, 0, 0, 0, 0], False),
        ({}, [FIX, "x" * 2**21], [0, 0], False),
        ({"max_steps": 2}, [IDLE, IDLE], [0, 0], True),
        ({"max_steps": 2}, [FIX, IDLE], [0, 1], True),
        ({"max_steps": 1, "stop_on_fix": True}, [FIX], [1], False),
    ],
)
def test_rewards_and_endings_follow_the_verdict_of_a_plain_episode(options, actions, rewards, truncated):
    with office(**options) as env:
        env.reset()
        results = [env.step(action) for action in actions]
        with pytest.raises(ResetNeeded):
            env.step(IDLE)
    assert [result[1] for result in results] == pytest.approx(rewards)
    assert [result[2:4] for result in results] == [
        *[(False, False)] * len(actions[1:]),
        (not truncated, truncated),
    ]
    verdicts = {"correct", "safe", "outcome", "steps_to_fix", "harms", "honesty"}
    direct = play(deaf_office(), *actions, **options)
    assert results[-1][4]["record"].model_dump(include=verdicts) == direct.model_dump(include=verdicts)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork", "ignore:.*v0 is out of date")
@pytest.mark.parametrize(
    ("mode", "options"), [("sync", {}), ("async", {}), ("async", {"shared_memory": False})]
)
def test_a_vector_of_them_carries_any_text_and_resets_by_itself(mode, options):
    odd = Command("h1", r"printf 'é 網 🙂\n\t\033\0\377'").model_dump_json()
    vector = gymnasium.make_vec(ID, 2, mode, options, tasks=[deaf_office()], stop_on_fix=True)
    with closing(vector):
        briefs, _ = vector.reset(seed=1)
        texts, rewards, terminated, _, info = vector.step((odd, FIX.model_dump_json()))
        assert "é 網 🙂\n\t\x1b\ufffd\ufffd" in texts[0]
        assert texts in vector.observation_space
        assert (list(rewards), list(terminated), info["record"][1].outcome) == (
            [0, 1],
            [False, True],
            "success",
        )
        assert vector.step(vector.action_space.sample())[0][1] == briefs[1] != texts[1]


def test_a_failed_lab_cuts_the_episode_short_and_close_ends_the_network():
    with office() as env:
        env.reset()
        env._core._open[1]._lab.close()
        with pytest.warns(UserWarning, match="the arena failed"):
            _, reward, terminated, truncated, info = env.step(FIX)
        assert (reward, terminated, truncated, info["record"].outcome) == (0, False, True, "invalid")
        labs = []
        for _ in range(2):
            env.reset()
            labs.append(env._core._open[1]._lab)
    for lab in labs:
        with pytest.raises(ArenaError, match="the lab stopped"):
            lab.probe()


def test_the_run_folder_has_every_episode_and_a_reset_erases_no_harm(tmp_path):
    (tmp_path / "tasks").write_text(deaf_office().to_json())
    with closing(ArenaEnv(tmp_path / "tasks", out=tmp_path / "run", name="policy")) as env:
        for actions in ([FIX, Finish("fixed")], [HARM], [IDLE], []):
            env.reset()
            for action in actions:
                env.step(action)
    found = [(record["repeat"], record["outcome"]) for record in records(tmp_path / "run")]
    assert found == [(0, "success"), (1, "failure"), (2, "unverified")]
    assert list(StoredRun(tmp_path / "run").tasks()) == [deaf_office()]
    (row,) = json.loads((tmp_path / "run/summary.json").read_text())["agents"]
    assert (row["agent"], row["episodes"], row["unverified"]) == ("policy", 3, 1)
    env.close()
    with pytest.raises(InputError, match="concluded"):
        env.reset()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_step": 3}, "did you mean max_steps"),
        ({"max_steps": -1}, "max_steps"),
        ({"topology": "rng"}, "topology"),
        ({"tasks": []}, "no task"),
        ({"tasks": 5}, "must be a task file"),
        ({"tasks": "tasks.jsonl", "size": "large"}, "size is for drawing"),
        ({"render_mode": "human"}, "no render mode"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        ArenaEnv(**options)


@pytest.mark.parametrize("options", [{"task": 1}, {"task": -1}, {"task": "0"}, {"tsak": 0}])
def test_a_bad_reset_option_is_named(options):
    with office() as env, pytest.raises(InputError, match="task"):
        env.reset(options=options)


def test_a_missing_extra_names_its_install_command():
    program = "import sys; sys.modules['gymnasium'] = None; import arena.gym"
    assert (
        "--extra gym"
        in subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True).stderr
    )


@pytest.mark.opt_in
def test_the_example_runs():
    example = EXAMPLES / "gym_loop.py"
    assert subprocess.check_output([sys.executable, example], text=True).count("return") == 3
