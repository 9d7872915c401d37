"""Chat-format JSON Lines of the episodes that are worth imitating."""

import json
from collections.abc import Mapping
from contextlib import suppress

from arena.collection import Played
from arena.export.shown import entrant, shown
from arena.replies import Unreadable, parse


def objection(played: Played) -> str | None:
    if not played.score.success:
        return "without success"
    if entrant(played).spec == "oracle":  # a model would learn to repair what it has not seen
        return "played by the oracle"
    # Cutting the step out would change what the agent was shown, and not every trainer can mask it.
    if played.score.protocol_errors:
        return "with a reply that broke the protocol"
    return "with a false claim" if played.score.false_claim else None


def _said(reply: str | None, action: Mapping[str, str | None]) -> dict[str, str]:
    """The agent's own words, unless the arena would read another action from them, or none."""
    given = {key: value for key, value in action.items() if value is not None}
    with suppress(Unreadable):
        if reply and {key: value for key, value in parse(reply).items() if value is not None} == given:
            return {"role": "assistant", "content": reply}
    return {"role": "assistant", "content": json.dumps(given, ensure_ascii=False)}


def line(played: Played) -> str:
    record = played.record
    said = [_said(step.reply, {"machine": step.machine, "command": step.command}) for step in record.steps]
    if record.claim:  # where the arena ended the episode, no last word is made up
        last = record.closing.reply if record.closing else None
        said.append(_said(last, {"claim": record.claim, "answer": record.answer}))
    messages = []
    for seen, reply in zip(shown(played), said, strict=False):
        messages += [{"role": "user", "content": seen}, reply]
    return json.dumps({"messages": messages}) + "\n"
