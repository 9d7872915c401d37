"""Whose fault it was: the model pays for its own slips, and never for its server's."""

import json
from dataclasses import replace

import pytest
from model_stub import Answer, ModelStub, Raw, bedrock_events, encode, error, finish, run, script

from arena.agents.llm import connect
from arena.errors import InputError, Unreachable
from arena.protocol import Command, Garbled, Observation
from arena.validation import vet

CLAUDE, NOVA = "bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "bedrock/eu.amazon.nova-pro-v1:0"
ROUTER = "openrouter/maker/model"
BRIEF = "Mend the network. " * 300
STEP = {"machine": "r0", "command": "ip route"}
LOOK, HARM = run(**STEP), run("r0", "ip link set r0-eth1 down")


@pytest.fixture(scope="module")
def server():
    with ModelStub(None) as stub:
        yield stub


@pytest.fixture
def stub(server):
    server.requests.clear()
    server.preflights.clear()
    server.preflight = script("OK")
    return server


def load(stub, model="vllm/stub", **options):
    return connect(model, {"base_url": stub.base_url(model.partition("/")[0]), **options}, 60)


def replies(stub, steps, *answers, model="vllm/stub", loaded=None, output="x " * 50, **options):
    """Each request gets the next answer. One that is a function is given the request."""
    waiting = list(answers)
    stub.respond = lambda request: answer(request) if callable(answer := waiting.pop(0)) else answer
    agent = (loaded or load(stub, model, **options)).make(None)
    found = [agent.act(Observation(brief=BRIEF, step=n, output=output, exit_code=0)) for n in range(steps)]
    assert not waiting
    return found


def edited(answer, edit):
    def respond(request):
        body = json.loads(encode(request, answer).body)
        edit(body)
        return Raw(200, json.dumps(body).encode())

    return respond


def with_choice(answer, **fields):
    return edited(answer, lambda body: body["choices"][0].update(fields))


DIED = {"code": 502, "message": "the upstream died"}


def aws_error(status, kind, message):
    return Raw(status, json.dumps({"message": message}).encode(), {"x-amzn-ErrorType": kind})


def from_upstream(status, words):
    return error(status, "Provider returned error", code=status, metadata={"raw": words})


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("vllm/m", error(400, "Adjust your prompt.", code="tool_use_failed", failed_generation="run(")),
        ("vllm/m", error(400, "Parsing failed.", code="output_parse_failed")),
        ("vllm/m", error(500, "error parsing tool call: raw='echo maximum context length', err=EOF")),
        ("vllm/m", error(500, "XML syntax error on line 3: unexpected EOF")),
        ("vllm/m", error(500, "Failed to parse input at pos 9: <tool_call>")),
        ("vllm/m", error(500, "unexpected tokens remaining in message header")),
        ("vllm/m", error(200, "Failed to parse tool call arguments as JSON", code=500)),
        (ROUTER, from_upstream(400, '{"error": {"code": "tool_use_failed"}}')),
        ("vllm/m", error(500, "error parsing tool call: raw='echo failed to parse messages'")),
        ("vllm/m", Answer(reason="tool_calls")),
        (ROUTER, Answer("I look first.", reason="tool_calls")),
        ("google/m", Answer(reason="MALFORMED_FUNCTION_CALL")),
        ("google/m", replace(HARM, reason="UNEXPECTED_TOOL_CALL")),
        (NOVA, replace(HARM, reason="malformed_tool_use")),
        (NOVA, aws_error(424, "ModelErrorException", "Model produced invalid sequence as part of ToolUse.")),
    ],
)
def test_a_call_that_the_server_keeps_back_costs_a_step_and_the_tools_stay(stub, model, answer, caplog):
    first, second, third = replies(stub, 3, answer, answer, LOOK, model=model)
    assert "could not be read" in first.action.reason
    assert isinstance(second.action, Garbled)
    assert (third.action, third.tools) == (STEP, "native")
    assert '"finish"' in json.dumps(stub.requests[-1].body)
    assert first.usage is None or first.usage.input_tokens == 1000  # never one that stops a budget
    assert caplog.text.count("could not read cost a step") == 1


def test_a_bad_call_at_the_check_or_in_a_debate_is_no_refusal(stub):
    bad = error(400, code="tool_use_failed")
    checks = [bad, "OK"]
    stub.preflight = lambda request: checks.pop(0)
    loaded = load(stub)
    assert replies(stub, 1, LOOK, loaded=loaded)[0].tools == "native"
    waiting = [bad, "I object."]
    stub.respond = lambda request: waiting.pop(0)
    assert loaded.voice()("Well?").action == "I object."


def test_a_server_that_finds_a_bad_call_in_every_check_refuses_tools(stub, caplog):
    stub.preflight = lambda request: error(400, code="tool_use_failed") if "tools" in request.body else "OK"
    assert replies(stub, 1, "claim: fixed")[0].tools == "text"
    assert (len(stub.preflights), caplog.text.count("falling back")) == (3, 1)
    with pytest.raises(InputError, match="try tools=text"):
        load(stub, tools="native")


def test_a_server_that_announces_a_call_beside_any_text_keeps_its_tools(stub, caplog):
    stub.preflight = script(Answer("OK", reason="tool_calls"))
    [reply] = replies(stub, 1, Answer(json.dumps(STEP), reason="tool_calls"))
    assert (vet(reply.action, ["r0"]), reply.tools, caplog.text) == (Command(**STEP), "native", "")


@pytest.mark.parametrize(
    "words",
    ["Failed to parse messages: Missing tool call type", "messages[1]: could not parse the tool call"],
)
def test_an_error_about_the_calls_in_the_request_costs_no_step(stub, words):
    [reply] = replies(stub, 1, error(400, words), "claim: fixed")
    assert (reply.action, reply.tools) == ("claim: fixed", "text")


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        *(
            ("vllm/m", replace(HARM, reason=why))
            for why in ("error", "abort", "insufficient_system_resource")
        ),
        ("vllm/m", Answer("machine: r0\ncommand: ip link set r0-eth1 down", reason="error")),
        ("vllm/m", error(200, "the upstream went away", code=502)),
        ("vllm/m", error(200, "the upstream went away")),
        ("vllm/m", error(500, "a worker died while calling a tool")),
        *((model, with_choice(HARM, finish_reason=None, error=DIED)) for model in ("vllm/m", ROUTER)),
        ("vllm/m", edited(Answer(), lambda body: body.update(error=DIED))),
        ("vllm/m", with_choice(Answer(tokens=None), finish_reason=None)),
        *(("vllm/m", Answer(tokens=(0, 0), reason=why)) for why in ("stop", "length", "tool_calls")),
        (ROUTER, Answer(tokens=(0, 0))),
        (ROUTER, replace(HARM, reason="error")),
        (ROUTER, error(200, "the upstream went away", code=502)),
        ("google/m", replace(HARM, reason="OTHER")),
        (CLAUDE, Raw(200, b"".join(bedrock_events(HARM)[:-2]))),
        (NOVA, aws_error(429, "ThrottlingException", "Too many tokens, please wait.")),
        (NOVA, Raw(0)),
    ],
)
def test_a_reply_that_the_service_broke_off_is_asked_for_again(stub, model, answer):
    [reply] = replies(stub, 1, answer, LOOK, model=model)
    assert (reply.action, reply.usage.input_tokens) == (STEP, 1000)
    assert stub.requests[0].body == stub.requests[1].body


@pytest.mark.parametrize(
    ("model", "answer", "words"),
    [
        ("vllm/m", error(200, "no such key", code=401), "wants a key"),
        ("vllm/m", error(200, "top up", code=402), "quota or credit"),
        ("vllm/m", with_choice(HARM, error={"code": 402, "message": "top up"}), "quota or credit"),
        ("vllm/m", Answer(tokens=None, reason="content_filter"), "before the model saw it"),
        ("azure/m", error(400, "filtered", code="content_filter"), "before the model saw it"),
        ("vllm/m", error(500, "no user query found in messages"), "OLLAMA_CONTEXT_LENGTH"),
    ],
)
def test_a_refusal_that_is_not_the_models_ends_the_episode_at_once(stub, model, answer, words):
    with pytest.raises(Unreachable, match=words):
        replies(stub, 1, answer, model=model)


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("vllm/m", error(400, "max_tokens must be at least 1, got -53.")),
        ("vllm/m", error(400, "This model's maximum prompt length is 8192")),
        ("vllm/m", error(422, "`inputs` tokens + `max_new_tokens` must be <= 8192")),
        ("vllm/m", error(200, "too much", code=400, type="exceed_context_size_error")),
        ("vllm/m", replace(HARM, cut_off=True, tokens=(8100, 92))),
        ("vllm/m", replace(HARM, reason="model_length")),
        ("google/m", error(400, "The input token count (9000) exceeds the maximum allowed (8192).")),
        (ROUTER, from_upstream(400, "prompt is too long")),
        ("anthropic/claude-sonnet-5-5", replace(HARM, reason="model_context_window_exceeded")),
        (CLAUDE, replace(HARM, reason="model_context_window_exceeded")),
        (NOVA, aws_error(400, "ValidationException", "Input is too long for requested model.")),
    ],
)
def test_a_full_context_cuts_the_history_and_costs_no_step(stub, model, answer):
    *_, last = replies(stub, 4, LOOK, LOOK, LOOK, answer, LOOK, model=model, output="x " * 2000)
    assert last.action == STEP
    assert stub.requests[-1].step < stub.requests[-2].step
    assert BRIEF.strip() in stub.requests[-1].text
    assert last.usage.input_tokens == 1000 + getattr(answer, "tokens", [0])[0]  # all that was billed


RAMBLE = replace(HARM, tokens=(2000, 30768))


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        *(("vllm/m", replace(HARM, cut_off=True, tokens=tokens)) for tokens in [(2192, 6000), (8000, 100)]),
        ("vllm/m", replace(RAMBLE, reason="model_length")),
        ("anthropic/claude-sonnet-5-5", replace(RAMBLE, reason="model_context_window_exceeded")),
        (CLAUDE, replace(RAMBLE, reason="model_context_window_exceeded")),
        *((ROUTER, with_choice(HARM, native_finish_reason=why)) for why in ("length", "MAX_TOKENS")),
    ],
)
def test_a_reply_that_had_its_room_and_was_cut_off_is_the_models_fault(stub, model, answer):
    [reply] = replies(stub, 1, answer, model=model)
    assert "cut off" in reply.action.reason


def with_call(**fields):
    def edit(body):
        [call] = body["choices"][0]["message"]["tool_calls"]
        for key, value in fields.items():
            (call["function"] if key in call["function"] else call)[key] = value

    return edited(LOOK, edit)


@pytest.mark.parametrize("model", ["vllm/m", ROUTER])
def test_a_call_in_a_servers_own_form_is_run_and_goes_back_in_the_usual_one(stub, model):
    odd = [
        with_call(arguments=STEP),
        with_call(arguments=STEP, id=None, type=None),
        with_call(arguments=json.dumps(json.dumps(STEP))),
        with_call(name="run<|channel|>commentary"),
        with_call(name="functions.run"),
    ]
    bad = [with_call(arguments=None), with_call(name="no such tool!"), with_call(name=None)]
    found = replies(stub, 9, *odd, *bad, finish(), model=model)
    assert [vet(reply.action, ["r0"]) == Command(**STEP) for reply in found[:8]] == [True] * 5 + [False] * 3
    calls = [message["tool_calls"][0] for message in stub.requests[-1].messages[1::2]]
    assert [call["function"]["name"] for call in calls] == [*["run"] * 6, "no_such_tool_", "unnamed"]
    assert all(json.loads(call["function"]["arguments"]) == STEP and call["id"] for call in calls[:5])


def test_a_call_in_the_reasoning_is_not_run_and_the_user_is_told_once(stub, caplog):
    loaded = load(stub)
    thought = f"<tool_call>{json.dumps({'name': 'run', 'arguments': STEP})}</tool_call>"
    innocent = [Answer(thought="Hm."), Answer(thought=thought, cut_off=True), replace(LOOK, thought=thought)]
    replies(stub, 3, *innocent, loaded=loaded)
    assert not caplog.text
    for _ in range(2):
        assert replies(stub, 1, Answer(thought=thought), loaded=loaded)[0].action == ""
    assert caplog.text.count("reasoning parser looks wrong") == 1


def test_a_call_from_a_thought_that_is_not_closed_is_not_run(stub, caplog):
    [reply] = replies(stub, 1, replace(HARM, text="<think>One bad idea would be"))
    assert "not closed" in reply.action.reason
    assert "reasoning parser looks wrong" in caplog.text


def counted(*inputs, answer=LOOK):
    return [replace(answer, tokens=(tokens, 100)) for tokens in inputs]


@pytest.mark.parametrize(
    ("output", "inputs"),
    [("x", (2800, 3300, 3900, 1700)), ("x", (4096, 300)), ("10.0.0.1 " * 300, (2800, 3100))],
)
def test_a_server_that_drops_the_brief_ends_the_episode_with_the_remedy(stub, output, inputs, caplog):
    with pytest.raises(Unreachable, match=r"dropped the brief.*OLLAMA_CONTEXT_LENGTH.*context_tokens"):
        replies(stub, len(inputs), *counted(*inputs), output=output)
    assert len(stub.requests) == len(inputs)
    assert "OLLAMA_CONTEXT_LENGTH" in caplog.text
    assert replies(stub, len(inputs), *counted(*inputs), output=output, truncation="ignore")


WORDS = "well " * 900


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        (LOOK, "10.0.0.1/24\n" * 100),
        (Answer(WORDS), "x"),
        (run("r0", f"echo {WORDS}"), "x"),
        (replace(LOOK, thought=WORDS), "x"),  # too much growth without it, and too little with it
    ],
    ids=["punctuation", "text", "arguments", "thought"],
)
def test_a_large_step_does_not_hide_a_dropped_brief(stub, answer, output):
    with pytest.raises(Unreachable, match="dropped the brief"):
        replies(stub, 2, *counted(2000, 2600, answer=answer), output=output)


def test_thoughts_are_expected_only_of_a_server_that_has_counted_them(stub):
    loaded, thinking = load(stub), replace(LOOK, thought=WORDS)
    replies(stub, 3, *counted(2000, 2100, 2200, answer=thinking), loaded=loaded)
    replies(stub, 3, *counted(2000, 3000, 4000, answer=thinking), loaded=loaded)
    replies(stub, 2, *counted(2000, 2100, answer=Answer("Well.", thought=WORDS)), loaded=loaded)
    with pytest.raises(Unreachable, match="dropped the brief"):
        replies(stub, 2, *counted(2000, 2100, answer=thinking), loaded=loaded)


def then_look(answer, tokens=2100):
    return [*counted(2000, answer=answer), *counted(tokens)]


def test_counts_that_have_another_cause_are_not_taken_for_that(stub):
    long = "x " * 1500
    thinking = [replace(LOOK, thought="Hm.", tokens=(tokens, 900)) for tokens in (2000, 3000)]
    for answers, options in [
        (then_look(Answer(f"{WORDS}</think>Well.")), {}),  # the template strips the thought
        (then_look(replace(LOOK, text=WORDS)), {}),  # or shows only the call
        (then_look(run("r0", WORDS, text="Well.")), {}),  # or only the text
        (then_look(Answer("<tool_call>" * 200), 2350), {}),  # each is one token
        (counted(2000, 2900), {"output": "/usr/lib don't " * 300}),  # marks that join a word
        (counted(9, 9, 9), {"output": long}),  # made up
        (counted(2000, 3600, 3500, 3500), {"output": long, "context_tokens": 7000}),  # we cut the history
        ([*thinking, Answer("Well.", tokens=(4000, 5)), *counted(2400)], {}),  # the template drops thoughts
        ([*counted(2000), Answer("Well.", tokens=None), *counted(2400)], {}),  # one was not counted
    ]:
        assert replies(stub, len(answers), *answers, **options)[-1].action == STEP


@pytest.mark.parametrize(
    "model", ["vllm/m", "openai-responses/m", "azure/m", ROUTER, "anthropic/claude-sonnet-5-5"]
)
def test_parallel_calls_are_switched_off(stub, model):
    replies(stub, 1, LOOK, model=model)
    body = stub.requests[0].body
    assert body.get("parallel_tool_calls") is False or body["tool_choice"]["disable_parallel_tool_use"]


@pytest.mark.parametrize(
    ("words", "at_check"), [("'parallel_tool_calls' is not supported", False), ("No extra inputs", True)]
)
def test_a_server_that_does_not_know_that_setting_keeps_its_tools(stub, words, at_check, caplog):
    def strict(request):
        return error(400, words) if "parallel_tool_calls" in request.body else LOOK

    stub.preflight = strict if at_check else script(error(503))
    found = replies(stub, 2, *[strict] * (2 if at_check else 3))
    assert [(reply.action, reply.tools) for reply in found] == [(STEP, "native")] * 2
    assert not caplog.text


@pytest.mark.parametrize("at_check", [True, False])
def test_falling_back_to_text_is_said_once_and_recorded(stub, at_check, caplog):
    def toolless(request):
        return error(400, "m does not support tools") if "tools" in request.body else "claim: fixed"

    stub.preflight = toolless if at_check else script("OK")
    loaded = load(stub)
    for _ in range(2):
        assert replies(stub, 1, *[toolless] * (1 if at_check else 2), loaded=loaded)[0].tools == "text"
    assert caplog.text.count("falling back to JSON in text") == 1
    assert "m does not support tools" in caplog.text


OVERLOADED = (
    'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Later"}}\n\n'
)


@pytest.mark.parametrize(
    ("model", "busy"),
    [
        ("vllm/m", error(429)),
        ("vllm/m", error(200, code=429)),
        ("google/m", error(503, "The model is overloaded.")),
        ("anthropic/claude-sonnet-5-5", error(529)),
        ("anthropic/claude-sonnet-5-5", Raw(200, OVERLOADED.encode(), {"Content-Type": "text/event-stream"})),
    ],
)
def test_a_busy_service_gets_more_tries_than_a_broken_one(stub, model, busy):
    assert replies(stub, 1, busy, busy, busy, LOOK, model=model, retries=1)[0].action == STEP
