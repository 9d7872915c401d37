import json
import subprocess
import sys

import pytest
import typer
from command_line import arena

from arena.cli import app
from arena.generation.draw import OPTIONAL_FEATURES


@pytest.mark.parametrize("arguments", [["--help"], []])
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-P", "-X", "importtime", "-m", "arena", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "Usage: arena" in done.stdout
    assert "typer" in loaded
    assert "yaml" not in loaded
    assert loaded.isdisjoint({"jinja2", "matplotlib", "mininet", "networkx", "numpy", "pydantic", "scipy"})


def commands(group):
    for command in group.commands.values():
        yield command
        yield from commands(command) if hasattr(command, "commands") else ()


def test_every_command_argument_and_option_has_help():
    found = list(commands(typer.main.get_command(app)))
    parameters = [(command.name, each) for command in found for each in command.params]
    assert len(parameters) > 100
    assert [command.name for command in found if not command.help] == []
    assert [(name, each.name) for name, each in parameters if not each.help] == []
    assert all(OPTIONAL_FEATURES in each.help for _, each in parameters if each.name == "without")


@pytest.mark.parametrize(
    ("what", "member"),
    [("faults", "routing_loop"), ("topologies", "isp"), ("suites", "static"), ("agents", "expert")],
)
def test_list(what, member):
    assert member in [row["name"] for row in json.loads(arena("list", what, "--json").stdout)]


def test_generated_tasks_verify_and_a_spoiled_one_is_named(tmp_path):
    path = tmp_path / "new folder" / "tasks.jsonl"
    assert arena("generate", "--tasks", 2, "--seed", 5, "--faults", 1, "--out", path).returncode == 0
    good, spoiled = map(json.loads, path.read_text().splitlines())
    spoiled["stages"][0]["faults"][0]["inject"][0]["command"] = "no-such-tool"
    path.write_text(f"{json.dumps(good)}\n{json.dumps(spoiled)}\n")
    report = json.loads(arena("verify", path, "--json").stdout)
    assert [(row["id"], row["usable"]) for row in report["tasks"]] == [
        (good["id"], True),
        (spoiled["id"], False),
    ]
    assert "no-such-tool: command not found" in report["tasks"][1]["reason"]


FILES = {
    "old/run.json": "{}",
    "torn.jsonl": '{"machine": "r1", "command": "ip route"}\n{"machine": "r1", "comm',
    "listy.jsonl": '{"machine": "r1", "command": ["ip", "route"]}',
    "broken.py": "import no_such_module",
    "mine.py": "class Mute: pass\nclass Needy:\n def __init__(self, key): pass\n def act(self, seen): pass",
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --agnet noop", "--agnet"),
        ("run --tasks 0", "--tasks"),
        ("run --tasks 1000000", "100000"),
        ("run --observe all", "'matrix' or 'complaint'"),
        ("run --kind routing_lop", "did you mean routing_loop"),
        ("run --agent exprt", "did you mean expert"),
        ("run --agent noop --agent noop", "two agents are named noop"),
        ("run --agent script:none.jsonl", "cannot read none.jsonl"),
        ("run --agent script:torn.jsonl", "torn.jsonl, line 2"),
        ("run --agent script:listy.jsonl", "line 1: command"),
        ("run --agent python:mine.py", "python:FILE.py:Class"),
        ("run --agent python:broken.py:A", "broken.py, line 1: ModuleNotFoundError: No module named"),
        ("run --agent python:mine.py:Other", "has no class Other"),
        ("run --agent python:mine.py:Mute", "act(self, observation)"),
        ("run --agent python:mine.py:Needy", "missing a required argument"),
        ("run --task-file old", "cannot read old"),
        ("run --task-file torn.jsonl --size large", "--size is for drawing"),
        ("run --out old", "holds another run"),
        ("run --out mine.py/run", "is not a folder"),
        ("generate --out mine.py", "exists already"),
        ("generate", "--out"),
        ("verify listy.jsonl", "neither a task"),
        ("list fault", "did you mean faults"),
        ("walk", "walk"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(arguments, message, tmp_path):
    (tmp_path / "old").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    done = arena(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert message in line
    found = (path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert {str(path.relative_to(tmp_path)): path.read_text() for path in found} == FILES
