"""Several `python:` agents in one run, each with modules of the same names."""

import ast
import json
import os
import signal
import subprocess
import sys

import pytest
from command_line import arena, records
from rig import FIX, deaf_office

from arena.agents.agent import LoadedAgent
from arena.errors import AgentError, InputError, Unreachable
from arena.protocol import Command, Reply, Usage
from arena.runner.agent_specs import load_agents
from arena.runner.settings import AgentSpec
from arena.sets import catalogue
from arena.usercode.files import PythonFile
from arena.usercode.fingerprint import fingerprint

AGENT = """
import policy
from arena import Command, Finish

class Agent:
    def act(self, observation):
        return Finish("fixed") if observation.step else policy.MOVE
"""
ODD = """
import enum, importlib, os, pathlib, pickle, sys, time, types
from arena import Command
from arena.protocol import Reply, Usage

class Mine(Command): ...
class Told(Reply): ...
class Word(enum.StrEnum):
    HOST = "r1"

class Odd:
    def __init__(self, root):
        sys.path.insert(0, root)
    def act(self, wish):
        return eval(wish)
"""


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def test_two_versions_of_an_agent_each_play_their_own_policy_and_resume_only_with_it(tmp_path):
    write(tmp_path / "v1", agent=AGENT, policy=f"from arena import Command\nMOVE = {FIX!r}")
    write(tmp_path / "v2", agent=AGENT, policy=f"MOVE = dict(machine={FIX.machine!r}, command='true')")
    (tmp_path / "tasks.jsonl").write_text(deaf_office().to_json())
    agents = ["--agent", "before=python:v1/agent.py:Agent", "--agent", "after=python:v2/agent.py:Agent"]
    done = arena("run", "--task-file", "tasks.jsonl", *agents, "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    outcomes = {record["agent"]: record["outcome"] for record in records(tmp_path / "run")}
    assert outcomes == {"before": "success", "after": "failure"}
    before, after = json.loads((tmp_path / "run/run.json").read_text())["agents"]
    assert before["digest"] == after["digest"]
    assert before["modules"]["policy.py"] != after["modules"]["policy.py"]

    write(tmp_path / "v2", policy="MOVE = None")
    resumed = arena("run", "--resume", "--out", "run", cwd=tmp_path)
    assert (resumed.returncode, "policy.py, of the agent after, has changed" in resumed.stderr) == (2, True)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """One file twice, which finds its policy only as it runs."""
    folder = write(tmp_path_factory.mktemp("odd"), odd=ODD)
    roots = [write(folder / name, policy=f"NAME = {name!r}") for name in ("old", "new")]
    specs = [AgentSpec.parse(f"{root.name}=python:{folder}/odd.py:Odd,root={root}") for root in roots]
    return load_agents(specs, 2)


@pytest.mark.slow
class TestInTheirOwnProcesses:
    def test_a_module_that_is_imported_late_and_by_name_is_its_own_too(self, odd):
        wish = "importlib.import_module('policy').NAME"
        assert [agent.make(None).act(wish) for agent in odd] == ["old", "new"]
        assert [agent.modules for agent in odd] == [None, None]

    def test_a_reply_arrives_as_the_action_that_it_is(self, odd):
        act = odd[0].voice()
        assert act("Command('r1', 'ip a')") == Command("r1", "ip a")
        assert act("Reply(Mine('r1', 'ip a'), 'why')") == Reply({"machine": "r1", "command": "ip a"}, "why")
        assert act("{'machine': Word.HOST}") == {"machine": "r1"}
        assert repr(act("pathlib.Path('x')")) == "PosixPath('x')"
        assert repr(act("(n for n in ())")) == "<generator>"

    def test_an_sdks_message_counts_as_it_does_in_the_arenas_own_process(self, odd):
        act, message = odd[0].voice(), "types.SimpleNamespace(role='assistant', content='ip a')"
        assert act(message) == Reply("ip a", "ip a")
        assert act(f"Told({message}, usage=Usage(cost=1))") == Reply("ip a", "ip a", Usage(cost=1))
        assert act("types.MappingProxyType({'claim': 'fixed'})") == {"claim": "fixed"}

    def test_a_crash_is_the_agents_failure_and_the_next_episode_goes_on(self, odd):
        with pytest.raises(AgentError, match="ZeroDivisionError"):
            odd[0].make(None).act("1 / 0")
        assert odd[0].make(None).act("'well'") == "well"

    def test_the_death_of_its_process_is_no_verdict(self, tmp_path):
        spec = AgentSpec.parse(f"python:{write(tmp_path, odd=ODD)}/odd.py:Odd,root=none")
        [agent] = load_agents([spec], 30, are_all=False)
        for wish in ("os._exit(1)", "'well'"):
            with pytest.raises(Unreachable, match="has died"):
                agent.make(None).act(wish)

    def test_the_process_ends_when_the_run_is_killed(self, tmp_path):
        code = f"""
import sys
from arena.runner.agent_specs import AgentSpec, load_agents
[agent] = load_agents([AgentSpec.parse("python:{write(tmp_path, odd=ODD)}/odd.py:Odd,root=x")], 30, (), False)
print(agent.voice()("os.getpid()"), flush=True)
agent.voice()("time.sleep(99)")
"""
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.executable, "-P", "-c", code], stdout=pipe, stderr=pipe) as run:
            assert int(run.stdout.readline()) != run.pid
            os.kill(run.pid, signal.SIGKILL)
            assert run.communicate(timeout=30) == (b"", b"")  # the agent's process holds the second pipe


@pytest.mark.slow
def test_the_module_beside_an_agent_wins_over_an_installed_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "installed", policy="MOVE = 'old'"))
    write(tmp_path / "v2", agent=AGENT.replace("observation.step", "False"), policy="MOVE = 'new'")
    [agent] = load_agents([AgentSpec.parse(f"python:{tmp_path}/v2/agent.py:Agent")], 30)
    assert agent.voice()("?") == "new"


def test_a_lone_agents_file_is_parsed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    parsed, parse = [], ast.parse
    monkeypatch.setattr(
        ast, "parse", lambda source, *more, **named: parsed.append(source) or parse(source, *more, **named)
    )
    source = "class Lone:\n def act(self, seen): pass"
    [agent] = load_agents([AgentSpec.parse(f"python:{write(tmp_path, lone=source)}/lone.py:Lone")], 30)
    assert (parsed.count(source.encode()), list(agent.modules)) == (1, ["."])


def test_a_plug_in_that_would_get_anothers_module_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(name, text):
        path = write(tmp_path / name, plug="import site_rules", site_rules=text) / "plug.py"
        return PythonFile(path, path.read_bytes()).module.site_rules.X

    assert run("a", "X = 1") == run("copy", "X = 1") == 1
    with pytest.raises(InputError, match=r"b/site_rules.py, and would get .*a/site_rules.py"):
        run("b", "X = 2")


def test_a_fingerprint_follows_the_contents_and_not_the_place(tmp_path):
    def of(name, policy="import yaml; open('prompt.txt')", prompt="a", unused=""):
        folder = write(tmp_path / name, agent=AGENT, policy=policy, unused=unused)
        (folder / "prompt.txt").write_text(prompt)
        return fingerprint(folder / "agent.py")

    usual = of("one")
    assert list(usual) == [".", "policy.py", "prompt.txt", "the library yaml"]
    assert of("moved", unused="x = 1") == usual != of("prompted", prompt="b")
    assert "the environment" in of("set", policy="import os; os.getenv('MODEL')")
    assert of("roaming", policy="import sys; sys.path.append('..')") is None


@pytest.mark.parametrize(
    "use",
    ["os.path.join(HERE, 'model')", "f'{HERE}/model/weights'", "'./model'", "'ROOT/model'", "'~/model'"],
)
def test_a_fingerprint_has_a_checkpoint_however_its_path_is_written(use, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    source = (
        f"load({use.replace('ROOT', str(tmp_path))}, '/proc/uptime', '/etc/hosts', '/tmp', f'{{a}}/{{b}}')"
    )
    write(tmp_path, agent=source)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_text("1")
    assert list(fingerprint(tmp_path / "agent.py")) == [".", "model/weights"]


def test_a_program_is_kept_from_the_public_sets_of_the_machine_that_it_runs_on(tmp_path, monkeypatch):
    """A cluster's worker is told only of the places on the run's machine."""
    hidden = []

    def load(kind, answers, seconds):
        hidden.extend(answers.places)
        return LoadedAgent("true", print)

    (tmp_path / "public-1").mkdir()
    monkeypatch.setattr(catalogue, "FOLDER", tmp_path)
    monkeypatch.setattr("arena.programs.agent.load", load)
    load_agents([AgentSpec.parse("exec:true")], 30)
    assert hidden == [tmp_path / "public-1"]


def test_a_scripts_fingerprint_has_what_it_sources(tmp_path):
    (tmp_path / "agent").write_text('#!/bin/sh\n. "$(dirname "$0")/policy.sh"\n')
    (tmp_path / "policy.sh").write_text("true")
    before = fingerprint(tmp_path / "agent")
    (tmp_path / "policy.sh").write_text("false")
    assert before["."] == (after := fingerprint(tmp_path / "agent"))["."]
    assert before["policy.sh"] != after["policy.sh"]
