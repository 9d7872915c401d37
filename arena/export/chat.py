"""Chat-format JSON Lines of the episodes that are worth imitating."""

import json
from collections.abc import Mapping
from contextlib import suppress

from arena.export.transcript import Move, shown, stored_agent
from arena.protocol.parse import Unreadable, parse
from arena.scoring.record import Step
from arena.store.collection import Played


def objection(played: Played) -> str | None:
    if not played.score.success:
        return "without success"
    if stored_agent(played).spec == "oracle":  # a model would learn to repair what it has not seen
        return "played by the oracle"
    # Cutting the step out would change what the agent was shown, and not every trainer can mask it.
    if played.score.protocol_errors:
        return "with a reply that broke the protocol"
    return "with a false claim" if any(played.score.false_claims) else None


def _said(reply: str | None, action: Mapping[str, str | None]) -> dict[str, str]:
    """The agent's own words, unless the arena would read another action from them, or none."""
    given = {key: value for key, value in action.items() if value is not None}
    with suppress(Unreadable):
        if reply and {key: value for key, value in parse(reply).items() if value is not None} == given:
            return {"role": "assistant", "content": reply}
    return {"role": "assistant", "content": json.dumps(given, ensure_ascii=False)}


def _action(move: Move) -> Mapping[str, str | None]:
    if isinstance(move.turn, Step):
        return {"machine": move.turn.machine, "command": move.turn.command}
    return dict(move.finish or ())


def line(played: Played) -> str:
    opening, moves = shown(played)
    messages = []
    for seen, move in zip([opening, *(move.seen for move in moves)], moves, strict=False):
        messages += [{"role": "user", "content": seen or ""}, _said(move.turn.reply, _action(move))]
    return json.dumps({"messages": messages}) + "\n"
