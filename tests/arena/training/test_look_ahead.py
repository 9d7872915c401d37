"""Work that is done ahead of a reset changes no episode, and leaves nothing behind."""

import gc
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from rig import FIX, deaf_office, needs, office

from arena import ArenaError, Command, Finish, generate
from arena.generation.draw import Draw
from arena.jobs.monitoring import tools
from arena.lab import client
from arena.lab.clock.library import SETTING
from arena.parallel import in_order
from arena.training import Environment, background
from arena.training.background import BACKGROUND, Work

QUICK = {"suite": "netarena", "faults": 1}


def until(condition):
    while not condition():  # pytest's own limit ends it
        time.sleep(0.01)


def is_at_rest():
    return all(thread.name != "arena-ahead" for thread in threading.enumerate())


@pytest.fixture
def labs(monkeypatch):
    """Each that is started, with whether that was ahead of time."""
    started, build = {}, client.Lab.__init__

    def noting(lab, *arguments, **options):
        build(lab, *arguments, **options)
        started[lab] = threading.current_thread().name == "arena-ahead"

    deaf_office()
    monkeypatch.setattr(client.Lab, "__init__", noting)
    return started


def is_alive(lab):
    try:
        return bool(lab.probe())
    except ArenaError:
        return False


def clock_settings(pid):
    """Of the labs among its descendants."""
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in listing.read_text().split():
                yield from clock_settings(child)
    with suppress(OSError):
        yield int.from_bytes(Path(f"/proc/{pid}/root{SETTING}").read_bytes(), sys.byteorder)


def played(env, **how):
    first = env.reset(**how)
    step = env.step(Command("r0", "ip link set r0-eth1 down"))
    return first.text, step.text, step.reward, env.finish(), env.record.task_id, env.record.harms


def test_the_same_seed_and_actions_give_the_same_episodes_with_it_and_without(labs):
    resets = [{"seed": "same"}, {}, {"task": 0}]
    with Environment(**QUICK, ahead=1) as env:
        found = [played(env, **how) for how in resets]
    with Environment(generate("same", 2, **QUICK), ahead=0) as env:
        labs.clear()
        assert found == [played(env, task=task) for task in (0, 1, 0)]
    assert list(labs.values()) == [False] * 3


def test_a_groups_task_is_drawn_once_and_the_next_before_it_is_asked_for(monkeypatch):
    drawn, draw = Counter(), Draw.task

    def counting(self, index):
        drawn[index] += 1
        return draw(self, index)

    monkeypatch.setattr(Draw, "task", counting)
    with ExitStack() as stack:
        group = [stack.enter_context(Environment(**QUICK, ahead=1)) for _ in range(2)]
        briefs = in_order(lambda env: env.reset(seed="group", task=0).text, group, 2, lambda: None)
        until(is_at_rest)
        assert (briefs[0], drawn) == (briefs[1], {0: 1, 1: 1})
    with Environment(**QUICK, ahead=0) as later:
        later.reset(seed="group", task=1)
    assert drawn == {0: 1, 1: 1}


def test_one_lab_waits_and_its_wait_is_not_the_agents_time(labs):
    with Environment([deaf_office()]) as env:
        env.expect([0])
        until(is_at_rest)
        time.sleep(0.2)
        asked = time.monotonic()
        env.reset()
        env.step(FIX)
        most = time.monotonic() - asked
        env.finish()
        until(is_at_rest)
        assert env.record.steps[0].agent_seconds <= most
        assert [(is_ahead, is_alive(lab)) for lab, is_ahead in labs.items()] == [(True, False), (True, True)]
    assert not any(map(is_alive, labs))


def test_a_lab_that_died_while_it_waited_is_replaced(labs):
    with Environment([deaf_office()]) as env:
        env.expect([0])
        until(is_at_rest)
        (waiting,) = labs
        waiting._group.end()
        env.reset()
        env.step(FIX)
        assert env.step(Finish("fixed")).record.outcome == "success"


def test_close_ends_a_draw_in_its_course_and_a_draw_that_failed_ahead_is_tried_again(monkeypatch, labs):
    def endless(self, index):
        with client.Lab(*office()) as lab:
            lab.run(Command("h1", "sleep 1000"), 1000)

    with monkeypatch.context() as patch, Environment(**QUICK) as env:
        labs.clear()
        patch.setattr(Draw, "task", endless)
        env.expect([0], seed="cut")
        until(lambda: labs)
        env.close()
        assert is_at_rest()
        env.expect([0], seed="cut")
        until(lambda: len(labs) == 2)
        [*labs][1]._group.end()
        until(is_at_rest)
        patch.undo()
        assert env.reset(seed="cut").observation.violations


def test_a_forked_child_leaves_its_parents_labs_alone(labs):
    with Environment([deaf_office()]) as env:
        env.expect([0])
        until(is_at_rest)
        if not (child := os.fork()):
            env.close()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert [is_alive(lab) for lab in labs] == [True]


@pytest.mark.opt_in
def test_a_monitoring_hosts_history_leads_up_to_the_reset(monkeypatch):
    class Earlier(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - timedelta(days=1000)

    (task,) = generate("history", suite="hard", size="small")
    with Environment([task]) as env:
        with monkeypatch.context() as patch:
            patch.setattr(tools, "datetime", Earlier)
            env.expect([0])
            until(is_at_rest)
        env.reset()
        latest = env.step(Command(task.network.monitor, "changes | tail -1")).observation.output.split()[1]
    assert datetime.now(UTC) - datetime.strptime(f"{latest}Z", "%Y/%m/%d%z") < timedelta(days=100)


@pytest.mark.opt_in
@pytest.mark.parametrize("suite", ["routing", "persist"])
def test_the_routers_clock_stands_while_their_lab_waits(suite):
    needs("frr")
    (task,) = generate("waiting", suite=suite, network="routing", kinds=["bgp_wrong_remote_as"], faults=1)
    with Environment([task]) as env:
        env.expect([0])
        until(is_at_rest)
        # A command would start the clock, so its setting is read from outside. An odd one runs.
        assert {setting & 1 for setting in clock_settings(os.getpid())} == {0}
        env.reset()
        assert [env.step(move) for move in task.solution()][-1].record.outcome == "success"


@pytest.mark.opt_in
@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_program_that_never_closes_leaves_no_process(ending, tmp_path):
    program = f"import os, arena.training as t; env = t.Environment(); env.reset(); {ending}"
    done = subprocess.run(
        [sys.executable, "-P", "-c", program], env=os.environ | {"HOME": str(tmp_path)}, capture_output=True
    )
    assert done.stderr == b""

    def is_ours(process):
        try:
            return f"HOME={tmp_path}\0".encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    until(lambda: not any(map(is_ours, Path("/proc").glob("[0-9]*"))))


def test_an_environment_that_is_dropped_lets_its_waiting_lab_go(labs, monkeypatch):
    closed, close = [], client.Lab.close
    monkeypatch.setattr(client.Lab, "close", lambda lab: close(lab) or closed.append(lab))
    env = Environment([deaf_office()])
    env.reset()
    env.finish()
    until(lambda: any(labs.values()) and is_at_rest())
    [waiting] = (lab for lab, is_ahead in labs.items() if is_ahead)
    with BACKGROUND._lock:  # a collection can come at any moment, and must then change nothing
        del env
        gc.collect()
        assert waiting not in closed
    until(lambda: waiting in closed)


def test_work_that_a_fork_gave_up_is_not_handed_over(monkeypatch):
    own, go, wait = background._Background(), threading.Event(), background.wait
    work = Work(go.wait, discard=lambda result: None)
    own.wish(go, [work])

    def wait_during_a_fork(*given):
        threading.Timer(0.05, go.set).start()
        own.pause()
        return wait(*given)

    monkeypatch.setattr(background, "wait", wait_during_a_fork)
    assert own.take(work) is None
