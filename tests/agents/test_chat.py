"""`arena.Chat` builds what `llm:` sends."""

import json
import runpy
import subprocess
import sys

import pytest
from model_stub import Answer, ModelStub, Raw, encode, finish, run
from places import ROOT

from arena import TOOLS, Chat, InputError, Observation
from arena.agents.llm import connect

LOOK = run("r0", "echo é")
ANSWERS = [
    run("r0", "ip route", text="I look.", thought="Hm."),
    Answer(calls=(*LOOK.calls, ("shell", "{"), ("functions.run", '{"command": "\\ud800"}'))),
    Answer('{"machine": "r0", "command": "true"}', thought="Hm."),
    finish(),
    Answer(),
    Answer("\ud800"),
    LOOK,
    finish(),
]
SEEN = [
    Observation(
        brief=f"Brief {step // 4}.", step=step, output="y" * 900, exit_code=0, notice="New." * (step == 4)
    )
    for step in range(len(ANSWERS))
]


@pytest.mark.parametrize(
    "options", [{}, {"tools": False, "style": "few-shot"}, {"context_tokens": 2048, "max_tokens": 200}]
)
def test_the_messages_and_tools_are_those_that_llm_sends(options):
    choices = []

    def respond(request):
        raw = encode(request, ANSWERS[len(choices)])
        choices.append(json.loads(raw.body)["choices"][0])
        return Raw(200, raw.body)

    chat, has_tools = Chat(**options), options.get("tools", True)
    with ModelStub(respond) as stub:
        given = options | {"base_url": stub.base_url(), "tools": "native" if has_tools else "text"}
        agent = connect("vllm/stub", given, 60).make(None)
        for seen in SEEN:
            agent.act(seen)
            chat.see(seen)
            assert chat.messages() == stub.requests[-1].messages
            chat.say(choices[-1])
    assert chat.opening(SEEN[0]) == stub.requests[0].messages[0]["content"]
    assert "Brief 1." in stub.requests[-1].text
    assert ("left out" in stub.requests[-1].text) == ("context_tokens" in options)
    sent = [tool["function"] for tool in stub.requests[0].body.get("tools", [])]
    for tool in sent:
        del tool["parameters"]["additionalProperties"]  # pydantic-ai's own
    assert sent == [tool["function"] for tool in TOOLS if has_tools]


def test_a_lone_call_gets_an_id_and_a_finish_does_not_repeat_the_last_result():
    chat = Chat()
    chat.see(SEEN[1])
    chat.say({"name": "finish", "arguments": {"claim": "fixed"}})
    chat.messages()[-1].clear()  # a copy
    chat.see(SEEN[1].model_copy(update={"done": True}))
    _, said, result = chat.messages()
    [call] = said["tool_calls"]
    assert call["function"] == {"name": "finish", "arguments": '{"claim":"fixed"}'}
    assert result == {"role": "tool", "tool_call_id": call["id"], "content": "The episode is over."}


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda chat: chat.see(SEEN[1]), "Chat.say first"),
        (lambda chat: [chat.say("a"), chat.say("b")], "Chat.see first"),
        (lambda chat: chat.say({"role": "user", "content": "a"}), "an assistant message"),
        (lambda chat: chat.see("text"), "takes an Observation"),
        (lambda chat: Chat(style="terse"), "unknown style 'terse'"),
    ],
)
def test_a_misuse_is_named(misuse, words):
    chat = Chat()
    chat.see(SEEN[0])
    with pytest.raises(InputError, match=words):
        misuse(chat)


def test_it_needs_no_extra():
    program = "import arena, sys; arena.Chat(), arena.TOOLS; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"pydantic_ai", "httpx2", "tenacity", "openai"} & set(loaded.split())


def test_the_example_plays_an_episode(monkeypatch, capsys):
    answers = [run("r0", "true", reason="abort"), run("no-such", "true"), finish("unresolved")]
    with ModelStub(lambda request: answers.pop(0)) as stub:
        monkeypatch.setattr(sys, "argv", ["chat_loop.py", stub.base_url(), "stub"])
        runpy.run_path(ROOT / "examples/chat_loop.py")
    assert capsys.readouterr().out == "failure, steps: 1\n"
    assert stub.requests[1].body["tools"] == TOOLS
    assert "There is no machine" in stub.requests[2].messages[-1]["content"]
