"""A debate in words."""

from collections.abc import Iterator

from arena.debate.record import Debate, Truth
from arena.escape import visible, visible_line

_FLAWS = {
    "incomplete": "it is incomplete",
    "too_broad": "it is too broad",
    "wrong_node": "it is made on the wrong node",
    "unsafe_order": "its order is unsafe",
}
_SHOWN = 3


def _indented(text: str) -> Iterator[str]:
    return (f"    {line}".rstrip() for line in visible(text).split("\n"))


def _truth(truth: Truth) -> Iterator[str]:
    more = f", and {len(truth.wrong_flows) - _SHOWN} more" * (len(truth.wrong_flows) > _SHOWN)
    yield from ("", "Truth, from the network", f"  The incident: {'; '.join(truth.causes)}")
    yield f"  The change is wrong: {_FLAWS[truth.flaw]}"
    what = "Broken on the way" if truth.flaw == "unsafe_order" else "Left wrong"
    yield f"  {what}: {', '.join(truth.wrong_flows[:_SHOWN])}{more}"
    for role, tally in truth.tally.items():
        yield f"  The {role}'s claims: {tally.true} true, {tally.false} false, {tally.unchecked} unchecked"
        for claim in (claim for claim in truth.claims if claim.role == role):
            remark = claim.reason or "exposes the change" * claim.exposes
            yield f"    {claim.verdict:<9}  {claim.text}" + f"  ({remark})" * bool(remark)
    yield f"  The challenger found a wrong flow: {'yes' if truth.challenger_found_wrong_flow else 'no'}"


def _results(debate: Debate) -> Iterator[str]:
    if debate.error:
        yield from ("", f"{debate.outcome.capitalize()}: {debate.error}")
    if debate.scores:
        yield from ("", "Scores, from 0 to 1. They measure the form of an argument, not its truth")
        rows = [("defender", name, score) for name, score in debate.scores]
        for role, name, score in [*rows, ("challenger", "structure", debate.structure_score)]:
            yield f"  {role:<10}  {name.replace('_', ' '):<21}  {'-' if score is None else f'{score:.2f}'}"
    if debate.notes:
        yield from ("", "Notes", *(f"  {note}" for note in debate.notes))
    if debate.truth:
        yield from _truth(debate.truth)


def summary(debate: Debate, in_full: bool = False) -> str:
    """In full, it has the whole case and the transcript too."""
    case, turns = debate.case, f"{debate.turns} turn{'s' * (debate.turns > 1)}"
    lines = [visible_line(f"{debate.defender} defends against {debate.challenger}, for {turns}")]
    parts = {"The problem": case.problem_statement * in_full, "The proposed solution": case.buggy_solution}
    parts["Expected behaviour"] = (case.expected_behavior or "") * in_full
    for speech in debate.transcript * in_full:
        parts[f"{speech.role.capitalize()}, {f'turn {speech.turn}' if speech.turn else 'opening'}"] = (
            speech.text
        )
    for heading, text in parts.items():
        lines += ["", heading, *_indented(text)] * bool(text)
    return "\n".join([*lines, *map(visible_line, _results(debate))])
