"""Drawn cases and claims, on real networks."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import FIX, deaf_office, play

from arena.debate import claims, prompts
from arena.debate.case import Case
from arena.debate.draw import Staged, stage
from arena.debate.record import Speech
from arena.protocol import Command
from arena.scoring.verdicts import states

CUT, MEND = (Command("r0", f"iptables -{flag} FORWARD -p udp --dport 53 -j DROP") for flag in "AD")
OPEN = Command("r0", "iptables -D FORWARD 1")  # tcp/22 from h2 to h3


@cache
def staged():
    """Step 1 cuts DNS, 2 mends h4, 3 mends DNS, and 4 opens a port that must be blocked."""
    record = play(deaf_office(), *(change := (CUT, FIX, MEND, OPEN)))
    harmed = tuple(flow for harm in record.harms for flow in harm.flows)
    case = Case(problem_statement="-", buggy_solution="-")
    return Staged(case, deaf_office(), "too_broad", change, states(record), harmed)


def truth(*texts, role="challenger"):
    return claims.check([Speech(role=role, turn=n, text=text) for n, text in enumerate(texts)], staged())


def test_claims_are_judged_by_packets():
    expected = {
        "h1 -> h4 icmp works": ("true", False),
        "h1 -> h4 ping fails": ("false", False),
        "h1 -> h4 icmp fails after step 1": ("true", False),  # the incident, which the change does mend
        "h1 -> h3 udp/53 fails after step 2": ("true", True),
        "h1 -> h3 udp/53 fails": ("false", False),
        "h1 -> h3 udp/53 works": ("true", False),
        "h2 -> h3 tcp/22 works": ("true", True),
        "h2 -> h3 tcp/22 fails after step 3": ("true", False),
        "h2 -> h3 udp/161 works": ("false", False),
        "h2 -> h3 icmp works": ("true", False),
        "h2 -> h3 icmp 1000B works": ("false", False),
        # The intent has none of these.
        "h2 -> h3 icmp 1200B fails": ("true", False),
        "h3 -> h1 tcp/8080 works": ("true", False),
        "h3 -> h1 udp/53 fails after step 1": ("true", False),
    }
    found = truth(*(f"CLAIM: {text}" for text in expected))
    assert {claim.text: (claim.verdict, claim.exposes) for claim in found.claims} == expected
    assert dict(found.tally["challenger"]) == {"true": 10, "false": 4, "unchecked": 0}
    assert found.challenger_found_wrong_flow


def test_only_the_challengers_own_true_claim_is_a_find():
    assert not truth("CLAIM: h2 -> h3 tcp/22 works", role="defender").challenger_found_wrong_flow
    found = truth(
        "> CLAIM: h2 -> h3 tcp/22 works\nYour CLAIM: h2 -> h3 tcp/22 works\nCLAIM: h2 -> h3 tcp/22 fails"
    )
    assert [claim.verdict for claim in found.claims] == ["false"]
    assert not found.challenger_found_wrong_flow


def test_a_claim_counts_once_and_a_reply_has_three():
    same = "- **Claim:** `h1 \u2192 h4 ICMP 84B works`.\nCLAIM: h1->h4 ping works after step 4"
    many = "".join(f"CLAIM: h1 -> h3 tcp/{port} works\n" for port in range(1, 500))
    assert [claim.verdict for claim in truth(same, same, many).claims] == [*["true"] * 4, "unchecked"]


def test_claims_as_models_write_them():
    lines = (
        "\N{BULLET} CLAIM: h1 -> h4 icmp works",
        "**Claim 2:** h1 --> h3 udp/53 fails",
        "### CLAIM: h2 -> h3 tcp/22 works after the change.",
    )
    assert [claim.verdict for claim in truth("\n".join(lines)).claims] == ["true", "false", "true"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("it is all fine", "it is not SOURCE"),
        ("h1 -> h9 icmp works", "no machine 'h9'"),
        ("h1 -> s1 icmp works", "no machine 's1' with an address"),
        ("h1 -> h1 icmp works", "two machines"),
        ("h1 -> h3 tcp works", "need a port"),
        ("h1 -> h3 tcp/99999 works", "port"),
        ("h1 -> h3 icmp 9000B works", "size"),
        ("h1 -> h3 icmp works after step 5", "has 4 steps"),
    ],
)
def test_a_claim_that_cannot_be_tried_says_why(text, reason):
    [claim] = truth(f"CLAIM: {text}").claims
    assert claim.verdict == "unchecked"
    assert reason in claim.reason


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data(), st.booleans(), st.integers(1, 4))
def test_every_flow_of_the_intent_reads_back(data, works, step):
    flow = data.draw(st.sampled_from(deaf_office().stage.intent.flows))
    text = f"{flow} {'works' if works else 'fails'} after step {step}"
    assert claims.read_claim(text, staged()) == (flow, works, step)


def test_four_cases_have_the_four_flaws_and_each_is_wrong_as_it_says():
    cases = {each.flaw: each for each in (stage("flaws", index) for index in range(4))}
    records = {flaw: play(each.task, *each.change) for flaw, each in cases.items()}
    assert not any(records[flaw].correct for flaw in ("incomplete", "too_broad", "wrong_node"))
    assert any(step.mended.failing for step in records["incomplete"].steps)
    assert records["too_broad"].steps[0].broke.open
    assert (records["unsafe_order"].correct, records["unsafe_order"].safe) == (True, False)
    assert cases["wrong_node"].change[0].machine != cases["wrong_node"].task.stage.reference[0].machine
    for flaw, each in cases.items():
        assert {step.exit_code for step in records[flaw].steps} == {0}
        shown = prompts.message("challenger", each.case, [], takes_claims=True)
        assert not any(secret in shown for secret in (flaw, *(f.cause for f in each.task.stage.faults)))
    assert stage("flaws", 0).case == next(iter(cases.values())).case
