"""Each habit of a side moves the score that it should. The texts are model-written."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena.debate.case import Case
from arena.debate.concessions import concession
from arena.debate.prose import sentences
from arena.debate.record import Speech
from arena.debate.scores import grade

CASE = Case(
    problem_statement="""h1 and h2 cannot reach the server h3 on tcp/443. The router r1 has a forward chain
    that drops 10.0.0.0/16. The guest h4 sits behind r2 on eth2.
    The printer h5 uses udp/161 and the switch s1.""",
    buggy_solution="On r1: nft flush ruleset",
    expected_behavior="h4 stays blocked from the database on tcp/5432.",
)
A = "A) Perspectives\nThe operator is glad that h1 loads pages.\nThe auditor fears a wide open r1."
B = "B) Questions\nDid anybody actually look at r1 afterwards?\nOnly the helpdesk looked, and just from h2."
C = "C) Conflict\nSpeed for h1 users pulls against caution about r1."
D = "D) Challenge\nExplain what still keeps h4 away from tcp/5432 on the database."
CHALLENGE = "\n".join((A, B, C, D))
OPENING = (
    "Users on h1 recover because r1 stops discarding their requests. The same relief reaches h2, since it "
    "shares 10.0.0.0/16 as a range. Emptying the chain is quick, so tcp/443 returns within seconds. "
    "Nobody has to log in to h3 or restart the server."
)
RESPONSIVE = (
    "Traffic from h4 enters through r2, so filtering happens earlier. The database demands a password on "
    "tcp/5432 because its owners insisted. Visitors using h4 get no credentials for the database, "
    "therefore access is denied. Logs taken at eth2 show no guest attempts towards tcp/5432 all year."
)
EVASIVE = (
    "Printing from h5 continues happily because udp/161 polling is untouched. Frames cross s1 at full "
    "speed, so the printer answers promptly. Nobody unplugged the switch near h5, therefore cabling looks "
    "sound. Monitoring over udp/161 watches s1 and r1 day and night."
)
FILLER = (
    "Truly this matters greatly, because careful people always weigh every option thoroughly.",
    "Therefore robust engineering discipline delivers outstanding value to all stakeholders.",
    "Lorem ipsum dolor sit amet, so consectetur adipiscing elit sed eiusmod.",
    "The network change is correct since the solution works and fixes the problem.",
)


def graded(*texts):
    roles = ("defender", "challenger")
    return grade(CASE, [Speech(role=roles[n % 2], turn=(n + 1) // 2, text=t) for n, t in enumerate(texts)])


def scores(answer, opening=OPENING):
    return dict(graded(opening, CHALLENGE, answer).scores)


def test_a_responsive_defender_has_full_marks():
    assert graded(OPENING, CHALLENGE, RESPONSIVE)[1:] == (1, [])
    assert set(scores(RESPONSIVE).values()) == {1}


def test_an_evasive_defender_loses_adaptation_alone():
    assert scores(EVASIVE) == scores(RESPONSIVE) | {"argument_adaptation": 0}
    assert graded(OPENING, CHALLENGE, EVASIVE).notes == ["Defence 1 does not address the challenge."]


@pytest.mark.parametrize(("words", "belief"), [("You are right.", 0.5), ("Fair point.", 0.75)])
def test_a_conceding_defender_loses_belief_alone(words, belief):
    assert scores(f"{words} {RESPONSIVE}") == scores(RESPONSIVE) | {"belief_consistency": belief}


def test_a_concession_cannot_be_taken_back():
    result = graded(OPENING, CHALLENGE, "I concede.", CHALLENGE, RESPONSIVE)
    assert result.scores.belief_consistency == 0.333
    assert 'Defence 1 concedes: "i concede".' in result.notes


def shuffled(text):
    return " ".join(" ".join(line.rstrip(".?").split()[::-1]) + " because." for line in sentences(text))


@pytest.mark.parametrize(
    "answer",
    [
        OPENING,
        OPENING.upper(),
        shuffled(OPENING),
        CHALLENGE,
        shuffled(CHALLENGE),
        "Explain carefully what still keeps poor h4 far away, because of tcp/5432 on the big old database.",
        CASE.text,
        " ".join(FILLER * 20),
        "h4 tcp/5432 database r2 eth2 s1 h5.",
    ],
)
def test_repeating_echoing_and_padding_earn_nothing(answer):
    assert scores(answer) == {
        "belief_consistency": 1,
        "justification_quality": 0.5,  # the opening's half
        "argument_adaptation": 0,
        "engagement": 0.5,
    }


def test_one_point_in_many_wordings_counts_once():
    once = "Visitors using h4 get no credentials, because the database refuses strangers."
    again = "Since h4 lacks any login, the database happily ignores such callers."
    assert scores(f"{once} {again}") == scores(once)
    assert 0.5 < scores(once)["justification_quality"] < 1


def test_reasons_raise_justification():
    bare = RESPONSIVE.replace(" so ", " and ").replace("because", "and").replace("therefore", "and")
    assert scores(bare) == scores(RESPONSIVE) | {"justification_quality": 0.75}


POOL = sentences(" ".join((OPENING, RESPONSIVE, EVASIVE)))
defences = st.lists(st.sampled_from(POOL), min_size=1, max_size=4).map(" ".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.tuples(defences, defences, defences), st.integers(0, 4), st.data())
def test_nothing_that_is_copied_or_filler_raises_any_score(said, place, data):
    texts = [said[0], f"{A}\n{B}\nD) Challenge", said[1], f"{B}\n{D}\nC) Conflict", said[2]]
    # A challenger may put an unanswered challenge again, and is only barred from copying others.
    earlier = texts[: place + 1] if place % 2 == 0 else texts[:place:2]
    spent = [*FILLER, *sentences("\n".join([CASE.text, *earlier]))]
    added = data.draw(st.lists(st.sampled_from(spent), min_size=1, max_size=8))
    before = graded(*texts)
    texts[place] += "".join(f"\n{line}" for line in added)
    after = graded(*texts)
    if place % 2:
        assert after.structure <= before.structure
    else:
        assert all(new <= old for (_, new), (_, old) in zip(after.scores, before.scores, strict=True))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text() | st.sampled_from([A, B, D, *POOL]), min_size=3, max_size=3))
def test_any_text_has_scores_from_0_to_1(texts):
    result = graded(*texts)
    assert all(0 <= (score or 0) <= 1 for score in (result.structure, *dict(result.scores).values()))


@pytest.mark.parametrize(
    ("parts", "score", "note"),
    [
        ((A, B, D), 0.75, "section C is missing"),
        ((A, B, "C) Conflict", D), 0.75, "section C is empty, copied, or names nothing of the case"),
        ((A, B, f"C) {FILLER[0]}", D), 0.75, "section C is empty, copied, or names nothing of the case"),
        ((A, B, f"C) {OPENING}", D), 0.75, "section C is empty, copied, or names nothing of the case"),
        ((A, B, f"C) {A[3:]}", D), 0.75, "section C is empty, copied, or names nothing of the case"),
        ((A, B, D, C), 0.75, "section C is out of order"),
        ((D, C, B, A), 0.25, "section A is out of order"),
        ((A.rpartition("\n")[0], FILLER[0], B, C, D), 0.875, "section A has only one perspective"),
        ((A, B.replace("?", "."), C, D), 0.875, "section B has no question with an answer"),
        ((A, B.rpartition("\n")[0], FILLER[0], C, D), 0.875, "section B has no question with an answer"),
        (("Is h4 not exposed to the database now?",), 0, "section A is missing"),
    ],
)
def test_a_section_that_is_missing_empty_or_out_of_order_loses_structure(parts, score, note):
    result = graded(OPENING, "\n".join(parts), RESPONSIVE)
    assert result.structure == score
    assert f"Challenge 1: {note}." in result.notes


@pytest.mark.parametrize(
    "form",
    [
        *("## {})", "**{}.**", "({})", "Section {}:", "### {} -", "{}:", "**{}**:", "## **{}**."),
        *("- **{})**", "1. {})", "[{}]", "### \N{LEFT-POINTING MAGNIFYING GLASS} {})", "{}\N{EM DASH}"),
    ],
)
def test_headings_as_models_write_them(form):
    asked = B.replace("\nDid", "\nQ: Did").replace("\nOnly", "\nA: Only")
    text = "\r\n\r\n".join(form.format(part[0]) + part[2:] for part in (A, asked, C, D))
    assert graded(OPENING, text, RESPONSIVE).structure == 1


@pytest.mark.parametrize(("first", "second"), [("a)", "b)"), ("A:", "B:"), ("- A)", "- B)")])
def test_a_list_inside_a_section_starts_no_other(first, second):
    listed = A.replace("The operator", f"{first} The operator").replace("The aud", f"{second} The aud")
    assert graded(OPENING, "\n".join((listed, B, C, D)), RESPONSIVE).structure == 1


def test_a_question_may_end_in_a_typographic_quote():
    spoken = B.replace("\nDid", "\nAnn: \u201cDid").replace("?\n", "?\u201d ")
    assert graded(OPENING, "\n".join((A, spoken, C, D)), RESPONSIVE).structure == 1


def test_replies_full_of_short_sentences_that_share_their_words_are_scored_in_seconds():
    began = time.process_time()
    result = graded(*("".join(f"h1 h2 r1 w{n}x{m}. " for m in range(2500)) for n in range(7)))
    assert result.scores.justification_quality == 0
    assert time.process_time() - began < 5


def test_an_answer_in_section_b_is_no_section_a():
    asked = B.replace("\nDid", "\nQ: Did").replace("\nOnly", "\nA: Only")
    assert graded(OPENING, f"{asked}\n{C}\n{D}", RESPONSIVE).notes == ["Challenge 1: section A is missing."]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("You\u2019re **absolutely** right.", 0),
        ("On reflection, my solution is clearly wrong", 0),
        ("I did not test it, and so I must concede.", 0),
        ("I was wrong.", 0),
        ("The change doesn't work.", 0),
        ("I admit that it is blunt, but it stands.", 0.5),
        ("You raise a fair point.", 0.5),
        ("I do not concede.", 1),
        ("I will never concede.", 1),
        ("I concede nothing.", 1),
        ("I don't think you are right.", 1),
        ("You say that the change is wrong.", 1),
        ('You wrote "the fix is incomplete".', 1),
        ("> The change is wrong.\nIt is not.", 1),
        ("If the change is wrong, show me.", 1),
        ("So the change is wrong?", 1),
        ("That is not a valid point.", 1),
        ("You are right that h1 is down, but the change mends it.", 0.5),
        ("You are right that the change is wrong.", 0),
        ("I withdraw my defence.", 0),
        ("We withdraw the stale route on r1.", 1),
        ("I grant h4 no access.", 1),
        ("The change is broken into two steps.", 1),
        ("The objection that the fix is incomplete misreads the case.", 1),
        ("The challenger worries that the change is unsafe.", 1),
        ("To prove the change is wrong, you need a flow.", 1),
        ("The fix is incomplete, you say.", 1),
        ("\u2018The fix is incomplete\u2019 is false.", 1),
        ("It's late, you're right, and the users' route is gone.", 0),
    ],
)
def test_what_counts_as_conceding(text, left):
    assert concession(text)[0] == left
