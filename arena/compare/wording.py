"""A comparison in sentences."""

from collections.abc import Iterator

from arena.compare.changes import Change, Result
from arena.compare.comparison import Comparison, Entrant, Pair, shortfalls
from arena.compare.findings import SMALL_GAP, Finding, Metric
from arena.compare.paired import fewest_tasks
from arena.scoring.wording import counted, percent

_WORDS: dict[Metric, dict[str, str]] = {
    "correct": {"better": "more often right", "worse": "less often right"},
    "safe": {"better": "safer", "worse": "less safe"},
    "steps": {"better": "quicker", "worse": "slower"},
}


def _signed(value: float) -> str:
    """Rounding never turns an end that leaves out zero into zero."""
    return f"{value:+.1f}" if abs(value) >= 0.05 else f"{value:+.1g}" if value else "0"


def _figures(finding: Finding) -> str:
    if finding.metric == "steps":
        scale, unit, both = 1, "steps", f"{finding.old:.1f} to {finding.new:.1f}"
    else:
        scale, unit, both = 100, "points", f"{percent(finding.old)} to {percent(finding.new)}"
    gap, low, high = (_signed(scale * value) for value in (finding.difference, *finding.interval))
    return f"{both}, {gap} {unit} ({low} to {high})"


def _settling(finding: Finding, pair: Pair) -> str:
    if finding.tasks_to_settle is None:
        return "There is no gap to settle."
    tasks = f"{finding.tasks_to_settle:,} tasks" + ("" if pair.paired else " a side")
    if finding.difference:
        return f"If this gap is real, about {tasks} would settle it."
    return f"There is no gap to settle; one of {100 * SMALL_GAP:g} points takes about {tasks} to show."


def finding_lines(finding: Finding, pair: Pair) -> Iterator[str]:
    words = _WORDS[finding.metric]
    if finding.verdict == "tie":
        yield f"Neither is clearly {words['better']}: {_figures(finding)}."
        yield f"  {_settling(finding, pair)}"
    else:
        yield f"NEW is {words[finding.verdict]}: {_figures(finding)}."


def _entrant(side: Entrant) -> str:
    return f"{side.agent} in {', '.join(side.runs)}"


def heading(pair: Pair) -> Iterator[str]:
    old, new = pair.old, pair.new
    yield f"OLD  {_entrant(old)}"
    yield f"NEW  {_entrant(new)}"
    apart = f"{old.unshared:,} of OLD's and {new.unshared:,} of NEW's"
    if pair.paired:
        rest = f"Not shared, and left out: {apart}." if old.unshared or new.unshared else "All are shared."
        yield f"Compared on {counted(old.tasks, 'task')}. {rest}"
    else:
        rest = f" Left out, since the other side lacks their suite: {apart}." * bool(
            old.unshared or new.unshared
        )
        yield f"Unpaired, suite by suite: {counted(old.tasks, 'task')} of OLD and {new.tasks:,} of NEW.{rest}"
    for line in shortfalls(old, new):
        yield f"Incomplete, so what follows may mislead: {line}."
    for name, side in (("OLD", old), ("NEW", new)):
        if side.episodes.is_enough and side.episodes.lack:
            yield f"{name} has {side.episodes.lack}. They are the arena's failures, and are left out."


def _twin_lines(pair: Pair) -> Iterator[str]:
    if not (twin := pair.twin):
        return
    public, fresh, lead = ("OLD", "NEW", "worse") if twin.side == "new" else ("NEW", "OLD", "better")
    yield f"{public} played the public set {twin.of}, and {fresh} its fresh twin."
    if not twin.same_agent:
        yield "The agent is not the same in both runs, so a gap need not come from memorising."
    elif not pair.is_complete:
        yield "A lead on the public set would suggest memorising, once both runs are complete."
    elif any(finding.verdict == lead for finding in pair.findings):
        yield "The agent does better on the public set, which suggests that it has memorised those tasks."
    else:
        yield "A lead on the public set would suggest memorising. None shows, but a small one could hide."


def too_few(pair: Pair, level: float) -> str:
    tasks = min(pair.old.tasks, pair.new.tasks)
    remedy = f"play at least {fewest_tasks(level)} shared tasks" if pair.paired else "play more of each suite"
    return f"no regression can show on {counted(tasks, 'task')}, even if NEW loses all; {remedy}"


def footnotes(pair: Pair, level: float) -> Iterator[str]:
    yield from _twin_lines(pair)
    yield from pair.notes
    if not pair.can_detect:
        yield f"Too few tasks: {too_few(pair, level)}."
    yield f"Brackets are 95% intervals. An episode that is no success counts as {pair.failed_steps} steps."


def _result(result: Result) -> str:
    tries = len(result.episodes)
    if tries > 1:
        return f"{result.correct}/{tries} right, {result.safe}/{tries} safe, {result.steps:.1f} steps"
    if result.correct and result.safe:
        return f"right in {counted(round(result.steps), 'step')}"
    return ("right" if result.correct else "wrong") + ", unsafe" * (not result.safe)


def _episodes(result: Result, side: Entrant) -> str:
    return ", ".join(f"{each.run} " * (len(side.runs) > 1) + str(each.number) for each in result.episodes)


CHANGE_HEADINGS = ("task", "change", "OLD", "episode", "NEW", "episode")


def change_row(change: Change, pair: Pair) -> list[str]:
    old = _result(change.old), _episodes(change.old, pair.old)
    new = _result(change.new), _episodes(change.new, pair.new)
    return [change.task, change.change, *old, *new]


def regressions(comparison: Comparison) -> str:
    return "; ".join(
        f"NEW ({pair.new.agent}) is {' and '.join(words)}"
        for pair in comparison.pairs
        if (words := [_WORDS[f.metric]["worse"] for f in pair.findings if f.verdict == "worse"])
    )
