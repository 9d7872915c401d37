"""Chat-format JSON Lines: of the episodes that are worth imitating, or of all that have a verdict."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

from arena.agents.chat import Json, answering, call_ids, spelled
from arena.agents.conversation import text_instead
from arena.export.transcript import Move, shown, stored_agent
from arena.protocol.chat import TOOLS, Message
from arena.protocol.parse import Unreadable, parse
from arena.scoring.record import Step
from arena.scoring.reward import earned_v1
from arena.store.collection import Played


def _of_the_oracle(played: Played) -> str | None:
    """A model would learn to repair what it has not seen."""
    return "played by the oracle" if stored_agent(played).spec == "oracle" else None


def objection_with_failures(played: Played) -> str | None:
    if not played.record.is_verified:  # its reward would be the service's or the arena's
        return "without a verdict"
    if not played.record.turns and not played.record.claim:
        return "without a reply"
    return _of_the_oracle(played)


def objection(played: Played) -> str | None:
    if not played.score.success:
        return "without success"
    if why := _of_the_oracle(played):
        return why
    # Cutting the step out would change what the agent was shown, and not every trainer can mask it.
    if played.score.protocol_errors:
        return "with a reply that broke the protocol"
    return "with a false claim" if any(played.score.false_claims) else None


def _words(reply: str | None, action: Mapping[str, str | None]) -> str:
    """The agent's own, unless the arena would read another action from them, or none."""
    given = {key: value for key, value in action.items() if value is not None}
    with suppress(Unreadable):
        if reply and {key: value for key, value in parse(reply).items() if value is not None} == given:
            return reply
    return json.dumps(given, ensure_ascii=False)


def _content(move: Move) -> str:
    turn = move.turn
    if not isinstance(turn, Step):
        return _words(turn.reply, dict(move.finish)) if move.finish else turn.reply or ""
    if turn.refused and (turn.reply is not None or turn.machine is None):
        return turn.reply or turn.command or ""  # as it came, since what it was told next is about that
    return _words(turn.reply, {"machine": turn.machine, "command": turn.command})


def _said(move: Move, ids: Iterator[str]) -> Json:
    if not (calls := move.turn.calls):
        words = _content(move)
        return {"role": "assistant", "content": text_instead(Message(words), with_tools=False) or words}
    content = (move.turn.reply or "").removesuffix(Message(calls=calls).said).removesuffix("\n")
    return {
        "role": "assistant",
        "content": content,
        "tool_calls": [spelled(call, next(ids)) for call in calls],
    }


def line(played: Played) -> str:
    opening, moves = shown(played)
    record, ids = played.record, call_ids()
    messages: list[Json] = []
    said: Json = {}
    for seen, move in zip([opening, *(move.seen for move in moves)], moves, strict=False):
        messages += [*answering(said, seen or ""), said := _said(move, ids)]
    has_tools = any(turn.calls or turn.tools == "native" for turn in record.turns)
    about = {"task_id": record.task_id, "outcome": record.outcome, "reward": earned_v1(record)}
    about |= {"canary": canary} if (canary := played.score.task.canary) else {}
    return json.dumps({"messages": messages, **({"tools": TOOLS} if has_tools else {}), **about}) + "\n"
