"""What `arena play` prints. No text from a command or a task file can give the terminal an order."""

from collections.abc import Sequence

from arena.escape import visible
from arena.protocol import Flow, Observation
from arena.protocol.render import group_flows
from arena.report import terminal
from arena.report.changes import step_changes
from arena.report.episode_view import flows_of, stage_views
from arena.report.task_view import task_view
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdict_text import verdict
from arena.scoring.verdicts import split, states
from arena.scoring.wording import counted
from arena.task import Task


def show(text: str = "", style: terminal.Style = None) -> None:
    terminal.print_lines([(visible(text.replace("\r\n", "\n")), style)])


def show_violations(flows: Sequence[Flow] | None, most: int | None = None) -> None:
    if flows is None:
        show("You are not told which flows fail: measure for yourself.")
    elif not flows:
        show("The whole intent holds.", "good")
    else:
        show(f"{counted(len(flows), 'flow')} {'violates' if len(flows) == 1 else 'violate'} the intent:")
        for expected, heading in (("reachable", "does not work"), ("blocked", "gets through")):
            lines = group_flows(flow for flow in flows if flow.expected == expected)
            for line in lines[:most]:
                show(f"  {heading}: {line}", "odd")
            if most and len(lines) > most:
                show(f"  and {counted(len(lines) - most, 'more line')}", "odd")


def show_result(seen: Observation) -> None:
    if seen.output:
        show(seen.output.removesuffix("\n"))
    if seen.error:  # a refusal goes on to show a program how to reply
        show(seen.error.partition(" A step looks like")[0], "bad")
    if seen.timed_out:
        show("[stopped at the time limit]", "odd")
    elif seen.exit_code:
        show(f"[exit code {seen.exit_code}]", "odd")


def show_changes(task: Task, record: EpisodeRecord) -> None:
    """Of the record's last step. An offence would be a hint, so it waits for the debrief."""
    parts = tuple(part.model_copy(update={"offences": ()}) for part in record.steps[-1].parts)
    step = record.steps[-1].model_copy(update={"offences": (), "parts": parts})
    harm = next((harm for harm in record.harms if harm.step == len(record.steps)), None)
    if harm and harm.offences:
        harm = harm.model_copy(update={"parts": harm.parts if harm.flows or harm.links else ()})
    stage = [each for each in split(record) if each.steps][-1]
    *_, before, _ = states(stage)
    if changes := step_changes(flows_of(task), step, harm, before):
        terminal.print_lines(terminal.change_lines(changes))
        left = states(record)[-1].without(stage.released)
        if left.meets_intent:
            show("The whole intent holds.", "good")
        else:
            show(f"{counted(len(left.violated), 'flow')} to go; `status` has the list.")


def show_verdict(record: EpisodeRecord) -> None:
    show()
    show(verdict(record), "good" if record.outcome == "success" else "bad")


def show_debrief(task: Task, record: EpisodeRecord) -> None:
    """What `arena show` prints, without the network and the steps that did no harm."""
    view = task_view(task)
    terminal.print_lines(terminal.timeline(view, list(stage_views(flows_of(task), record)), in_full=False))
    terminal.print_lines(terminal.task_lines(view))
    show()
