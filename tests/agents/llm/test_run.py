"""From `arena run` to the run folder."""

import json
import os
import subprocess
import sys
import threading
from itertools import repeat

import pytest
from command_line import arena, records
from model_stub import ModelStub, Raw, error, finish, run, script
from places import EXAMPLES
from rig import FIX, deaf_office

from arena.agents.llm.options import Options
from arena.runner.settings import read_config

KEY = "sk-do-not-tell-0123456789"
REPAIR = run(FIX.machine, FIX.command, thought="h4 is deaf")
CENT_A_REPLY = {"input_price": 5, "output_price": 50}


@pytest.fixture
def made_up_aws():
    """No model here is Bedrock's, and a command whose environment has changed cannot start warm."""


@pytest.fixture
def arena_run(tmp_path):
    tasks = tmp_path / "tasks.jsonl"
    tasks.write_text(deaf_office().model_dump_json() + "\n")
    fixed = ["run", "--task-file", tasks, "--out", tmp_path / "run", "--json"]
    return lambda *more, **options: arena(*fixed, *more, **options)


def test_one_run_compares_every_api_and_a_failing_model_costs_only_its_episode(arena_run, tmp_path):
    apis = ["openai", "openai-responses", "anthropic", "google"]
    mend = script(run("r0", f"env; echo {KEY}"), REPAIR, finish())
    troubles = {"locked-out": error(401, f"bad key {KEY}"), "flood": Raw(200, repeat(b"x" * 2**20, 100))}
    config = tmp_path / "run.toml"
    with ModelStub(lambda request: troubles.get(request.body.get("model")) or mend(request)) as stub:
        config.write_text(
            "".join(
                f'[[agent]]\nspec = "{stub.spec(model)}"\nkey_env = "MY_KEY"\n'
                "input_price = 5\noutput_price = 50\n"
                for model in [*(f"{api}/{api}" for api in apis), *(f"openai/{name}" for name in troubles)]
            )
        )
        result = arena_run("--config", config, env=os.environ | {"MY_KEY": KEY})
    assert result.returncode == 0, result.stderr
    assert {request.api for request in stub.requests} == {"chat", "responses", "anthropic", "google"}
    found = {record["agent"]: record for record in records(tmp_path / "run")}
    assert {name: found[name]["outcome"] for name in troubles} == {
        "locked-out": "unverified",
        "flood": "failure",
    }
    for record in map(found.get, apis):
        assert (record["outcome"], record["steps_to_fix"], record["claim"]) == ("success", 2, "fixed")
        assert record["steps"][1]["reply"] == f"<think>h4 is deaf</think>\nrun {json.dumps(dict(FIX))}"
        assert record["steps"][1]["usage"] == {"input_tokens": 1000, "output_tokens": 100, "cost": 0.01}
        assert record["usage"]["cost"] == pytest.approx(0.03)
    rates = {agent["agent"]: agent["success_rate"] for agent in json.loads(result.stdout)["agents"]}
    assert rates == dict.fromkeys(apis, 1) | dict.fromkeys(troubles, 0)
    assert "refused the key in MY_KEY" in result.stderr
    assert KEY not in result.stdout + result.stderr
    assert not [path for path in (tmp_path / "run").iterdir() if KEY.encode() in path.read_bytes()]


def test_max_cost_stops_a_run_and_resume_counts_what_was_spent(arena_run, tmp_path):
    with ModelStub(script(REPAIR, finish())) as stub:
        first = arena_run("--agent", stub.spec(**CENT_A_REPLY), "--repeats", 6, "--max-cost", 0.045)
        assert first.returncode == 0, first.stderr
        assert "stopped at $0.0500, with 4 episodes to go" in first.stderr
        assert [record["ending"] for record in records(tmp_path / "run")] == ["finished"] * 2 + ["stopped"]
        assert len(stub.requests) == 5
        second = arena_run("--resume", "--max-cost", 0.089)
    assert "stopped at $0.0900, with 2 episodes to go" in second.stderr
    assert len(stub.requests) == 9
    [agent] = json.loads(second.stdout)["agents"]
    assert (agent["episodes"], agent["success_rate"], agent["unverified"]) == (4, 1, 0)


def test_a_server_that_stops_reporting_usage_does_not_escape_max_cost(arena_run, tmp_path):
    with ModelStub(script(REPAIR, run("r0", "true", tokens=None))) as stub:
        result = arena_run("--agent", stub.spec(**CENT_A_REPLY), "--repeats", 3, "--max-cost", 100)
    assert "did not report its usage" in result.stderr
    assert len(stub.requests) == 2
    [record] = records(tmp_path / "run")
    assert (record["outcome"], record["usage"]["cost"]) == ("unverified", None)


def test_episodes_wait_on_the_model_together_up_to_the_number_of_workers(arena_run, tmp_path):
    together, running, most = threading.Barrier(4, timeout=60), [], []

    def respond(request):
        running.append(request)
        together.wait()
        most.append(len(running))
        running.pop()
        return finish("unresolved")

    with ModelStub(respond) as stub:
        arena_run("--agent", stub.spec(retries=0), "--repeats", 8, "--workers", 4)
    assert [record["ending"] for record in records(tmp_path / "run")] == ["finished"] * 8
    assert max(most) == 4


@pytest.mark.parametrize(
    ("check", "words"), [(error(401, KEY), "refused the key in MY_KEY"), ("OK", "--max-cost needs the price")]
)
def test_what_would_fail_every_episode_is_one_line(arena_run, tmp_path, check, words):
    with ModelStub(script(finish()), script(check)) as stub:
        result = arena_run(
            "--agent", stub.spec(key_env="MY_KEY"), "--max-cost", 1, env=os.environ | {"MY_KEY": KEY}
        )
    [line] = result.stderr.splitlines()
    assert (result.returncode, stub.requests) == (2, [])
    assert words in line
    assert KEY not in line
    assert not (tmp_path / "run" / "run.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("library", ["pydantic_ai", "anthropic"])
def test_a_missing_library_names_the_command_that_installs_it(library, tmp_path):
    program = f"import sys; sys.modules[{library!r}] = None; from arena.cli import main; main()"
    with ModelStub(script(finish())) as stub:
        command = [sys.executable, "-P", "-c", program, "run", "--agent", stub.spec("anthropic/stub")]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert "./scripts/setup --extra llm" in line


def test_the_example_run_file_is_valid():
    entries = read_config(EXAMPLES / "compare_models.toml")["agents"]
    models = [entry for entry in entries if entry.spec.startswith("llm:")]
    assert len(models) > 3
    for entry in models:
        if template := Options.read(entry.argument, entry.options).template:
            assert "{{ brief }}" in entry.locate(template).read_text()
