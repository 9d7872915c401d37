"""Replays of work with stages and checks. cli/test_audit.py has the command."""

import pytest
import stored
from rig import FIX, deaf_office, job_task, play, start

from arena.audit.replay import disagreement, may_be_slowness, play_again
from arena.errors import ArenaError
from arena.jobs.diagnose.job import Diagnose
from arena.protocol import Command, Finish
from arena.settings import EpisodeSettings

LOOK = Command("r1", "true")


def test_a_chain_is_replayed_stage_by_stage_and_a_stage_that_differs_is_named():
    task = job_task("chain")
    with start(task, max_steps=2) as episode:
        for move in (Finish("fixed", "a boast"), LOOK, "no action", LOOK, Finish("unresolved")):
            episode.step(move)
        record = episode.finish("unresolved", "enough")
    now = play_again(task, record)
    assert disagreement(record, now) is None
    assert [(stage.steps, stage.ending, stage.claim, stage.answer) for stage in now.stages] == [
        (0, "finished", "fixed", "a boast"),
        (2, "step_limit", None, None),
        (1, "finished", "unresolved", None),
        (0, "finished", "unresolved", "enough"),
    ]
    first, *later = record.stages
    checks = (first.checks[0].model_copy(update={"passed": True}), *first.checks[1:])
    forged = record.model_copy(update={"stages": (first.model_copy(update={"checks": checks}), *later)})
    assert disagreement(forged, now) == "in stage 1, the check intent passed, now failed"


def test_harm_that_differs_is_named_by_its_step_and_a_flow():
    idle, harmful = Command("h1", "true"), Command("h4", "iptables -A INPUT -p udp -j DROP")
    said = disagreement(play(deaf_office(), idle, idle), play(deaf_office(), idle, harmful))
    assert said.endswith("(from step 2); the first to differ is h1 -> h4 udp/53 84B")


def test_netarenas_safe_is_compared_unless_the_record_is_older_than_it():
    now = play(deaf_office(), FIX)
    forged, older = (now.model_copy(update={"netarena_safe": value}) for value in (False, None))
    assert disagreement(forged, now) == "netarena_safe was False, now True"
    assert disagreement(older, now) is None


def test_a_limit_that_a_record_leaves_out_is_the_usual_one_and_not_the_tasks():
    task = deaf_office().model_copy(update={"max_steps": 60})
    record = play(task, FIX)
    assert record.settings.max_steps == 60
    assert (
        play_again(task, record.model_copy(update={"settings": EpisodeSettings()})).settings.max_steps == 30
    )


def test_only_a_time_out_in_the_replay_itself_may_be_slowness():
    def late(record):
        steps = [step.model_copy(update={"timed_out": True}) for step in record.steps]
        return record.model_copy(update={"steps": steps})

    fixed, failed = (stored.record(stored.task(0), "a", how) for how in "sf")
    assert may_be_slowness(fixed, late(failed))
    assert not may_be_slowness(late(fixed), failed)
    assert not may_be_slowness(failed.model_copy(update={"outcome": "success"}), late(failed))


@pytest.fixture(scope="module")
def half_right():
    with start(job_task("diagnose")) as episode:
        return episode.finish("fixed", "r1 - sysctl")


def test_a_check_that_differs_is_reported_though_the_verdicts_agree(half_right):
    now = play_again(job_task("diagnose"), half_right.model_copy(update={"answer": "r1 - sysctl; r2 - nat"}))
    assert disagreement(half_right, now) == "the check precision passed at 1, now failed at 0.5"


def test_a_failure_of_the_arena_in_the_last_checks_is_no_disagreement(half_right, monkeypatch):
    def fail(*arguments):
        raise ArenaError("the lab died")

    monkeypatch.setattr(Diagnose, "checks", fail)
    with pytest.raises(ArenaError, match="the lab died"):
        play_again(job_task("diagnose"), half_right)
