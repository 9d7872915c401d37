import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import FIX, deaf_office, start

from arena.protocol import Command, Finish
from arena.validation import Refusal, vet

seeded = settings(derandomize=True, deadline=None, max_examples=200)
MACHINES = ["r0", "h1"]
ROUTE = '{"machine": "r0", "command": "ip route"}'
OTHER = '{"machine": "h1", "command": "ip link set h1-eth0 down"}'


@pytest.mark.parametrize(
    "text",
    [
        ROUTE,
        f"\ufeff```json\r\n{ROUTE}\r\n```",
        f"I suspect the routes {{really}}.\n\n{ROUTE}\nThen we will see.",
        f"<think>Perhaps {OTHER}? No.</think>{ROUTE}",
        f"Perhaps {OTHER}? No.\n</think>\n{ROUTE}",
        f"{ROUTE}\nIn short:\n```\n{ROUTE}\n```",
        f'The form is {{"machine": ..., "command": ...}}, so:\n{ROUTE}',
        f'It printed {{"dst": "default"}}.\nMachine: h1 looks fine.\n{ROUTE}',
        f"[{ROUTE}]",
        "{'machine': 'r0', 'command': 'ip route'}",
        '{\n  "machine": "r0",\n  "command": "ip route",\n}',
        '{"thought": "look", "Machine": "r0", "Command": "ip route"}',
        f'<tool_call>{{"name": "run", "arguments": {ROUTE}}}</tool_call>',
        json.dumps({"name": "run", "arguments": ROUTE}),
        "machine: r0\ncommand: ip route",
        "Let me look.\n\n**Machine:** r0\n**Command:** `ip route`\nThis shows the table.",
        "Answer: look first\nAnswer:\n```\nmachine: r0\ncommand: ip route\n```",
        "**Machine: r0**\n**Command: ip route**",
        "machine: r0\ncommand: ip route\n\n## Why\n1. It shows the table.",
        "machine: r0\ncommand: ip route\n\n```bash\nip route\n```",
        "```\nmachine: r0\ncommand: ip route\n```\n\nthat is all",
        "- **Command**: ip route\n- **Machine**: `r0`\n- Reason: to see",
        '"command": "ip route",\n"machine": "r0"',
        '```\n"machine": "r0",\n"command": "ip route"\n```',
        "machine: r0\ncommand:\n```bash\nip route\n```\nthat is all",
        "machine: r0\r\ncommand: |\r\n  ip route\r\nreason: to see",
        "<think>\nmachine: h1\ncommand: reboot\n</think>\nmachine: r0\ncommand: ip route",
    ],
)
def test_a_reply_is_understood_however_it_is_dressed(text):
    assert vet(text, MACHINES) == Command("r0", "ip route")


@pytest.mark.parametrize(
    "text", ['Done. {"claim": "Fixed"}', "**Claim:** Fixed.", '{"claim": "fixed", "command": null}']
)
def test_a_finish_is_understood(text):
    assert vet(text, MACHINES) == Finish("fixed")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "The network is fixed.",
        "```bash\nip route\n```",
        f"Either {ROUTE} or {OTHER}",
        f"[{ROUTE}, {OTHER}]",
        f'{ROUTE}\n{{"claim": "fixed"}}',
        f"{ROUTE}\nmachine: h1\ncommand: ip a",
        f'{ROUTE} No, rather {{"machine": "h1", "comm',
        f"<think>Perhaps {ROUTE}",
        '{"machine": "r0", "command": "ip route", "command": "reboot"}',
        '{"machine": "r0", "command": ["ip", "route"]}',
        "machine: r0\ncommand: ip a\nmachine: h1\ncommand: ip a",
        "machine: r0\ncommand: ip link set r0-eth1 down\nip link set r0-eth1 up",
        "machine: r0\ncommand: ip link set r0-eth1 down &&\nIP=1 true",
        "machine: r0\ncommand: ip a\nclaim: fixed\ncommand: ip r",
        "machine: r0\ncommand:\n```\nip route",
        "command: ip route",
        "answer: healthy",
        "claim: fixed\nanswer: r0 - nat\nanswer: h1 - route",
        '{"claim": "fixed", "answer": "healthy"} or {"claim": "fixed", "answer": "r0 - nat"}',
        "machine: r0\ncommand: ip link set r0-eth1 down\n# Now back up\nip link set r0-eth1 up",
        "machine: r0\ncommand: ip link set r0-eth1 down\n\nip link set r0-eth1 up",
        "machine: r0\ncommand: ip link set r0-eth1 down\n## Back up\nip link set r0-eth1 up",
        "machine: r0\ncommand: ip link set r0-eth1 down\n```bash\nip link set r0-eth1 up\n```",
        "machine: r0\ncommand:\n```sh\nip link set r0-eth1 down\n```\n\n```sh\nip link set r0-eth1 up\n```",
        "machine: r0\ncommand: iptables -F \\\nFORWARD",
        "machine: r0\ncommand: cat <<EOF >/etc/motd\nHello there\nEOF",
        "machine: r0\ncommand: `ip route` (to see the table)",
        '{"machine": "r0", "command": "echo "up""}\nIf that works, I will send {"claim": "fixed"}.',
        f'{{"machine": "r0", "command": "echo "first""}}\n{OTHER}',
        'machine: r0\ncommand: ip a\nip route\nThen I will send {"claim": "fixed"}.',
        'command: ip route\nThen I will send {"claim": "fixed"}.',
        r'{"machine": "r0", "command": "grep a\|b\n"}',
        "{'machine': 'r0', 'command': 'echo 'a''}",
        "{'machine': 'r0', 'command': 'ip a', 'command': 'reboot'}",
        '{"a":' * 100_000,
        "command: x\n" * 50_000,
        " " * 500_000 + "{" * 500_000,
    ],
    ids=lambda text: ascii(text[:50]),
)
def test_what_is_ambiguous_is_refused_with_the_right_form(text):
    refusal = vet(text, MACHINES)
    assert isinstance(refusal, Refusal)
    assert ROUTE in refusal.error


REPORT = "r0 - nat\nh1 - route"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("claim: fixed\nanswer: r0 - nat; h1 - route", "r0 - nat; h1 - route"),
        ("**Answer:** `healthy`\n**Claim:** fixed", "healthy"),
        (f"claim: fixed\nanswer: {REPORT}\n\nI hope that helps.", REPORT),
        (f"answer:\n\n{REPORT}\nclaim: fixed", REPORT),
        (f"```\nclaim: fixed\nanswer: {REPORT}\n```\nThat is all.", REPORT),
        ("claim: fixed\nanswer:\n```text\nr0 - nat\n\nh1 - route\n```\nThat is all.", REPORT),
        ("claim: fixed\r\nanswer: |\r\n  r0 - nat\r\n  h1 - route\r\nThat is all.", REPORT),
        ("claim: fixed\nanswer:\n- r0 - nat\n\n- h1 - route\n\nThat is all.", "- r0 - nat\n- h1 - route"),
        ("claim: fixed\nanswer: The file was wrong.\nreloaded: r0", "The file was wrong.\nreloaded: r0"),
        ('Answer: healthy\n{"claim": "fixed"}', "healthy"),
        ('Answer: see below\n{"claim": "fixed", "answer": "healthy"}', "healthy"),
        ('I will send {"claim": "fixed"}:\n{"claim": "fixed", "answer": "healthy"}', "healthy"),
        ('Answer:\n```json\n{"claim": "fixed"}\n```', None),
        ("claim: fixed\nanswer:", None),
    ],
)
def test_an_answer_is_taken_whole(text, answer):
    assert vet(text, MACHINES) == Finish("fixed", answer)


def test_backslashes_that_json_does_not_know_stay_in_the_command():
    command = r"ip a | grep 'inet\|mtu' | sed 's/\(.\)/\1/'"
    assert vet(f'{{"machine": "r0", "command": "{command}"}}', MACHINES) == Command("r0", command)


def test_a_run_of_backticks_does_not_stall_the_parser():
    began = time.process_time()
    assert isinstance(vet("machine: r0\ncommand: " + "`" * 500_000 + "x", MACHINES), Refusal)
    assert time.process_time() - began < 2


PIECES = [
    "<think>",
    "</think>",
    "```",
    ROUTE,
    "machine: r0",
    "command: ",
    "claim: ",
    "{",
    '{"',
    "}",
    '"',
    "\n",
    "\\",
    "|",
    " ",
]
awkward = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)
prose = st.text("abc XYZ.,\n}", max_size=30)


@seeded
@given(
    awkward.map(lambda text: "echo " + text.replace("\0", "")),
    prose,
    prose,
    st.sampled_from([None, 2]),
    st.data(),
)
def test_any_command_in_json_survives_any_wrapping(command, before, after, indent, data):
    text = json.dumps(
        {"machine": "h1", "command": command}, indent=indent, ensure_ascii=data.draw(st.booleans())
    )
    text = data.draw(st.sampled_from(["%s", "```json\n%s\n```", f"<think>{OTHER}</think>%s"])) % text
    assert vet(before + text + after, MACHINES) == Command("h1", command)


@seeded
@given(
    st.lists(
        st.sampled_from(["a", "'b c'", '"d"', "`e`", "$(f)", "|", "*", "{print $1}", "#", "x:y", "--z=1"]),
        max_size=6,
    )
)
def test_any_one_line_command_survives_as_a_line(words):
    command = " ".join(["echo", *words])
    assert vet(f"Plan.\nmachine: h1\ncommand: {command}\n", MACHINES) == Command("h1", command)


@seeded
@given(awkward)
def test_no_text_breaks_the_parser_or_makes_it_invent_a_command(text):
    found = vet(text, MACHINES)
    assert isinstance(found, Command | Finish | Refusal)
    if isinstance(found, Command) and "\\" not in text:
        assert all(word in text for word in found.command.split())


def tagged(markup, **arguments):
    opening, argument, closing = markup
    return opening + "".join(argument % pair for pair in arguments.items()) + closing


QWEN = ("<tool_call>\n<function=run>\n", "<parameter=%s>\n%s\n</parameter>\n", "</function>\n</tool_call>")
MARKUPS = [
    QWEN,
    ('<minimax:tool_call>\n<invoke name="run">', '\n<parameter name="%s">%s</parameter>', "\n</invoke>"),
    ("<tool_call>run\n", "<arg_key>%s</arg_key>\n<arg_value>%s</arg_value>\n", "</tool_call>"),
    ("<|tool_call>call:run{", '%s:<|"|>%s<|"|>,', "}<tool_call|>"),
]
TAGGED, TAGGED_OTHER = (tagged(QWEN, **json.loads(each)) for each in (ROUTE, OTHER))
THOUGHTS = [
    "<think>%s</think>",
    "%s</think>",
    "<seed:think>%s</seed:think>",
    "[THINK]%s[/THINK]",
    "<|channel|>analysis<|message|>%s<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel>thought\n%s<channel|>",
]


@seeded
@given(st.sampled_from(MARKUPS), awkward, prose, st.sampled_from(THOUGHTS), st.data())
def test_any_command_survives_a_models_own_markup_and_no_part_of_it_is_run(
    markup, words, before, thought, data
):
    command = ("echo " + words.replace("\0", "")).strip()
    call = tagged(markup, machine="h1", command=command)
    rejected = data.draw(st.sampled_from([OTHER, TAGGED_OTHER, TAGGED_OTHER[:70]]))
    assert vet(thought % rejected + before + call, MACHINES) == Command("h1", command)
    plain = tagged(markup, machine="h1", command="ip link set h1-eth0 down; ip link set h1-eth0 up")
    assert isinstance(vet(plain[: data.draw(st.integers(0, len(plain) - len(markup[2])))], MACHINES), Refusal)


@pytest.mark.parametrize(
    "text",
    [
        TAGGED.replace("run", "functions.run:0"),
        TAGGED.replace("</tool_call>", "<tool_call>"),
        f"{TAGGED} That was a `<function=run>` call.",
        f"{TAGGED_OTHER.replace('run', 'explain')}</think>{TAGGED}",
    ],
)
def test_stray_tags_beside_one_whole_call_do_no_harm(text):
    assert vet(text, MACHINES) == Command("r0", "ip route")


def test_a_tagged_finish_and_llamas_json_in_tags_are_understood():
    call = tagged(QWEN, claim="fixed", answer=REPORT).replace("=run>", "=finish>")
    assert vet(call, MACHINES) == Finish("fixed", REPORT)
    assert vet(f"<function=run>{ROUTE}</function>", MACHINES) == Command("r0", "ip route")


@pytest.mark.parametrize(
    "text",
    [
        TAGGED + TAGGED_OTHER,
        TAGGED + OTHER,
        *(TAGGED + opening for opening, _, _ in MARKUPS),
        TAGGED + '<tool_call>{"name": "run", "argu',
        *(tagged(markup, **json.loads(ROUTE)).replace("run", "explain") for markup in MARKUPS),
        TAGGED.replace("run", "finish"),
        f"<function=explain>{ROUTE}</function>",
        f'<tool_call>{{"name": "explain", "arguments": {ROUTE}}}</tool_call>',
        TAGGED_OTHER[:70] + TAGGED,
        TAGGED.replace("</parameter>", "", 1),
        tagged(QWEN, machine="r0", command="echo '</parameter>'; true"),
        tagged(QWEN, machine="r0", command="true</parameter><parameter=command>reboot"),
        "<function=run><parameter=a>" * 30_000,
        *(thought.partition("%s")[0] + TAGGED for thought in THOUGHTS if not thought.startswith("%s")),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_a_tagged_call_that_is_ambiguous_or_only_thought_is_refused(text):
    assert isinstance(vet(text, MACHINES), Refusal)


def test_an_episode_takes_text_keeps_it_and_counts_protocol_errors_apart():
    reply = f"Try this:\nmachine: {FIX.machine}\ncommand: {FIX.command}"
    with start(deaf_office()) as episode:
        assert episode.step("Hm.").step == 1
        episode.step(reply)
        assert episode.step('{"claim": "fixed"}').done
    assert [(step.reply, step.refused) for step in episode.record.steps] == [("Hm.", True), (reply, False)]
    assert (episode.record.outcome, episode.record.closing.reply) == ("success", '{"claim": "fixed"}')
