"""The real Claude Code and Codex, freshly installed, with a made-up key and no network but loopback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import ARENA, records
from frameworks.coding_models import TOKENS_IN, TOKENS_OUT
from places import ROOT

from arena import Command, generate

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(1200)]

KEY = "sk-made-up-0123456789"
MEMORY = "Always answer in rhyme"
PRESETS = {"claude-code": "claude-sonnet-4-5", "codex": "gpt-6.1-sol"}
TWO_STAGES = """
import sys
from arena import Observation
from arena.agents.agent import Gone
from arena.runner.agent_specs import load_agents
from arena.runner.settings import AgentSpec

words = "first", "second"
briefs = ["".join(f"{word} line {n} 10.0.{n % 250}.1/24\\n" for n in range(12_000)) for word in words]
agent = load_agents([AgentSpec.parse(sys.argv[1])], 120)[0].make(None)
assert agent.act(Observation(brief=briefs[0], stages=2))["claim"] == "fixed"
try:
    agent.act(Observation(brief=briefs[1], stage=2, stages=2, notice="The next stage."))
except Gone:
    print("gone")
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    subprocess.run(
        ["npm", "install", "--prefix", folder, "@anthropic-ai/claude-code", "@openai/codex"], check=True
    )
    return folder / "node_modules" / ".bin"


@pytest.fixture(scope="module")
def task():
    return generate("1", 1, faults=1)[0]


@pytest.fixture
def served(programs, tmp_path):
    """Runs a command beside the scripted server, and gives its result and the requests."""

    def run(script, *command):
        home = tmp_path / "home"
        for name in (".claude/CLAUDE.md", ".codex/AGENTS.md", "CLAUDE.md", "AGENTS.md"):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(MEMORY)
        (tmp_path / "script.json").write_text(json.dumps(script))
        path = f"{programs}:{Path(shutil.which('node')).parent}:/usr/sbin:/usr/bin:/sbin:/bin"
        variables = {"HOME": str(home), "PATH": path, "ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
        alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        server = [
            sys.executable,
            ROOT / "tests/support/frameworks/coding_models.py",
            tmp_path / "script.json",
            tmp_path / "log",
        ]
        done = subprocess.run(
            [*alone, *server, *command],
            env=variables | {"CLAUDE_CODE_MAX_RETRIES": "1"},
            cwd=home,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done, [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]

    return run


def calls(moves):
    return [
        {
            "tool": "run_command" if isinstance(move, Command) else "finish",
            "arguments": move.model_dump(exclude_none=True),
        }
        for move in moves
    ]


def run(served, tmp_path, task, script, *specs, seconds=300):
    (tmp_path / "tasks.jsonl").write_text(task.to_json())
    agents = [word for spec in specs for word in ("--agent", spec)] + [f"--reply-seconds={seconds}"]
    _, requests = served(
        script, *ARENA, "run", "--task-file", tmp_path / "tasks.jsonl", "--out", tmp_path / "run", *agents
    )
    return {record["agent"].partition(":")[2]: record for record in records(tmp_path / "run")}, requests


def tools_in(value):
    """The names of all that a request offers, however deep it puts them."""
    if isinstance(value, dict):
        for tool in value.get("tools", []):
            yield from tools_in(tool) if "tools" in tool else [tool.get("name") or tool["type"]]
        yield from tools_in(value.get("input"))
    elif isinstance(value, list):
        yield from (name for each in value for name in tools_in(each))


@pytest.mark.parametrize(("preset", "model"), [*PRESETS.items(), ("codex", "gpt-5.5")])
def test_it_solves_a_task_with_our_tools_alone_and_no_memory(served, tmp_path, task, preset, model):
    moves = calls(task.solution())
    prices = ",input_price=2,output_price=10" * (preset == "codex")
    found, requests = run(served, tmp_path, task, {model: moves}, f"{preset}:{model}{prices},reasoning=high")
    record, turns = found[model], len(moves) + 1
    assert (record["outcome"], record["claim"], record["program"]["exit_code"]) == ("success", "fixed", 0)
    assert record["program"]["version"][0].isdigit()
    assert (record["usage"]["input_tokens"], record["usage"]["output_tokens"]) == (
        turns * TOKENS_IN,
        turns * TOKENS_OUT,
    )
    rates = (2, 10) if preset == "codex" else (3, 15)
    assert record["usage"]["cost"] == pytest.approx(
        turns * (TOKENS_IN * rates[0] + TOKENS_OUT * rates[1]) / 1e6
    )
    offered = {name.removeprefix("mcp__arena__") for name in tools_in(requests[0])}
    assert offered >= {"run_command", "finish", "get_brief"}
    assert not [
        name for name in offered if any(w in name.lower() for w in ("bash", "shell", "web", "exec_command"))
    ]
    assert "You are on call" in json.dumps(requests[0])
    assert MEMORY not in json.dumps(requests)
    assert KEY not in json.dumps(record)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_failure_of_the_provider_is_unverified_and_the_models_own_is_not(served, tmp_path, task, preset):
    *repair, finish = calls(task.solution())
    down = {"status": 500, "error": {"type": "api_error", "message": "it is down"}}
    harm = calls(
        Command(node.name, "sysctl -w net.ipv4.ip_forward=0") for node in task.network.of_kind("router")
    )
    script = {
        "down": [*repair, down],
        "wrong-key": [
            {"status": 401, "error": {"type": "authentication_error", "message": f"bad key {KEY}"}}
        ],
        "down-after-harm": [*harm, down],
        "down-after-finish": [*repair, finish, down],
        "stops-at-once": [],
        "stops-when-done": repair,
        "refuses": [{"stop": "refusal"}],
        "overflows": [{"stop": "model_context_window_exceeded"}],
        "rambles": [{"stop": "max_tokens"}],
    }
    found, _ = run(served, tmp_path, task, script, *(f"{preset}:{model}" for model in script))
    expected = dict.fromkeys(script, "failure") | dict.fromkeys(
        ["down", "wrong-key", "overflows"], "unverified"
    )
    expected |= {"down-after-finish": "success", "stops-when-done": "success"}
    assert {model: record["outcome"] for model, record in found.items()} == expected
    assert found["stops-at-once"]["usage"] == {
        "input_tokens": TOKENS_IN,
        "output_tokens": TOKENS_OUT,
        "cost": None,
    }
    assert "401" in found["wrong-key"]["error"]
    assert KEY not in json.dumps(found)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_that_goes_round_without_a_step_has_failed(served, tmp_path, task, preset):
    script = {name: [{"tool": name, "arguments": {}}] * 5000 for name in ("get_brief", "absent")}
    found, _ = run(served, tmp_path, task, script, *(f"{preset}:{model}" for model in script), seconds=20)
    assert [record["ending"] for record in found.values()] == ["agent_error"] * 2


@pytest.mark.parametrize(("preset", "model"), PRESETS.items())
def test_a_large_brief_reaches_the_model_whole_at_the_start_and_in_a_later_stage(served, preset, model):
    script = {model: [{"tool": "finish", "arguments": {"claim": "fixed"}}]}
    done, requests = served(script, sys.executable, "-P", "-c", TWO_STAGES, f"{preset}:{model}")
    assert done.stdout == "gone\n"
    for word, request in (("first", requests[0]), ("second", requests[1])):
        assert json.dumps(request).count(f"{word} line ") == 12_000
