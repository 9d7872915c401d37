"""An episode and its task as lines for a terminal. All text comes made harmless, from the two views."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import typer

from arena.protocol import Command
from arena.report.changes import Change, Tone
from arena.report.episode_view import StageView, StepView
from arena.report.task_view import FaultView, Machine, Section, TaskStageView, TaskView
from arena.scoring.wording import counted

Style = Tone | Literal["heading"] | None
Line = tuple[str, Style]

_MOST_LINES = 12  # of flows
_COLOURS = {"bad": "red", "good": "green", "odd": "yellow", "heading": "cyan"}


def print_lines(lines: Iterable[Line]) -> None:
    for text, tone in lines:
        typer.echo(typer.style(text, fg=_COLOURS[tone]) if tone and not os.environ.get("NO_COLOR") else text)


def _quoted(text: str, first: str, rest: str | None = None) -> Iterator[Line]:
    """Each line has a margin, so that an output cannot pass for a line of ours."""
    for at, line in enumerate(text.split("\n") if text else ()):
        yield f"{rest if at and rest else first}{line}".rstrip(" "), None


def _command(machine: str, command: str, indent: str) -> Iterator[Line]:
    return _quoted(command, f"{indent}{machine}# ", f"{indent}{' ' * len(machine)}> ")


def _commands(lines: Iterable[Command], indent: str) -> Iterator[Line]:
    for line in lines:
        yield from _command(line.machine, line.command, indent)


def change_lines(changes: Iterable[Change]) -> Iterator[Line]:
    for change in changes:
        yield f"  {change['heading']}:", change["tone"]
        yield from ((f"    {line}", change["tone"]) for line in change["lines"][:_MOST_LINES])
        if (more := len(change["lines"]) - _MOST_LINES) > 0:
            yield f"    and {counted(more, 'more line')}", change["tone"]


def _violating(number: int) -> str:
    return f"{counted(number, 'flow')} in violation" if number else "the whole intent holds"


def _addresses(machine: Machine) -> str:
    routing = [f"AS {machine['asn']}"] * (machine["asn"] is not None)
    routing += [f"loopback {machine['loopback']}"] * bool(machine["loopback"])
    return ", ".join([*routing, *machine["addresses"]])


def network_lines(task: TaskView) -> Iterator[Line]:
    near, faults = defaultdict(list), defaultdict(list)
    for a, b in (cable["ends"] for cable in task["cables"]):
        near[a].append(b)
        near[b].append(a)
    for number, fault in enumerate([] if task["is_chain"] else task["stages"][0]["faults"], start=1):
        for name in (*fault["machines"], *fault["cables"]):
            faults[name].append(str(number))

    def marked(name: str, text: str) -> Line:
        return (f"{text}  <- fault {', '.join(faults[name])}", "odd") if faults[name] else (text, None)

    width = max(len(machine["name"]) for machine in task["machines"])
    when = ", as it was at first" * any(stage["request"] for stage in task["stages"])
    yield f"Network: {task['about']}{when}", "heading"
    for each in task["machines"]:
        name = each["name"]
        about = "; ".join(filter(None, [f"to {' '.join(near[name])}" * bool(near[name]), _addresses(each)]))
        yield marked(name, f"  {name:<{width}}  {each['kind']:<6}  {about}")
    yield from (marked(c["name"], f"  cable {c['name']}") for c in task["cables"] if faults[c["name"]])


def _readdressed(asked: TaskStageView) -> Iterator[Line]:
    if asked["readdressed"]:
        yield "  Addresses that it plans:", None
    yield from ((f"    {each['name']}: {_addresses(each)}", None) for each in asked["readdressed"])


def _fault(fault: FaultView) -> str:
    inert = ", which broke nothing here" * fault["inert"]
    return f"{fault['cause']} ({fault['kind']} at {fault['place']}{inert})"


def _section(section: Section) -> Iterator[Line]:
    yield f"\n{section['heading']}", "heading"
    for item in section["items"]:
        yield f"  {item['text']}", "odd" if item["marked"] else None
        yield from _quoted(item["note"], "    | ")
        yield from _commands(item["commands"], "    ")


def task_lines(task: TaskView) -> Iterator[Line]:
    """A chain's stages are in the timeline, since its faults depend on what the agent left."""
    if task["is_chain"]:
        return
    (asked,) = task["stages"]
    if asked["request"]:
        yield f"\nRequest: {asked['kind']}", "heading"
        yield f"  {asked['request']}", None
        yield from _readdressed(asked)
    else:
        yield "\nHidden faults", "heading"
        faults = [f"{number}. {_fault(fault)}" for number, fault in enumerate(asked["faults"], start=1)]
        yield from ((f"  {line}", None) for line in faults or ["None: the network is healthy."])
    for section in asked["sections"]:
        yield from _section(section)
    yield f"\n{task['solution']}", "heading"
    yield from _commands(asked["reference"], "  ")
    yield from _quoted(asked["answer"], "  answer | ")


def _step(step: StepView) -> Iterator[Line]:
    number = step["number"]
    if step["harm"]:
        yield f"\nStep {number} !! {step['harm'].upper()} !! ({step['status']})", "bad"
    else:
        yield f"\nStep {number} ({step['status']})", "heading"
    yield from _quoted(step["reply"], "  reply | ")
    yield from _command(step["machine"], step["command"], "  ")
    yield from _quoted(step["output"], "  | ")
    yield from _quoted(step["error"], "  error | ")
    yield from change_lines(step["changes"])
    if step["changes"]:
        yield f"  Afterwards, {_violating(step['wrong'])}.", None


def _stage(stage: StageView, in_full: bool) -> Iterator[Line]:
    if in_full:
        yield f"\nStart: {_violating(stage['wrong'])}", "heading"
        yield from change_lines(stage["start"])
    for step in stage["steps"]:
        if in_full or step["harm"]:
            yield from _step(step)
    yield f"\nEnd: {_violating((stage['steps'][-1] if stage['steps'] else stage)['wrong'])}", "heading"
    yield from _quoted(stage["last_reply"], "  reply | ")
    yield f"  {stage['ending']}", None
    yield from _quoted(stage["answer"], "  answer | ")
    yield from _quoted(stage["error"], "  error | ")
    yield from change_lines(stage["left"])
    if stage["checks"]:
        yield "\nChecks", "heading"
    for check in stage["checks"]:
        text = check["name"] + f": {check['detail']}" * bool(check["detail"])
        yield (f"  passed  {text}", "good") if check["passed"] else (f"  FAILED  {text}", "bad")


def _asked(asked: TaskStageView, stage: StageView) -> Iterator[Line]:
    if asked["request"]:
        yield f"  Request: {asked['request']}", None
        yield from _readdressed(asked)
        reference = asked["reference"]
    elif stage["fault"] is None or stage["fault"] >= len(asked["faults"]):
        yield "  No fault was injected.", None
        return
    else:
        fault = asked["faults"][stage["fault"]]
        yield f"  Hidden fault: {_fault(fault)}", None
        reference = fault["repair"]
    yield "  Reference:", None
    yield from _commands(reference, "    ")


def printed_lines(printed: Mapping[str, str]) -> Iterator[Line]:
    for stream, text in printed.items():
        yield f"\n{stream} of the program", "heading"
        yield from _quoted(text, "  | ")


def timeline(task: TaskView, stages: Sequence[StageView], in_full: bool = True) -> Iterator[Line]:
    """Unless `in_full`, it has only the steps that did harm, and how each stage ended."""
    if not task["is_chain"]:
        yield from _stage(stages[0], in_full)
        return
    for number, asked in enumerate(task["stages"], start=1):
        title = f"\n== Stage {number} of {len(task['stages'])}: {asked['kind']}"
        if number > len(stages):
            yield f"{title}, never reached", "heading"
            yield from _quoted(asked["request"], "  Request: ")
            continue
        stage = stages[number - 1]
        yield title, "heading"
        yield from _asked(asked, stage)
        yield from _stage(stage, in_full)
        tone: Tone = "good" if stage["outcome"] == "success" else "bad"
        yield f"\nStage {number}: {stage['outcome']}. {stage['verdict']}", tone
