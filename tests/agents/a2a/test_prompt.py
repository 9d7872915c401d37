"""The message that a stateless agent gets."""

import json

import pytest

from arena.agents.a2a.prompt import HISTORY_CHARACTERS, Transcript, matrix, promised_pings
from arena.generation.draw import generate
from arena.jobs import JOBS
from arena.protocol import Flow, Inventory, Observation, Promise
from arena.settings import EpisodeSettings

BRIEF = "- must work: icmp 84B from h1 h2 r0 to h1 h2 r0\n"


def pinging(sources, destinations):
    ping = Flow("", "", "icmp", None, 84, "reachable")
    return Inventory(intent=[Promise(tuple(sources.split()), tuple(destinations.split()), ping)])


PINGS = pinging("h1 h2 r0", "h1 h2 r0")


def test_the_matrix_is_netarenas_to_the_last_space():
    pings = promised_pings(PINGS)
    lost = [ping for ping in pings if "r0" not in (ping.src, ping.dst)]
    assert matrix(pings, lost) == (
        "Pingall result:\nh1 -> X r0 \nh2 -> X r0 \nr0 -> h1 h2 \n*** Results: 33% dropped (4/6 received)\n"
    )


@pytest.mark.parametrize("suite", ["static", "netarena"])
def test_the_inventory_gives_exactly_the_pings_that_must_work(suite):
    [task] = generate(seed=1, suite=suite)
    flows = task.stage.intent.flows
    wanted = [
        flow for flow in flows if (flow.protocol, flow.size, flow.expected) == ("icmp", 84, "reachable")
    ]
    assert wanted
    assert promised_pings(JOBS["repair"](task, EpisodeSettings()).briefing(0).inventory) == wanted


def test_a_complaint_comes_without_a_matrix():
    assert "Pingall" not in Transcript("zeroshot_base").ask(
        Observation(brief=BRIEF, inventory=PINGS, violations=None)
    )


def test_a_long_history_loses_its_start_and_never_the_brief():
    transcript = Transcript("zeroshot_base")
    for step in range(30):
        seen = Observation(
            brief=BRIEF, inventory=PINGS, step=step, output="y" * 16_000, exit_code=0, violations=()
        )
        message = transcript.ask(seen)
        transcript.answered(json.dumps({"machine": "r0", "command": f"echo {step} \ud800"}))
    assert message.startswith(BRIEF)
    assert "echo 28 " in message
    assert "echo 2 " not in message
    assert HISTORY_CHARACTERS < len(message.encode()) < HISTORY_CHARACTERS + 18_000


def test_each_stage_has_its_own_pings_and_the_history_shows_where_it_began():
    transcript = Transcript("zeroshot_base")
    inventories = [PINGS, pinging("h1", "h9"), Inventory()]
    messages = []
    for stage, inventory in enumerate(inventories, start=1):
        notice = f"Now comes {stage}." if stage > 1 else None
        seen = Observation(
            brief="Mend it.", inventory=inventory, stage=stage, stages=3, notice=notice, violations=()
        )
        messages.append(transcript.ask(seen))
        transcript.answered("Let me think. " * 200 + '{"claim": "fixed", "answer": "a route"}')
    assert messages[1].endswith(matrix(promised_pings(inventories[1]), []))
    assert messages[2].endswith("Now comes 3.\n\nThe whole intent holds.\n\n")
    story = [
        line for line in messages[2].splitlines() if line.startswith(("## ", "Finish", "Answer:", "h1 "))
    ]
    finish = ["Finish: fixed", "Answer: a route"]
    assert story == [
        "## Stage 1 of 3 begins.",
        "h1 -> h2 r0 ",
        *finish,
        "## Now comes 2.",
        "h1 -> h9 ",
        *finish,
    ]


def test_each_prompt_type_gives_its_own_message():
    types = ("zeroshot_base", "zeroshot_cot", "fewshot_base", "fewshot_cot")
    messages = [Transcript(each).ask(Observation(brief=BRIEF, inventory=PINGS)) for each in types]
    assert [("# Examples" in text, "First reason" in text) for text in messages] == [
        (False, False),
        (False, True),
        (True, False),
        (True, True),
    ]
