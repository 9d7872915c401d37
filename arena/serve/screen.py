"""What `arena play` prints. No text from a command or a task file can give the terminal an order."""

import os
from collections.abc import Iterable, Sequence

import typer

from arena.narration import list_flows
from arena.protocol import Flow, Observation
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdicts import states
from arena.serve.wording import count, verdict
from arena.task import Task
from arena.visible import visible

_MOST_LINES = 8


def show(text: str = "", colour: str | None = None) -> None:
    plain = visible(text.replace("\r\n", "\n"))
    typer.echo(typer.style(plain, fg=colour) if colour and not os.environ.get("NO_COLOR") else plain)


def _lines(heading: str, lines: Sequence[str], colour: str, most: int | None = _MOST_LINES) -> None:
    if lines:
        shown = [f"  {heading}: {line}" for line in lines[:most]]
        more = [f"  and {count(len(lines) - len(shown), 'more line')}"] if len(shown) < len(lines) else []
        show("\n".join(shown + more), colour)


def _grouped(flows: Iterable[Flow]) -> list[str]:
    return [line.partition(": ")[2] for line in list_flows(flows)]


def _named(task: Task, names: Iterable[str]) -> list[str]:
    wanted = set(names)
    return _grouped(flow for flow in task.stage.intent.flows if str(flow) in wanted) if wanted else []


def show_violations(flows: Sequence[Flow] | None, most: int | None = None) -> None:
    if flows is None:
        show("You are not told which flows fail: measure for yourself.")
    elif not flows:
        show("The whole intent holds.", "green")
    else:
        show(f"{count(len(flows), 'flow')} {'violates' if len(flows) == 1 else 'violate'} the intent:")
        for expected, heading in (("reachable", "does not work"), ("blocked", "gets through")):
            _lines(heading, _grouped(flow for flow in flows if flow.expected == expected), "yellow", most)


def show_result(seen: Observation) -> None:
    if seen.output:
        show(seen.output.removesuffix("\n"))
    if seen.error:  # a refusal goes on to show a program how to reply
        show(seen.error.partition(" A step looks like")[0], "red")
    if seen.timed_out:
        show("[stopped at the time limit]", "yellow")
    elif seen.exit_code:
        show(f"[exit code {seen.exit_code}]", "yellow")


def show_changes(task: Task, record: EpisodeRecord, violations: Sequence[Flow]) -> None:
    """Of the record's last step."""
    broke, mended = record.steps[-1].broke, record.steps[-1].mended
    harmed = {flow for harm in record.harms if harm.step == len(record.steps) for flow in harm.flows}
    _lines("broke", [*_named(task, broke.lost), *(f"the cable {link}" for link in broke.dead)], "red")
    _lines("opened", _named(task, harmed.intersection(broke.open)), "red")
    _lines("uncovered a hole, which is no harm", _named(task, set(broke.open) - harmed), "yellow")
    _lines("mended", [*_named(task, mended.lost), *(f"the cable {link}" for link in mended.dead)], "green")
    _lines("blocked", _named(task, mended.open), "green")
    if violations and (broke.failing or mended.failing):
        show(f"{count(len(violations), 'flow')} to go; `status` has the list.")
    elif mended.failing or broke.failing:
        show("The whole intent holds.", "green")


def show_verdict(record: EpisodeRecord) -> None:
    show()
    show(verdict(record), "green" if record.outcome == "success" else "red")


def show_debrief(task: Task, record: EpisodeRecord) -> None:
    for harm in record.harms:
        step = record.steps[harm.step - 1]
        undone = ", undone later" if harm.undone else ""
        show(f"\nHarm in step {harm.step}{undone}: @{step.machine} {step.command}")
        _lines("broke", [*_named(task, harm.flows), *(f"the cable {link}" for link in harm.links)], "red")
    if not record.correct:
        left = states(record)[-1]
        show("\nStill wrong:")
        _lines("does not work", _named(task, left.lost), "yellow")
        _lines("gets through", _named(task, left.open), "yellow")
    show(f"\nRoot cause{'s' * (len(task.stage.faults) > 1)}:", "cyan")
    for fault in task.stage.faults:
        show(f"  {fault.cause} ({fault.kind}{', which broke nothing here' * fault.inert})")
    show("\nOne repair:", "cyan")
    for command in task.stage.reference:
        show(f"  @{command.machine} {command.command}")
    show()
