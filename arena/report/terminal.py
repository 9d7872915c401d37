"""An episode and its task as lines for a terminal. All text comes made harmless, from `story` and `scene`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from arena.report.scene import Scene
from arena.report.story import Beat, Change, Story, Tone
from arena.scoring.wording import counted

Line = tuple[str, Tone | Literal["heading"] | None]

_MOST_LINES = 12  # of flows


def _quoted(text: str, first: str, rest: str | None = None) -> Iterator[Line]:
    """Each line has a margin, so that an output cannot pass for a line of ours."""
    for at, line in enumerate(text.split("\n") if text else ()):
        yield f"{rest if at and rest else first}{line}".rstrip(" "), None


def _command(machine: str, command: str, indent: str) -> Iterator[Line]:
    return _quoted(command, f"{indent}{machine}# ", f"{indent}{' ' * len(machine)}> ")


def _changes(changes: Iterable[Change]) -> Iterator[Line]:
    for change in changes:
        yield f"  {change['heading']}:", change["tone"]
        yield from ((f"    {line}", change["tone"]) for line in change["lines"][:_MOST_LINES])
        if (more := len(change["lines"]) - _MOST_LINES) > 0:
            yield f"    and {counted(more, 'more line')}", change["tone"]


def _violating(number: int) -> str:
    return f"{counted(number, 'flow')} in violation" if number else "the whole intent holds"


def _network(scene: Scene) -> Iterator[Line]:
    near, faults = defaultdict(list), defaultdict(list)
    for a, b in (cable["ends"] for cable in scene["cables"]):
        near[a].append(b)
        near[b].append(a)
    for number, fault in enumerate(scene["faults"], start=1):
        for machine in {line["machine"] for line in fault["inject"] if not fault["inert"]}:
            faults[machine].append(str(number))
    width = max(len(machine["name"]) for machine in scene["machines"])
    yield f"Network: {scene['about']}", "heading"
    for each in scene["machines"]:
        name = each["name"]
        about = "; ".join(filter(None, [f"to {' '.join(near[name])}", ", ".join(each["addresses"])]))
        mark = f"  <- fault {', '.join(faults[name])}" if faults[name] else ""
        yield f"  {name:<{width}}  {each['kind']:<6}  {about}{mark}", "odd" if mark else None


def task_lines(scene: Scene) -> Iterator[Line]:
    yield from _network(scene)
    yield "\nHidden faults", "heading"
    for number, fault in enumerate(scene["faults"], start=1):
        inert = ", which broke nothing here" * fault["inert"]
        yield f"  {number}. {fault['cause']} ({fault['kind']} at {fault['place']}{inert})", None
    yield "\nReference repair", "heading"
    for line in scene["reference"]:
        yield from _command(line["machine"], line["command"], "  ")


def _step(number: int, step: Beat) -> Iterator[Line]:
    if step["harm"]:
        yield f"\nStep {number} !! {step['harm'].upper()} !! ({step['status']})", "bad"
    else:
        yield f"\nStep {number} ({step['status']})", "heading"
    yield from _quoted(step["reply"], "  reply | ")
    yield from _command(step["machine"], step["command"], "  ")
    yield from _quoted(step["output"], "  | ")
    yield from _quoted(step["error"], "  error | ")
    yield from _changes(step["changes"])
    if step["changes"]:
        yield f"  Afterwards, {_violating(step['wrong'])}.", None


def timeline(story: Story) -> Iterator[Line]:
    yield f"\nStart: {_violating(story['wrong'])}", "heading"
    yield from _changes(story["start"])
    for number, step in enumerate(story["steps"], start=1):
        yield from _step(number, step)
    yield f"\nEnd: {_violating((story['steps'][-1] if story['steps'] else story)['wrong'])}", "heading"
    yield from _quoted(story["last_reply"], "  reply | ")
    yield f"  {story['ending']}", None
    yield from _quoted(story["answer"], "  answer | ")
    yield from _quoted(story["error"], "  error | ")
    yield from _changes(story["left"])
