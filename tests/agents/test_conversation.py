"""What a model is sent as the stages of a chain go by."""

import math

import pytest

from arena.agents.conversation import Conversation
from arena.protocol import Observation
from arena.protocol.chat import Message

BRIEFS = [f"Brief {stage}. " + "x" * 3000 for stage in range(4)]


def requests(room):
    """Three replies in each stage. For each, the brief in force and the texts that are sent."""
    conversation = Conversation(room)
    for step in range(3 * len(BRIEFS)):
        brief = BRIEFS[step // 3]
        conversation.see(Observation(brief=brief, step=step, output="y" * 500, exit_code=0))
        first, later = conversation.fitted(lambda brief: f"<{brief}>")
        yield brief, [first, *(text for pair in later for text in pair)]
        conversation.say(f"reply {step}", Message(f"reply {step}"))


def test_each_brief_comes_once_where_its_stage_began_and_nothing_earlier_changes():
    sent = [texts for _, texts in requests(math.inf)]
    places = [[place for place, text in enumerate(sent[-1]) if brief in text] for brief in BRIEFS]
    assert places == [[0], [6], [12], [18]]
    assert all(texts == sent[-1][: len(texts)] for texts in sent)


@pytest.mark.parametrize("room", [4000, 7500, 12_000])
def test_a_small_context_loses_old_briefs_and_never_the_one_in_force(room):
    for brief, texts in requests(room):
        assert "".join(texts).count(brief) == 1
        assert len("".join(texts)) < room + 100  # the note that some was left out
    assert BRIEFS[0] not in "".join(texts)
