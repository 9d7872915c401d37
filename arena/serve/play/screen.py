"""What `arena play` prints. No text from a command or a task file can give the terminal an order."""

import os
from collections.abc import Iterable, Sequence

import typer

from arena.escape import visible
from arena.protocol import Flow, Observation
from arena.protocol.render import list_flows
from arena.scoring.record import Account, EpisodeRecord, Harm
from arena.scoring.verdicts import split, states
from arena.serve.injected import injected
from arena.serve.verdict_text import count, verdict
from arena.task import Stage, Task

_MOST_LINES = 8
_WHERE: dict[str | None, str] = {
    "files": "in the files",
    "running": "in the running state",
    "both": "in the files and the running state",
}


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


def _named(stage: Stage, names: Iterable[str]) -> list[str]:
    wanted = set(names)
    return _grouped(flow for flow in stage.intent.flows if str(flow) in wanted) if wanted else []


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


def _cables(links: Iterable[str]) -> list[str]:
    return [f"the cable {link}" for link in links]


def show_changes(task: Task, record: EpisodeRecord, number: int) -> None:
    """Of the record's last step, in the stage of this index. An offence would be a hint, so it waits."""
    stage, played = task.stages[number], split(record)[number]
    broke, mended = record.steps[-1].broke, record.steps[-1].mended
    harmed = {flow for harm in record.harms if harm.step == len(record.steps) for flow in harm.flows}
    cut = [link for link in broke.dead if link not in played.released]
    _lines("broke", [*_named(stage, broke.lost), *_cables(cut)], "red")
    _lines("stopped, which is no harm", _cables(link for link in broke.dead if link not in cut), "yellow")
    _lines("opened", _named(stage, harmed.intersection(broke.open)), "red")
    _lines("uncovered a hole, which is no harm", _named(stage, set(broke.open) - harmed), "yellow")
    _lines("mended", [*_named(stage, mended.lost), *_cables(mended.dead)], "green")
    _lines("blocked", _named(stage, mended.open), "green")
    if broke.failing or mended.failing:
        left = states(played)[-1]
        if left.meets_intent:
            show("The whole intent holds.", "green")
        else:
            show(f"{count(len(left.lost + left.open), 'flow')} to go; `status` has the list.")


def show_verdict(record: EpisodeRecord) -> None:
    show()
    show(verdict(record), "green" if record.outcome == "success" else "red")


def _show_harm(stage: Stage, record: EpisodeRecord, harm: Harm) -> None:
    step = record.steps[harm.step - 1]
    undone = ", undone later" if harm.undone else ""
    show(f"\nHarm in step {harm.step}{undone}: @{step.machine} {step.command}")
    _lines("broke", [*_named(stage, harm.flows), *_cables(harm.links)], "red")
    _lines("offence", harm.offences, "red")


def _show_failures(stage: Stage, played: Account) -> None:
    failed = [check for check in played.checks if not check.passed]
    if failed:
        show(f"\nFailed check{'s' * (len(failed) > 1)}:")
        show("\n".join(f"  {check.name}: {check.detail}" for check in failed), "yellow")
    left = states(played)[-1]
    # Where nothing is to be repaired, flows that fail are not the player's failure.
    if not left.meets_intent and (not played.checks or any(check.name == "intent" for check in failed)):
        show("\nStill wrong:")
        _lines("does not work", _named(stage, left.lost), "yellow")
        _lines("gets through", _named(stage, left.open), "yellow")


def _show_solution(task: Task, number: int, played: Account) -> None:
    stage, faults = task.stages[number], injected(task, number, played)
    if faults:
        show(f"\nRoot cause{'s' * (len(faults) > 1)}:", "cyan")
    elif not stage.request:
        show("\nNo fault was injected.", "cyan")
    for fault in faults:
        notes = [fault.kind, _WHERE.get(fault.where), fault.inert and "which broke nothing here"]
        show(f"  {fault.cause} ({', '.join(note for note in notes if note)})")
    is_incident = task.before is not None and not stage.request
    commands = [command for fault in faults for command in fault.repair] if is_incident else stage.reference
    lines = [f"  @{command.machine} {command.command}" for command in commands]
    if lines := lines + [f"  finish fixed {stage.answer}"] * bool(stage.answer):
        show("\nOne repair:" if task.job == "repair" or is_incident else "\nOne solution:", "cyan")
        show("\n".join(lines))


def show_debrief(task: Task, record: EpisodeRecord) -> None:
    """Of the stages that were begun."""
    taken = 0
    for number, (stage, played) in enumerate(zip(task.stages, split(record), strict=False)):
        if record.stages:
            show(f"\n# Stage {number + 1}: {stage.request.text if stage.request else 'an incident'}", "cyan")
        for harm in record.harms:
            if taken < harm.step <= taken + len(played.steps):
                _show_harm(stage, record, harm)
        taken += len(played.steps)
        _show_failures(stage, played)
        _show_solution(task, number, played)
    show()
