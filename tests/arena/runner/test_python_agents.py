"""`python:` agents: their options, the end of their episodes, and those that are async."""

import asyncio
import json
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import FIX, deaf_office

from arena.agents.timeout import Supervised
from arena.errors import AgentError, InputError
from arena.runner.agent_specs import load_agents
from arena.runner.play import Match, play
from arena.runner.settings import AgentSpec
from arena.settings import EpisodeSettings

SOURCE = f"""
from __future__ import annotations
import asyncio, json, pathlib, time
from arena import Command, Finish

class Echo:
    def __init__(self, text, tries: int = 1, share=0.5, loud=False, names: list[str] | None = None):
        self.options = [text, tries, share, loud, names]
    def act(self, observation):
        return json.dumps(self.options)

class Plain:
    def __init__(self, log, then="finish"):
        self.log, self.then = pathlib.Path(log), then
    def act(self, observation):
        if not observation.step:
            return {FIX!r}
        while self.then == "hang":
            time.sleep(0.01)
        return Finish("fixed") if self.then == "finish" else 1 / 0
    def episode_ended(self, record):
        self.log.write_text(record.ending)
        record.steps.clear()
        raise RuntimeError("too late to matter")

class Async(Plain):
    def __init__(self, **options):
        super().__init__(**options)
        self.loop = asyncio.get_running_loop()
    async def act(self, observation):
        await asyncio.sleep(0)
        assert asyncio.get_running_loop() is self.loop
        return super().act(observation)
    async def episode_ended(self, record):
        await asyncio.sleep(0)
        super().episode_ended(record)
"""


@pytest.fixture
def load(tmp_path):
    file = tmp_path / "a,b=c" / "mine.py"
    file.parent.mkdir()
    file.write_text(SOURCE)

    def loaded(rest, seconds=30, **options):
        written = AgentSpec.parse(f"python:{file}:{rest}")
        return load_agents([written.model_copy(update={"options": written.options | options})], seconds)[0]

    return loaded


def test_options_become_what_the_constructor_asks_for(load):
    agent = load("Echo,text=007, tries=3,share=1,loud=false", names=["a"]).make(None)
    assert json.loads(agent.act("?")) == ["007", 3, 1.0, False, ["a"]]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("Echo", "missing a required argument: 'text'"),
        ("Echo,text=a,trys=1", "did you mean tries"),
        ("Echo,text=a,tries=many", "tries: Input should be a valid integer"),
    ],
)
def test_a_wrong_option_is_refused_before_the_run(load, rest, message):
    with pytest.raises(InputError, match=message):
        load(rest)


@pytest.mark.parametrize("name", ["Plain", "Async"])
@pytest.mark.parametrize(
    ("then", "limit", "ending", "outcome"),
    [
        ("finish", 9, "finished", "success"),
        ("finish", 1, "step_limit", "success"),
        ("crash", 9, "agent_error", "failure"),
        ("hang", 9, "agent_error", "failure"),
    ],
)
def test_it_is_told_of_every_ending_and_cannot_change_it(
    load, tmp_path, caplog, name, then, limit, ending, outcome
):
    agent = load(f"{name},log={tmp_path}/log,then={then}", 1 if then == "hang" else 30)
    record = play(Match(deaf_office(), agent), EpisodeSettings(max_steps=limit))
    assert (record.ending, record.outcome, len(record.steps)) == (ending, outcome, 1)
    assert (tmp_path / "log").read_text() == ending
    assert "episode_ended failed: RuntimeError: too late" in caplog.text


@pytest.mark.parametrize("in_a_child", [False, True])
def test_async_episodes_share_a_loop_and_one_that_blocks_it_alone_is_timed_out(in_a_child):
    loops, has_begun = set(), asyncio.Event()

    class Waits:
        async def act(self, observation):
            loops.add(asyncio.get_running_loop())
            await has_begun.wait()
            return "done"

    class Blocks:
        async def act(self, observation):
            await (asyncio.gather(self.block()) if in_a_child else self.block())

        async def block(self):
            loops.add(asyncio.get_running_loop())
            has_begun.set()
            while True:
                time.sleep(0.01)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Supervised(Waits, 1, is_async=True).act, "?")
        with pytest.raises(AgentError, match="no reply within"):
            Supervised(Blocks, 1.5, is_async=True).act("?")
        assert waiting.result() == "done"
    assert len(loops) == 1


def test_an_agent_and_its_thread_end_with_their_episode():
    class Mine:
        def act(self, observation):
            return weakref.ref(self), threading.current_thread()

    agent, thread = Supervised(Mine, 30).act("?")
    thread.join(10)
    assert (thread.is_alive(), agent()) == (False, None)
