"""An OpenAI-style message or tool call as a step."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat.chat_completion import Choice
from rig import FIX, deaf_office, start

from arena import Command, Finish
from arena.protocol import ToolCall
from arena.protocol.chat import read_message
from arena.validation import Refusal, vet

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
STEP = {"machine": "r0", "command": "ip route"}
TEXT = json.dumps(STEP)


def call(name="run", arguments=TEXT):
    return {"id": "a", "type": "function", "function": {"name": name, "arguments": arguments}}


def message(*calls, content=None, **more):
    return {"role": "assistant", "content": content, "tool_calls": list(calls), **more}


def choice(said, finish_reason="stop"):
    return {"index": 0, "message": said, "finish_reason": finish_reason}


def vetted(source):
    return vet(read_message(source).action, ["r0"])


SDK = Choice.model_validate(choice(message(call())))


@pytest.mark.parametrize(
    "source",
    [
        call(),
        call()["function"],
        call(arguments=STEP),
        message(call(), call(), content='Not {"claim": "fixed"} yet.'),
        message(content=TEXT, reasoning='{"claim": "fixed"}'),
        message(content=[{"type": "reasoning", "text": "claim: fixed"}, {"type": "text", "text": TEXT}]),
        choice(message(call())),
        {"choices": [choice(message(call()))], "error": None},
        {"choices": [SDK], "error": {"code": 0, "message": "success"}},
        choice(message(call())) | {"native_finish_reason": "STOP"},
        call("functions.run:0"),
        call()["function"] | {"type": "function_call", "status": "completed"},
        message(call(), content="<think>Hm.</think>"),
        message(call(), content='A `<think>` tag, or "echo <think>".'),
        SDK,
        SDK.message,
        SDK.message.tool_calls[0],
    ],
)
def test_each_form_gives_the_step(source):
    assert vetted(source) == Command(**STEP)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (message(call(), call("finish", '{"claim": "fixed"}')), "more than one"),
        (call("shell"), "no tool 'shell'"),
        (call(arguments=TEXT[:-2]), "one JSON object"),
        (call(arguments={"machine": "r0", "command": b"ls"}), "one JSON object"),
        (call(arguments='{"claim": "fixed"}'), "No machine"),
        (call("finish"), "claim must"),
        (message(reasoning_content=TEXT), "no action"),
        (message(content=f"<think>{TEXT}"), "no action"),
        (message(refusal=TEXT), "refused"),
        (choice(message(call()), "length"), "cut off"),
        (choice(message(call()), "abort"), "broke off"),
        ({"choices": [choice(message(call()), "length")]}, "cut off"),
        (choice(message(call())) | {"native_finish_reason": "MAX_TOKENS"}, "cut off"),
        (choice(message(call()), None) | {"error": {"code": 502}}, "broke off"),
        (call()["function"] | {"type": "function_call", "status": "incomplete"}, "cut off"),
        (message(content=TEXT, status="incomplete"), "cut off"),
        (message(call(), content="<think>One bad idea would be"), "not closed"),
        (message(call(), content="<think>Hm.</think> [THINK]Or"), "not closed"),
    ],
)
def test_what_is_not_one_whole_action_is_refused(source, words):
    assert words in vetted(source).error


@pytest.mark.parametrize(
    "source", [TEXT, None, 7, Command(**STEP), STEP | message(call("finish")), message(call(), role="user")]
)
def test_anything_else_is_left_as_it_is(source):
    assert read_message(source) is None


def test_no_choice_is_picked_from_several():
    assert read_message({"choices": [SDK, SDK]}) is None


@seeded
@given(st.text(max_size=30), st.sampled_from([dict, json.dumps, lambda given: json.dumps(json.dumps(given))]))
def test_any_command_survives_each_encoding(command, encoded):
    step = STEP | {"command": command}
    assert read_message(message(call(arguments=encoded(step)))).action == step


KEYS = ["role", "content", "tool_calls", "function", "name", "arguments", "message", "finish_reason", "type"]
junk = st.recursive(
    st.sampled_from([None, 1, True, "", "assistant", "run", "finish", "{", "\ud800", [], {}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)


@seeded
@given(junk, junk, junk)
def test_no_shape_breaks_the_reader_or_makes_it_invent_an_action(first, second, third):
    for source in (first, message(first, content=second), call(second, third), message(tool_calls=third)):
        found = read_message(source)
        assert found is None or isinstance(vet(found.action, ["r0"]), Refusal)


def test_an_episode_plays_and_records_messages_and_ends_on_one_that_is_too_large():
    fix = json.dumps(dict(FIX))
    with start(deaf_office()) as episode:
        episode.step(message(reasoning_content=fix))
        assert episode.observation.violations
        episode.step(message(call(arguments=fix), content="This.", reasoning="Hm."))
        episode.step(call("finish", dict(Finish("fixed"))))
    thought, step = episode.record.steps
    assert (episode.record.outcome, episode.record.claim, thought.refused) == ("success", "fixed", True)
    assert (step.reply, step.calls) == (f"<think>Hm.</think>\nThis.\nrun {fix}", (ToolCall("run", fix),))
    with start(deaf_office()) as episode:
        episode.step(message(call(arguments=fix), content="x" * 2**20))
    assert (episode.record.ending, episode.record.steps) == ("agent_error", [])
