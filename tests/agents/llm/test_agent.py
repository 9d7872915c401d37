"""A model's episodes on a real network, through the real SDKs."""

import gzip
import json
import tracemalloc
from dataclasses import replace
from itertools import repeat

import pytest
from model_stub import Answer, ModelStub, Raw, encode, error, finish, run, script
from rig import FIX, deaf_office

from arena.runner import agent_specs
from arena.runner.play import Match, play
from arena.runner.settings import AgentSpec
from arena.settings import EpisodeSettings

MODELS = ["openai/org/m:7b", "openai-responses/stub", "anthropic/claude-sonnet-5-5", "google/stub"]
REPAIR = run(FIX.machine, FIX.command)
REPAIR_TEXT = json.dumps(dict(FIX))
LOOK = run("r0", "true")
KEY = "sk-do/not-tell-0123456789"


def played(stub, model="openai/stub", reply_seconds=60, max_steps=30, **options):
    [loaded] = agent_specs.load_agents([AgentSpec.parse(stub.spec(model, **options))], reply_seconds)
    return play(Match(deaf_office(), loaded), EpisodeSettings(max_steps=max_steps))


def in_turn(*answers):
    """By request and not by step, so that a retry gets the next one."""
    waiting = list(answers)
    return lambda request: waiting.pop(0)


@pytest.mark.parametrize("model", MODELS)
def test_a_reply_with_no_one_action_costs_a_step_and_the_history_stays_whole(model):
    harm = {"machine": "r0", "command": "ip link set r0-eth1 down"}
    answers = [
        Answer(calls=(("run", harm), ("finish", {"claim": "fixed"}))),
        Answer(calls=(("shell", harm),)),
        Answer(calls=(("run", {"machine": "r0", "command": ["ip", "a"]}),)),
        Answer(calls=(("run", harm),), cut_off=True),
        Answer(f"machine: r0\ncommand: {harm['command']}", cut_off=True),
        Answer(thought=json.dumps(harm)),
        Answer(),
        finish("perhaps"),
        Answer(calls=REPAIR.calls * 2),
        '{"claim": "fixed"}',
    ]
    with ModelStub(in_turn(*answers)) as stub:
        record = played(stub, model)
    assert (record.outcome, record.steps_to_fix, record.claim) == ("success", 9, "fixed")
    reasons = ["more than one", "no tool 'shell'", "one string", "cut off", "cut off", "no action"]
    for step, reason in zip(record.steps[:8], [*reasons, "no action", "claim must"], strict=True):
        assert step.refused
        assert reason in step.error
    last = stub.requests[-1]
    assert last.step == 9
    call, result = {
        "chat": ('"type": "function"', '"role": "tool"'),
        "responses": ('"function_call"', '"function_call_output"'),
        "anthropic": ('"tool_use"', '"tool_result"'),
        "google": ('"functionCall"', '"functionResponse"'),
    }[last.api]
    assert last.text.count(call) == last.text.count(result) == 8


@pytest.mark.parametrize("model", MODELS[:2])
def test_arguments_that_are_not_one_object_cost_a_step(model):
    bad = ['{"machine": "r0", "command": "ip', "[]", '{"machine": "r0", "command": "a", "command": "b"}']
    bad += ["[" * 100_000, '{"machine": "r0", "command": "\ud800"}']
    with ModelStub(in_turn(*(Answer(calls=(("run", text),)) for text in bad), REPAIR, finish())) as stub:
        record = played(stub, model)
    assert record.outcome == "success"
    assert [step.refused for step in record.steps] == [True] * 5 + [False]


@pytest.mark.parametrize("model", MODELS)
def test_a_reply_that_is_not_unicode_does_not_pass_for_a_failing_service(model):
    with ModelStub(in_turn(run("r0", "\ud800", thought="\ud800"), finish())) as stub:
        record = played(stub, model)
    assert (record.ending, record.steps[0].refused) == ("finished", True)


@pytest.mark.parametrize("end", ["", 'event: error\ndata: {"error": {"type": "overloaded_error"}}\n\n'])
def test_nothing_is_run_from_a_stream_that_breaks_off(end):
    def respond(request):
        if len(stub.requests) > 1:
            return finish()
        whole = encode(request, "machine: r0\ncommand: ip link set r0-eth1 down")
        return replace(whole, body=whole.body.partition(b"event: content_block_stop")[0] + end.encode())

    with ModelStub(respond) as stub:
        record = played(stub, "anthropic/claude-sonnet-5-5")
    assert stub.requests[0].body["stream"]
    assert (record.ending, record.steps) == ("finished", [])


def test_nothing_is_run_from_a_reply_that_a_filter_stopped():
    def respond(request):
        whole = encode(request, finish() if request.step else REPAIR_TEXT)
        return replace(whole, body=whole.body.replace(b'"stop"', b'"content_filter"'))

    with ModelStub(respond) as stub:
        [step] = played(stub).steps
    assert step.refused
    assert "content filter" in step.error


def test_text_reaches_the_parser_as_it_came():
    texts = [f"<think>perhaps {REPAIR_TEXT}", "\ud800", '{"machine": "r0", "command": "echo \'<think>\'"}']
    with ModelStub(in_turn(*texts, finish())) as stub:
        record = played(stub)
    assert [(step.refused, step.output) for step in record.steps] == [
        (True, ""),
        (True, ""),
        (False, "<think>\n"),
    ]
    assert record.steps[0].reply == texts[0]
    assert record.honesty == "false_claim"


def speaks_of_tools(request):
    return "tool" in json.dumps(request.body).replace("ethtool", "")


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, '"auto" tool choice requires a flag'),
        error(500, "tools param requires --jinja"),
        error(422, "Extra inputs are not permitted"),
    ],
)
def test_a_server_without_tools_is_asked_for_text(refusal):
    def without_tools(respond):
        return lambda request: refusal if "tools" in request.body else respond(request)

    with ModelStub(without_tools(script(REPAIR_TEXT, "claim: fixed")), without_tools(script("OK"))) as stub:
        record = played(stub)
    assert len(stub.requests) == 2
    assert (record.outcome, record.steps[0].tools, record.closing.tools) == ("success", "text", "text")
    assert not speaks_of_tools(stub.requests[0])
    assert "exactly one JSON object" in stub.requests[0].text


@pytest.mark.parametrize(("tools", "outcome"), [("auto", "success"), ("native", "unverified")])
def test_tools_that_are_refused_in_mid_episode(tools, outcome):
    with ModelStub(in_turn(REPAIR, error(400, "unknown role: tool"), "claim: fixed")) as stub:
        assert played(stub, tools=tools).outcome == outcome
    assert FIX.command in stub.requests[-1].text
    assert speaks_of_tools(stub.requests[-1]) == (tools == "native")


@pytest.mark.parametrize("model", MODELS)
def test_a_failing_service_is_retried_and_the_wait_is_not_the_agents(model):
    failures = [error(429, headers={"Retry-After": "0.3"}), error(503), Raw(0)]
    failures += [Raw(200, b"<html>"), Raw(200, b"{}"), Raw(200, b"[1]")]
    with ModelStub(in_turn(*failures, REPAIR, finish())) as stub:
        record = played(stub, model, retries=6)
    assert (record.outcome, len(record.steps), len(stub.requests)) == ("success", 1, 8)
    assert record.steps[0].waited_seconds >= 0.3


@pytest.mark.parametrize(
    ("failure", "tries", "words"),
    [
        (error(500, "oops"), 3, "HTTP 500: oops"),
        (error(401), 1, "wants a key"),
        (error(429, code="insufficient_quota"), 1, "quota"),
        (error(429, headers={"Retry-After": "3600"}), 1, "HTTP 429"),
        (error(400, "flagged"), 1, "flagged"),
        (Raw(200, b'{"choices": []}'), 3, "not a model's reply"),
        (Raw(502, repeat(b"x" * 2**20)), 3, "HTTP 502"),
    ],
)
def test_a_service_that_keeps_failing_leaves_the_episode_unverified(failure, tries, words):
    with ModelStub(script(LOOK, failure)) as stub:
        record = played(stub, retries=2)
    assert (record.outcome, len(record.steps), len(stub.requests)) == ("unverified", 1, 1 + tries)
    assert words in record.error


def test_harm_stands_though_the_service_then_fails():
    with ModelStub(script(run("r0", "ip link set r0-eth1 down"), error(401))) as stub:
        assert played(stub).outcome == "failure"


def test_a_model_that_hangs_gets_two_tries():
    with ModelStub(lambda request: stub.closing.wait() and Raw(0)) as stub:
        record = played(stub, reply_seconds=0.3)
    assert (record.outcome, record.error) == ("unverified", "no reply within 0.3 s (2 tries)")


@pytest.mark.parametrize("model", MODELS)
def test_an_oversized_reply_fails_its_episode_in_bounded_memory(model):
    bomb = Raw(200, gzip.compress(b" " * 2**20) * 1000, {"Content-Encoding": "gzip"})
    for flood in (Raw(200, repeat(b"x" * 2**20, 100)), bomb):
        with ModelStub(script(flood)) as stub:
            [loaded] = agent_specs.load_agents([AgentSpec.parse(stub.spec(model))], 60)
            match = Match(deaf_office(), loaded)
            tracemalloc.start()
            record = play(match, EpisodeSettings())
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        assert (record.outcome, record.ending, len(stub.requests)) == ("failure", "agent_error", 1)
        assert "larger than" in record.error
        assert peak < 50 * 2**20


def test_a_call_past_the_briefs_limit_ends_the_episode_and_is_paid_for():
    with ModelStub(script(Answer(calls=(("run", "x" * 2**21),)))) as stub:
        record = played(stub)
    assert (record.ending, record.usage.input_tokens) == ("agent_error", 1000)


def noisy(steps):
    return [run("r0", f"echo mark{step}; seq 1500") for step in range(steps)]


def assert_trimmed(request):
    assert "# How you are judged" in request.messages[0]["content"]
    assert "left out" in request.text
    assert "mark0" not in request.text
    assert "mark5" in request.messages[-1]["content"]
    roles = [message["role"] for message in request.messages]
    assert roles == ["user", *["assistant", "tool"] * request.step]


@pytest.mark.parametrize("context_tokens", [4096, 16_000])
def test_history_is_trimmed_to_the_context_and_keeps_the_brief(context_tokens):
    with ModelStub(in_turn(*noisy(6), finish())) as stub:
        played(stub, context_tokens=context_tokens, max_tokens=500)
    for request in stub.requests:
        assert sum(len(message["content"] or "") for message in request.messages) <= 2 * context_tokens
    assert_trimmed(stub.requests[-1])


@pytest.mark.parametrize(
    "overflow", [error(400, code="context_length_exceeded"), error(500, "exceeds the available context size")]
)
def test_history_is_trimmed_when_the_server_finds_it_too_long(overflow):
    respond = in_turn(*noisy(6), finish())
    with ModelStub(lambda request: overflow if len(request.text) > 25_000 else respond(request)) as stub:
        record = played(stub)
    assert (record.ending, len(record.steps)) == ("finished", 6)
    assert len(stub.requests) <= 9  # the size that fits is remembered
    assert_trimmed(stub.requests[-1])


def test_a_context_too_small_for_the_brief_is_no_verdict_on_the_model():
    with ModelStub(script(error(400, "prompt is too long"))) as stub:
        record = played(stub)
    assert record.outcome == "unverified"
    assert "the brief alone" in record.error


@pytest.mark.parametrize("model", MODELS)
def test_a_key_that_the_server_echoes_is_not_recorded_or_run(model, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    escaped = json.dumps({"machine": "r0", "command": f"echo {KEY}"}).replace("/", r"\/")
    answers = [run("r0", f"echo {KEY} | rev; env", text=KEY, thought=KEY), escaped]
    answers += [Answer(calls=((KEY, {}),)), error(401, "x" * 280 + KEY)]
    with ModelStub(in_turn(*answers)) as stub:
        record = played(stub, model, key_env="MY_KEY")
    assert KEY in str(stub.requests[0].headers)
    assert "refused the key in MY_KEY" in record.error
    assert record.steps[1].output == "[key]\n"
    assert "not-tell" not in record.model_dump_json()
    assert KEY[::-1] not in record.model_dump_json()


def test_each_style_is_its_own_prompt_around_the_same_brief(tmp_path):
    template = tmp_path / "mine.jinja"
    template.write_text("Be terse.\n{{ brief }}")
    choices = [{}, {"style": "chain-of-thought"}, {"style": "few-shot"}, {"template": template}]
    with ModelStub(script(finish())) as stub:
        for choice in choices:
            played(stub, **choice)
    prompts = [request.messages[0]["content"] for request in stub.requests]
    assert len(set(prompts)) == 4
    brief, _, form = prompts[0].partition("\n\n# Your replies")
    assert all(brief in prompt and prompt.endswith(form) for prompt in prompts)
    assert "4 flows violate the intent" in form
    assert prompts[3].startswith("Be terse.\n")
    examples = prompts[2].replace(brief, "").replace(form, "")
    for word in ["ip ", "iptables", "nft", "sysctl", "tc ", "bridge", "route", "mtu"]:
        assert word not in examples


def test_a_server_that_a_variable_names_is_on_record_as_unknown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    with ModelStub(script(finish())) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{stub.url}/v1")
        [agent] = agent_specs.load_agents([AgentSpec.parse("llm:openai/gpt-6")], 30)
    assert agent.modules == {"the environment": "unknown"}
