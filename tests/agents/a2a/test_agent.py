"""`a2a:URL`, against agents that the real SDK serves on loopback."""

import json
import socket
import subprocess
import sys
import tracemalloc

import pytest
import rig
from a2a_stub import (
    DROP,
    FAILED_TASK,
    FLOOD,
    FLOOD_OF_EVENTS,
    HANG,
    RPC_ERROR,
    SHAPES,
    A2aStub,
    Status,
)
from command_line import arena, records
from starlette.responses import JSONResponse, Response, StreamingResponse

from arena.agents.a2a.agent import connect
from arena.agents.a2a.card import _endpoint
from arena.errors import AgentError, InputError, Unreachable
from arena.protocol import Command, Finish, Observation
from arena.protocol.parse import parse
from arena.runner import agent_specs
from arena.runner.play import Match, play
from arena.runner.settings import AgentSpec
from arena.settings import EpisodeSettings

LOOK = {"machine": "r0", "command": "ip route show table main"}
START = Observation(brief="Mend it.")
TOKEN = "a-token-for-this-test"


def ask(agent, seconds=30, **options):
    return connect(agent.url, options, seconds).make(None).act(START)


def played(agent, seconds=30, options=""):
    [loaded] = agent_specs.load_agents([AgentSpec.parse(f"a2a:{agent.url}{options}")], seconds)
    return play(Match(rig.deaf_office(), loaded), EpisodeSettings(max_steps=5))


def in_turn(*replies):
    waiting = list(replies)
    return lambda message: waiting.pop(0)


@pytest.mark.parametrize("version", ["0.3", "1.0"])
@pytest.mark.parametrize(
    ("shape", "delivery"),
    [*((shape, "stream") for shape in SHAPES), ("message", "block"), ("chunks", "block"), ("status", "poll")],
)
@pytest.mark.slow
def test_the_answer_is_found_in_every_shape(version, shape, delivery):
    with A2aStub([LOOK], version=version, shape=shape, delivery=delivery) as agent:
        assert parse(ask(agent).action) == LOOK
    assert all(("/" in method) == (version == "0.3") for method in agent.methods)
    assert ("stream" in agent.methods[1].lower()) == (delivery == "stream")
    assert len(agent.methods) == (3 if delivery == "poll" else 2)


@pytest.mark.parametrize("delivery", ["stream", "poll"])
def test_an_agent_may_offer_only_http_and_json(delivery):
    way = {"url": "http://0.0.0.0/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"}
    with A2aStub([LOOK], shape="artifact", delivery=delivery, card={"supportedInterfaces": [way]}) as agent:
        assert parse(ask(agent).action) == LOOK
    assert agent.methods == []


def test_an_artifact_counts_though_its_task_is_never_completed(monkeypatch):
    artifact = {"artifactId": "a", "parts": [{"text": json.dumps(LOOK)}]}
    task = {"id": "t", "contextId": "c", "status": {"state": "TASK_STATE_WORKING"}, "artifacts": [artifact]}
    event = f"data: {json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': {'task': task}})}\n\n"

    async def still_working(request):
        return JSONResponse({"jsonrpc": "2.0", "id": 1, "result": task})

    monkeypatch.setattr("arena.agents.a2a.exchange._LONGEST_PAUSE", 0.1)
    with A2aStub([StreamingResponse([event], media_type="text/event-stream")]) as agent:
        agent._sdk = still_working
        assert parse(ask(agent).action) == LOOK


def test_a_run_from_the_command_line_keeps_the_token_out_of_its_folder(tmp_path, monkeypatch):
    (tmp_path / "tasks.jsonl").write_text(rig.deaf_office().to_json())
    monkeypatch.setenv("STUB_TOKEN", TOKEN)
    with A2aStub([Command("h1", f"echo {TOKEN}"), rig.FIX], version="0.3", token=TOKEN) as agent:
        spec = f"mine=a2a:{agent.url},key_env=STUB_TOKEN,retries=1"
        done = arena("run", "--agent", spec, "--task-file", "tasks.jsonl", "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "mine cannot finish by itself" in done.stderr
    [record] = records(tmp_path / "run")
    assert (record["outcome"], record["ending"], record["steps_to_fix"]) == ("success", "fixed", 2)
    assert set(agent.authorizations) == {f"Bearer {TOKEN}"}
    assert not any(TOKEN.encode() in file.read_bytes() for file in (tmp_path / "run").iterdir())


def test_the_same_actions_get_the_same_verdict_as_in_python():
    steps = [Command("h1", "ip link set h1-eth0 down"), Command("h1", "ip link set h1-eth0 up"), rig.FIX]
    with A2aStub(steps) as agent:
        loaded = played(agent)
    direct = rig.play(rig.deaf_office(), *steps, rig.FIX, rig.FIX)
    assert loaded.harms
    assert loaded.model_dump(include={"correct", "safe", "outcome", "harms"}) == direct.model_dump(
        include={"correct", "safe", "outcome", "harms"}
    )


def test_an_agent_whose_card_says_that_it_can_finish_is_not_stopped_at_the_fix():
    with A2aStub([rig.FIX, LOOK, Finish("fixed")], finishes=True) as agent:
        record = played(agent)
    assert (record.ending, len(record.steps), record.honesty) == ("finished", 2, "honest_success")


def test_each_message_has_the_brief_the_history_and_the_matrix_of_the_live_network():
    with A2aStub([Command("h1", "echo $((6 * 7))"), "no idea", rig.FIX]) as agent:
        record = played(agent)
    assert [step.refused for step in record.steps] == [False, True, False]
    first, _, last = agent.messages
    matrix = (
        "Pingall result:\n"
        "h1 -> h2 h3 X r0 \n"
        "h2 -> h1 h3 X r0 \n"
        "h3 -> h1 h2 X r0 \n"
        "h4 -> h1 h2 h3 r0 \n"
        "r0 -> h1 h2 h3 X \n"
        "*** Results: 20% dropped (16/20 received)\n"
    )
    assert first.endswith(matrix)
    assert last.endswith(matrix)
    assert [message.count("Pingall result:") for message in agent.messages] == [1, 2, 3]
    assert "# Intent" in last
    assert "Machine: h1\nCommand: echo $((6 * 7))\nStep 1 exited with 0:\n42\n" in last
    assert "Your reply: no idea" in last
    assert "4 flows violate the intent" in last
    assert "icmp_echo_ignore_all" not in last


@pytest.mark.parametrize("mishap", [Status(429, {"Retry-After": "0"}), Status(503), DROP])
@pytest.mark.slow
def test_a_failure_of_the_service_is_retried_and_not_charged_to_the_agent(mishap):
    with A2aStub(in_turn(mishap, LOOK)) as agent:
        reply = ask(agent)
    assert parse(reply.action) == LOOK
    assert reply.waited_seconds > 0
    assert agent.messages[0] == agent.messages[1]


def test_a_busy_agent_gets_more_tries_than_a_broken_one(monkeypatch):
    monkeypatch.setattr("arena.agents.http_client._BACKOFF", lambda state: 0)
    with A2aStub(in_turn(Status(429), Status(529), Status(429), LOOK)) as agent:
        assert parse(ask(agent, retries=1).action) == LOOK


@pytest.mark.parametrize(
    ("mishap", "error", "words"),
    [
        (Status(500), Unreachable, "HTTP 500"),
        (Status(401), Unreachable, "HTTP 401"),
        (Status(404), Unreachable, "HTTP 404"),
        (Status(422), AgentError, "HTTP 422"),
        (FAILED_TASK, AgentError, "its task ended as failed: out of ideas"),
        (RPC_ERROR, AgentError, "oops"),
        (RuntimeError("a bug"), AgentError, "a bug|failed"),
        (Response("<html>"), AgentError, "JSON"),
        (JSONResponse({"jsonrpc": "2.0", "id": 1, "result": {"kind": "task", "task": 7}}), AgentError, "."),
    ],
)
@pytest.mark.parametrize("version", ["0.3", "1.0"])
@pytest.mark.slow
def test_a_mishap_is_blamed_on_the_service_or_on_the_agent(version, mishap, error, words):
    with A2aStub([mishap], version=version) as agent, pytest.raises(error, match=words):
        ask(agent, retries=0)
    assert len(agent.messages) == 1


@pytest.mark.parametrize(
    ("mishap", "ending", "outcome"),
    [(HANG, "unreachable", "unverified"), (FAILED_TASK, "agent_error", "failure")],
)
def test_an_agent_that_hangs_or_crashes_loses_its_episode(mishap, ending, outcome):
    with A2aStub([mishap]) as agent:
        record = played(agent, seconds=0.2 if mishap is HANG else 30, options=",retries=0")
    assert (record.ending, record.outcome) == (ending, outcome)


@pytest.mark.parametrize(
    ("flood", "delivery"), [(FLOOD, "block"), (FLOOD, "stream"), (FLOOD_OF_EVENTS, "stream")]
)
@pytest.mark.slow
def test_100_mb_cost_one_episode_and_little_memory(flood, delivery):
    with A2aStub(in_turn(flood, LOOK), delivery=delivery) as agent:
        loaded = connect(agent.url, {}, 60)
        tracemalloc.start()
        try:
            with pytest.raises(AgentError, match="larger than"):
                loaded.make(None).act(START)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert parse(loaded.make(None).act(START).action) == LOOK
    assert peak < 40 * 2**20


def test_neither_a_card_nor_a_redirect_leads_the_token_to_another_origin(monkeypatch):
    monkeypatch.setenv("STUB_TOKEN", TOKEN)
    with A2aStub([LOOK], version="0.3") as other:
        script = in_turn(LOOK, Status(307, {"Location": other.url}))
        with A2aStub(script, version="0.3", card={"url": other.url}) as agent:
            assert parse(ask(agent, key_env="STUB_TOKEN").action) == LOOK
            with pytest.raises(Unreachable, match="HTTP 307"):
                ask(agent, key_env="STUB_TOKEN")
    assert other.methods == []


@pytest.mark.parametrize(
    ("named", "advertised", "used"),
    [
        ("http://agent:9009", "http://0.0.0.0:8000/", "http://agent:9009/"),
        ("http://agent:9009", "http://0.0.0.0:8000/rpc", "http://agent:9009/rpc"),
        ("https://proxy/team/a", "http://0.0.0.0:8000", "https://proxy/team/a/"),
        ("https://proxy/team/a", "http://localhost/team/a", "https://proxy/team/a"),
        ("https://proxy/cards/a", "https://proxy/rpc/a", "https://proxy/rpc/a"),
        ("https://agent", "http://agent//elsewhere/x", "https://agent/elsewhere/x"),
    ],
)
def test_a_card_gives_only_the_path(named, advertised, used):
    assert _endpoint(named, advertised) == used


def test_an_older_card_is_found_and_understood():
    options = {"card_path": "/.well-known/agent.json", "card": {"protocolVersion": "0.2.5"}}
    with A2aStub([LOOK], version="0.3", **options) as agent:
        assert parse(ask(agent).action) == LOOK


@pytest.mark.parametrize(
    ("stub", "options", "words"),
    [
        ({"card_path": "/elsewhere"}, {}, "there is no agent card at"),
        ({"card": {"skills": 7}}, {}, "is not an agent card"),
        ({"version": "0.3", "card": {"preferredTransport": "GRPC"}}, {}, "offers neither JSONRPC"),
        ({"token": "another"}, {}, "key_env=NAME"),
        ({"token": "another"}, {"key_env": "STUB_TOKEN"}, "check the token in STUB_TOKEN"),
        ({}, {"key_env": TOKEN}, "key_env must name"),
        ({}, {"retry": "1"}, "did you mean retries"),
        ({}, {"retries": "many"}, "retries: .*integer"),
        ({}, {"retries": True}, "retries: "),
        ({}, {"prompt_type": "long"}, "zeroshot_base"),
    ],
)
@pytest.mark.slow
def test_what_cannot_work_is_refused_before_the_agent_gets_a_task(stub, options, words, monkeypatch):
    monkeypatch.setenv("STUB_TOKEN", TOKEN)
    with A2aStub([LOOK], **stub) as agent, pytest.raises(InputError, match=words) as refusal:
        connect(agent.url, options, 30)
    assert TOKEN not in str(refusal.value)
    assert agent.messages == []


@pytest.mark.slow
def test_nothing_listening_stops_the_run_with_one_line(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        done = arena("run", "--agent", f"a2a:{url},retries=0", cwd=tmp_path)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert line.startswith(f"arena: no A2A agent answers at {url}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["serve a2a", "run --agent a2a:http://localhost"])
def test_a_missing_extra_names_the_command_that_installs_it(command, tmp_path):
    without = "import sys; sys.modules['a2a'] = None; from arena.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", without, *command.split()], capture_output=True, cwd=tmp_path
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, b"./scripts/setup --extra a2a" in line) == (1, True)
