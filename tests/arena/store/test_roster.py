"""Who counts as one agent across runs."""

import csv
import json

import pytest
import stored

from arena.cli import app
from arena.errors import InputError
from arena.runner.agent_specs import BUILT_IN, load_agents
from arena.runner.resume import stored_agents
from arena.runner.settings import AgentSpec
from arena.scoring.record import ProgramRun
from arena.store import sameness
from arena.store.collection import Collection

RELEASE = {"netfault-arena": "1.0", "commit": None}
PYTHON = {"spec": "python:agent.py:Agent", "digest": "1", "modules": {"policy.py": "2"}}
EXEC = {"spec": "exec:./agent.sh", "digest": "1", "modules": {}}
HOSTED = {"spec": "llm:openai/gpt-6"}
CODEX = {"spec": "codex:gpt-6", "program": "1.0"}


def played(path, how, name="a", versions=RELEASE, program=None, **agent):
    record = stored.record(stored.task(0), name, how)
    record = record.model_copy(update={"program": program and ProgramRun(version=program)})
    agents = [{"name": name, "spec": "a2a:http://127.0.0.1:8000", **agent}]
    return stored.write(path, [stored.task(0)], [record], agents=agents, versions=versions)


def rates(*folders, labels=()):
    summary = Collection(folders, labels).summary
    return {row.agent: row.success_rate for row in summary.agents}, " ".join(summary.notes)


@pytest.fixture
def two(tmp_path):
    """Two models, served in turn on one port."""
    return played(tmp_path / "old", "s"), played(tmp_path / "new", "f")


@pytest.mark.parametrize(
    ("agent", "change"),
    [
        ({"spec": "expert"}, {}),
        ({"spec": "oracle"}, {"versions": {"netfault-arena": "2.0"}}),
        ({"spec": "script:a.jsonl", "digest": "1"}, {"spec": "script:moved/b.jsonl"}),
        (PYTHON, {"spec": "python:moved/agent.py:Agent", "versions": {"netfault-arena": "2.0"}}),
        (EXEC, {}),
        (HOSTED, {"options": {"retries": 9, "key_env": "OTHER"}}),
        (CODEX, {}),
    ],
)
def test_what_is_known_to_be_one_agent_is_pooled_and_a_note_says_so(agent, change, tmp_path):
    found, notes = rates(played(tmp_path / "x", "s", **agent), played(tmp_path / "y", "f", **agent | change))
    assert found == {"a": 0.5}
    assert notes.startswith("a counts as one agent in 2 runs (x and y): it has the same spec")


@pytest.mark.parametrize(
    ("agent", "change", "why"),
    [
        ({"spec": "expert"}, {"versions": {"netfault-arena": "2.0"}}, "differ in their arena version"),
        ({"spec": "expert"}, {"versions": RELEASE | {"commit": "abc"}}, "differ in their arena version"),
        ({"spec": "expert", "versions": RELEASE | {"commit": "abc-dirty"}}, {}, "uncommitted changes"),
        ({"spec": "expert", "versions": {}}, {}, "version was not recorded"),
        ({"spec": "script:a", "digest": "1"}, {"digest": "2"}, "differ in their files"),
        (PYTHON, {"modules": {"policy.py": "3"}}, "differ in their files"),
        (PYTHON, {"options": {"depth": 2}}, "differ in their options"),
        (PYTHON | {"modules": None}, {}, "not all of the agent's files were recorded"),
        (EXEC | {"modules": None}, {}, "not all of the agent's files were recorded"),
        (EXEC | {"digest": "e3b0c44298fc1c14"}, {}, "an installed program"),
        (HOSTED, {"spec": "llm:openai/gpt-7"}, "differ in their spec"),
        (HOSTED | {"modules": {"the environment": "unknown"}}, {}, "the environment, which is not recorded"),
        (HOSTED, {"digest": "1"}, "differ in their template"),
        (HOSTED, {"versions": {"netfault-arena": "2.0"}}, "differ in their arena version"),
        (HOSTED | {"options": {"base_url": "http://localhost:8000/v1"}}, {}, "another model"),
        ({"spec": "llm:ollama/qwen3"}, {}, "another model"),
        ({"spec": "llm:azure/prod-1"}, {}, "another model"),
        ({"spec": "llm:google/gemini-2-latest"}, {}, "has no version"),
        (CODEX | {"spec": "claude-code:sonnet"}, {}, "has no version"),
        (CODEX, {"program": "1.1"}, "differ in their program version"),
        (CODEX | {"program": None}, {}, "no single version"),
        ({}, {}, "another agent may have answered at that URL"),
        *(({"spec": spec}, {}, "do not record who played") for spec in ("mcp", "play", "gym", "new:kind")),
    ],
)
def test_what_is_not_known_to_be_one_agent_stays_apart(agent, change, why, tmp_path):
    found, notes = rates(played(tmp_path / "x", "s", **agent), played(tmp_path / "y", "f", **agent | change))
    assert found == {"a (x)": 1, "a (y)": 0}
    assert why in notes
    assert "--label a=a" in notes


def test_every_built_in_agent_has_its_rule():
    assert {*sameness.TIMELESS, *sameness.BASELINES} == set(BUILT_IN)


def test_two_python_agents_that_differ_in_a_module_alone_stay_apart_under_one_label(tmp_path):
    def run(name, how, policy):
        (home := tmp_path / f"code-{name}").mkdir()
        (home / "agent.py").write_text(
            "class Agent:\n    def act(self, observation):\n        import policy\n"
        )
        (home / "policy.py").write_text(policy)
        specs = [AgentSpec(name="mine", spec=f"python:{home}/agent.py:Agent")]
        (agent,) = stored_agents(specs, load_agents(specs, 10))
        return played(tmp_path / name, how, **agent.model_dump())

    found, _ = rates(run("v1", "s", "FIX = 1"), run("v2", "f", "FIX = 2"), run("copy", "s", "FIX = 1"))
    assert found == {"mine (copy +1)": 1, "mine (v2)": 0}


def test_two_models_in_turn_on_one_a2a_port_are_two_rows_until_the_user_says_otherwise(two):
    assert rates(*two)[0] == rates(*reversed(two))[0] == {"a (old)": 1, "a (new)": 0}
    found, notes = rates(*two, labels=["a=a"])
    assert found == {"a": 0.5}
    assert "--label says so, though another agent may have answered" in notes


def test_a_label_for_one_run_goes_before_a_label_for_all(two):
    assert rates(*two, labels=[f"{two[0]}/:a=before", "a=after"]) == ({"before": 1, "after": 0}, "")
    assert rates(*two, labels=["new:a=after"]) == ({"a": 1, "after": 0}, "")


def test_a_label_that_happens_to_be_another_agents_name_pools_nothing(tmp_path):
    folders = played(tmp_path / "x", "s"), played(tmp_path / "y", "f", name="a2a:host:80")
    assert rates(*folders, labels=["y:a2a:host:80=a"])[0] == {"a (x)": 1, "a": 0}


def test_folders_of_one_name_are_told_apart_by_their_parents(tmp_path):
    found, _ = rates(played(tmp_path / "x/run", "s"), played(tmp_path / "y/run", "f"))
    assert found == {"a (x/run)": 1, "a (y/run)": 0}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"], "must be OLD=NEW"),
        (["a= "], "must be OLD=NEW"),
        (["a=b\nc"], "must be OLD=NEW"),
        (["b=c"], "names no agent with 'b'; choose from .*old:a"),
        (["nowhere:a=c"], "names no agent"),
        (["a=b", "a=c"], "both b and c"),
    ],
)
def test_a_bad_label_is_refused(labels, message, two):
    with pytest.raises(InputError, match=message):
        Collection(two, labels)


def test_export_and_calibrate_take_labels_and_remark_on_pooling(two, tmp_path, capsys):
    folders, file = [str(each) for each in two], tmp_path / "all.csv"
    app(
        ["export", *folders, "--format", "csv", "--out", str(file), "--label", "old:a=v1"],
        standalone_mode=False,
    )
    assert [row["agent"] for row in csv.DictReader(file.read_text().splitlines())] == ["v1", "a"]
    app(["calibrate", *folders, "--label", "a=both", "--json"], standalone_mode=False)
    said = capsys.readouterr()
    assert json.loads(said.out)["agents"] == ["both"]
    assert "both counts as one agent in 2 runs" in said.err
