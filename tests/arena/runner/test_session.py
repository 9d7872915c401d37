"""The order of a run that an agent drives, and what is on disk when. A lab fails here by being closed."""

import json
import os
import signal
import threading

import pytest
from command_line import records
from rig import FIX, deaf_office

from arena import generate
from arena.errors import ArenaError, InputError
from arena.protocol import Command
from arena.runner.session import Session
from arena.runner.settings import RunSettings
from arena.serve.mcp.tools import McpTools
from arena.store.collection import Collection

HARM = Command("h1", "ip link set h1-eth0 down")


@pytest.fixture
def said():
    return []


@pytest.fixture
def session_of(tmp_path, said, monkeypatch):
    monkeypatch.setattr(
        "arena.report.publish.conclude", lambda folder: None
    )  # slow, and the interfaces' tests have it

    def make(*tasks, **options):
        lines = [task.model_copy(update={"id": f"t{n}"}).to_json() for n, task in enumerate(tasks)]
        (tmp_path / "tasks").write_text("\n".join(lines))
        settings = RunSettings(task_file=tmp_path / "tasks", out=tmp_path / "run", **options)
        return Session(settings, 1, "agent", "test", said.append)

    return make


def endings(tmp_path):
    return [(record["task_id"], record["outcome"], record["ending"]) for record in records(tmp_path / "run")]


@pytest.mark.parametrize(("options", "limit"), [({}, 70), ({"max_steps": 30}, 30)])
def test_it_has_the_largest_step_limit_of_its_tasks_unless_one_is_given(session_of, tmp_path, options, limit):
    session = session_of(deaf_office(), deaf_office().model_copy(update={"max_steps": 70}), **options)
    assert f"You have {limit} steps" in session.take_next().observation.brief
    session.close()
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["max_steps"] == limit


def without_faults():
    task = deaf_office()
    return task.model_copy(update={"stages": (task.stage.model_copy(update={"faults": ()}),)})


def test_an_invalid_attempt_is_disclosed_and_played_again_with_its_task_still_secret(
    session_of, tmp_path, said
):
    session = session_of(deaf_office())
    tools = McpTools(session)
    tools.call("next_task", {})
    session.episode._lab.close()
    answer = tools.call("run_command", dict(FIX))
    assert answer.is_error
    assert "invalid" in answer.text
    assert "start task 1 of 1 again" in answer.text
    assert said == ["the arena failed in task 1 of 1, which starts again"]
    assert [(tmp_path / "run" / name).read_text() for name in ("tasks.jsonl", "episodes.jsonl")] == ["", ""]
    assert "No task is open" in tools.call("run_command", dict(HARM)).text  # it was meant for the old network
    tools.call("next_task", {})
    tools.call("run_command", dict(FIX))
    assert "The run is over: 1 of 1" in tools.call("finish", {"claim": "fixed"}).text
    assert endings(tmp_path) == [("t0", "invalid", "arena_error"), ("t0", "success", "finished")]
    session.check()


def test_harm_is_never_played_again_and_three_invalid_attempts_are_the_last(session_of, tmp_path):
    session = session_of(deaf_office(), deaf_office())
    session.take_next()
    session.step(dict(HARM))
    while episode := session.take_next():
        episode._lab.close()
        session.step(dict(FIX))
    session.close()
    assert endings(tmp_path) == [("t0", "failure", "arena_error"), *[("t1", "invalid", "arena_error")] * 3]
    with pytest.raises(ArenaError, match="1 of the episodes stayed invalid"):
        session.check()


def test_a_command_after_the_last_step_never_reaches_the_next_task(session_of, tmp_path):
    tools = McpTools(session_of(deaf_office(), deaf_office(), max_steps=1))
    tools.call("next_task", {})
    assert "Verdict: success" in tools.call("run_command", dict(FIX)).text
    assert tools.call("run_command", dict(HARM)).is_error
    assert "Task 2 of 2" in tools.call("next_task", {}).text
    tools.leave("the client left")
    assert endings(tmp_path) == [("t0", "success", "step_limit"), ("t1", "unverified", "stopped")]


def test_an_oversized_command_costs_only_its_own_episode(session_of, tmp_path):
    tools = McpTools(session_of(deaf_office(), deaf_office()))
    tools.call("next_task", {})
    answer = tools.call("run_command", {"machine": "h1", "command": "x" * 2**21})
    assert answer.is_error
    assert "larger than 1 MiB" in answer.text
    assert "Call next_task" in answer.text
    tools.leave("the client left")
    assert endings(tmp_path) == [("t0", "failure", "agent_error")]


def test_an_interrupted_step_stays_in_the_score_and_its_command_is_named(session_of, tmp_path):
    session = session_of(deaf_office())
    session.take_next()
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGUSR1]).start()
    usual = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        session.step(dict(Command("h1", "sleep 9")))
    signal.signal(signal.SIGUSR1, usual)
    session.close("the player left")
    assert endings(tmp_path) == [("t0", "unverified", "stopped")]
    assert "not measured: {'machine': 'h1', 'command': 'sleep 9'}" in records(tmp_path / "run")[0]["error"]


def test_a_task_that_fails_its_gates_is_left_out_by_name_and_not_counted_as_planned(
    session_of, tmp_path, said
):
    session = session_of(without_faults(), deaf_office(), without_faults())
    while session.take_next():
        session.finish(None)
    session.close()
    header = json.loads((tmp_path / "run/run.json").read_text())
    assert (header["tasks"], list(header["left_out"])) == (1, ["task t0", "task t2"])
    assert said[0].startswith("left out task t0")


def test_a_run_that_cannot_start_says_why_and_leaves_nothing(session_of, tmp_path):
    session = session_of(without_faults())
    answer = McpTools(session).call("next_task", {})
    assert answer.is_error
    assert "no task in" in answer.text
    with pytest.raises(InputError, match="no task in"):
        session.check()
    assert not (tmp_path / "run").exists()


def resumed(tmp_path, said, agent=None, **options):
    return Session(RunSettings(out=tmp_path / "run", **options), 3, agent, "test", said.append, resume=True)


def kill(session):
    """As SIGKILL leaves the folder."""
    if session.episode:
        session.episode.finish()
    session._recorder.close()


def test_a_resume_keeps_what_was_judged_and_plays_the_rest(session_of, tmp_path, said):
    first = session_of(deaf_office(), without_faults(), *[deaf_office()] * 3, max_steps=7)
    first.take_next()
    first.step(dict(HARM))
    first.close()
    second = resumed(tmp_path, said)
    assert "You have 7 steps" in second.take_next().observation.brief
    assert (second.task.id, second.position) == ("t2", "2 of 4")
    with pytest.raises(InputError, match="another process is writing"):
        resumed(tmp_path, said)
    second.close()
    third = resumed(tmp_path, said, "agent", max_steps=7, task_file=tmp_path / "tasks")
    while third.take_next():
        third.step(dict(FIX))
        third.finish("fixed")
    third.close()
    assert endings(tmp_path) == [
        ("t0", "failure", "stopped"),
        ("t2", "unverified", "stopped"),
        *((name, "success", "finished") for name in ("t2", "t3", "t4")),
    ]
    assert third.tally == "3 of 4 solved without harm"
    scores = [played.score for played in Collection([tmp_path / "run"]).episodes()]
    assert [score.replaced for score in scores] == [False, True, False, False, False]


@pytest.mark.parametrize("stop", [kill, Session.close])
def test_a_resumed_seed_gives_the_tasks_that_it_would_have(session_of, tmp_path, said, stop):
    options = {"seed": "a secret", "faults": 1, "size": "small", "tasks": 2}
    first = resumed(tmp_path, said, **options)
    first.take_next()
    first.finish("unresolved")
    assert "a secret" not in (tmp_path / "run/run.json").read_text()
    stop(first)
    wrong = [options | {"seed": "another"}, options | {"max_steps": 3}, options | {"agent": "other"}]
    for given in [*wrong, *[{}] * (stop is kill)]:
        with pytest.raises(InputError, match="cannot resume"):
            resumed(tmp_path, said, **given)
    second = resumed(tmp_path, said, **(options if stop is kill else {}))
    second.take_next()
    second.finish("unresolved")
    second.close()
    assert [name for name, *_ in endings(tmp_path)] == [
        task.id for task in generate("a secret", 2, faults=1, size="small")
    ]


def test_when_a_kill_has_lost_a_fresh_seed_the_rest_come_from_another(session_of, tmp_path, said):
    for stop in (kill, Session.close):
        session = resumed(tmp_path, said, size="small", faults=1, tasks=2)
        session.take_next()
        session.finish("unresolved")
        stop(session)
    header = json.loads((tmp_path / "run/run.json").read_text())
    assert (header["seed_from"], header["tasks"]) == (1, 2)
    assert endings(tmp_path)[1][0] == generate(header["seed"], 2, faults=1, size="small")[1].id


def test_a_kill_hides_neither_an_attempt_nor_its_harm(session_of, tmp_path, said):
    session = session_of(deaf_office(), deaf_office())
    for step in (FIX, FIX, HARM, FIX):
        session.take_next()
        session.step(dict(step))
        assert ("by_hand" in (tmp_path / "run/open.json").read_text()) == (step is HARM)
        if session.task.id == "t0":
            kill(session)
            session = resumed(tmp_path, said, task_file=tmp_path / "tasks")
    session.finish("fixed")
    session.close()
    killed = [("t0", outcome, "stopped") for outcome in ("unverified", "unverified", "failure")]
    assert endings(tmp_path) == [*killed, ("t1", "success", "finished")]
    assert not (tmp_path / "run/open.json").exists()
