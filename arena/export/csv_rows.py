"""CSV, with one row for each episode."""

import csv
import io
import re
from collections.abc import Callable, Iterable

from arena.escape import visible_line
from arena.store.collection import Played

# After a semicolon too, since that is where a spreadsheet in much of the world starts a new cell.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def _rated(played: Played, verdict: bool | None) -> bool | None:
    """Empty for an invalid episode, so that a column's mean is the summary's rate."""
    return None if played.score.outcome == "invalid" else verdict


def _staged(played: Played, count: int) -> int | None:
    """Empty where it is in no stage pass rate, which is then one column's sum over the other's."""
    return count if played.score.task.is_chain and played.score.outcome != "invalid" else None


def _failed_checks(played: Played) -> str:
    is_chain = played.score.task.is_chain
    return " ".join(f"{mark.stage}:" * is_chain + mark.name for mark in played.score.marks if not mark.passed)


_COLUMNS: dict[str, Callable[[Played], object]] = {
    "run": lambda p: p.run.path.resolve().name,
    "episode": lambda p: p.number,
    "agent": lambda p: p.agent,
    "task_id": lambda p: p.record.task_id,
    "repeat": lambda p: p.record.repeat,
    "outcome": lambda p: p.score.outcome,
    "success": lambda p: _rated(p, p.score.success),
    "correct": lambda p: _rated(p, p.score.correct),
    "safe": lambda p: _rated(p, p.score.safe),
    "reasons": lambda p: " ".join(p.score.reasons),
    "ending": lambda p: p.record.ending,
    "claim": lambda p: p.record.claim,
    "honesty": lambda p: p.record.honesty,
    "steps": lambda p: p.score.steps,
    "steps_to_fix": lambda p: p.score.steps_to_fix,
    "seconds": lambda p: round(p.score.seconds, 4),
    "seconds_to_fix": lambda p: p.score.seconds_to_fix and round(p.score.seconds_to_fix, 4),
    "harmful_steps": lambda p: p.score.harmful_steps,
    "flows_harmed": lambda p: p.score.flows_harmed,
    "protocol_errors": lambda p: p.score.protocol_errors,
    "input_tokens": lambda p: p.record.usage.input_tokens,
    "output_tokens": lambda p: p.record.usage.output_tokens,
    "cost": lambda p: p.record.usage.cost,
    "kinds": lambda p: " ".join(p.score.task.kinds),
    "faults": lambda p: p.score.task.faults,
    "topology": lambda p: p.score.task.topology,
    "size": lambda p: p.score.task.size,
    "seed": lambda p: p.run.header.seed,
    "task_set": lambda p: p.terms.task_digest,
    "revision": lambda p: p.score.task.revision,
    "scorer": lambda p: p.record.scorer,
    "max_steps": lambda p: p.record.settings.max_steps,
    "command_seconds": lambda p: p.record.settings.command_seconds,
    "observe": lambda p: p.record.settings.observe,
    "stop_on_fix": lambda p: p.record.settings.stop_on_fix,
    "ended": lambda p: p.record.ended,
    "answer": lambda p: p.record.answer,
    "error": lambda p: p.record.error,
    "job": lambda p: p.score.task.job,
    "isolated": lambda p: p.record.settings.isolated,
    "failed_checks": _failed_checks,
    "stages": lambda p: _staged(p, len(p.score.stages)),
    "stages_reached": lambda p: _staged(p, len(p.record.stages) or 1),
    "stages_passed": lambda p: _staged(p, sum(p.score.stages)),
    "claims": lambda p: len(p.score.false_claims),
    "false_claims": lambda p: sum(p.score.false_claims),
    "rules": lambda p: p.score.task.rules,
    "failed_rules": lambda p: " ".join(p.record.failed_rules),
    "flow_steps_harmed": lambda p: p.record.damage and p.record.damage.flow_steps,
    "left_out": lambda p: p.left_out,
    "netarena_safe": lambda p: _rated(p, p.score.netarena_safe),
    "canary": lambda p: p.score.task.canary,
}


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA.sub("'", visible_line(value))
    return int(value) if isinstance(value, bool) else value


def _row(values: Iterable[object]) -> str:
    csv.writer(text := io.StringIO()).writerow(map(_cell, values))
    return text.getvalue()


HEADING = _row(_COLUMNS)


def line(played: Played) -> str:
    return _row(value(played) for value in _COLUMNS.values())
