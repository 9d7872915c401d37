"""An episode and its task as lines for a terminal. All text comes made harmless, from `story` and `scene`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from arena.report.episode_view import Change, StageView, StepView, Story, Tone
from arena.report.task_view import Hidden, Scene, Section, Setting
from arena.report.task_view import Line as Typed
from arena.scoring.wording import counted

Line = tuple[str, Tone | Literal["heading"] | None]

_MOST_LINES = 12  # of flows


def _quoted(text: str, first: str, rest: str | None = None) -> Iterator[Line]:
    """Each line has a margin, so that an output cannot pass for a line of ours."""
    for at, line in enumerate(text.split("\n") if text else ()):
        yield f"{rest if at and rest else first}{line}".rstrip(" "), None


def _command(machine: str, command: str, indent: str) -> Iterator[Line]:
    return _quoted(command, f"{indent}{machine}# ", f"{indent}{' ' * len(machine)}> ")


def _commands(lines: Iterable[Typed], indent: str) -> Iterator[Line]:
    for line in lines:
        yield from _command(line["machine"], line["command"], indent)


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
    for number, fault in enumerate([] if scene["is_chain"] else scene["stages"][0]["faults"], start=1):
        for machine in {line["machine"] for line in fault["inject"] if not fault["inert"]}:
            faults[machine].append(str(number))
    width = max(len(machine["name"]) for machine in scene["machines"])
    yield f"Network: {scene['about']}", "heading"
    for each in scene["machines"]:
        name = each["name"]
        about = "; ".join(filter(None, [f"to {' '.join(near[name])}", ", ".join(each["addresses"])]))
        mark = f"  <- fault {', '.join(faults[name])}" if faults[name] else ""
        yield f"  {name:<{width}}  {each['kind']:<6}  {about}{mark}", "odd" if mark else None


def _fault(fault: Hidden) -> str:
    inert = ", which broke nothing here" * fault["inert"]
    return f"{fault['cause']} ({fault['kind']} at {fault['place']}{inert})"


def _section(section: Section) -> Iterator[Line]:
    yield f"\n{section['heading']}", "heading"
    for item in section["items"]:
        yield f"  {item['text']}", "odd" if item["marked"] else None
        yield from _quoted(item["note"], "    | ")
        yield from _commands(item["commands"], "    ")


def task_lines(scene: Scene) -> Iterator[Line]:
    """A chain's stages are in the timeline, since its faults depend on what the agent left."""
    yield from _network(scene)
    if scene["is_chain"]:
        return
    (setting,) = scene["stages"]
    if setting["request"]:
        yield f"\nRequest: {setting['kind']}", "heading"
        yield f"  {setting['request']}", None
    else:
        yield "\nHidden faults", "heading"
        faults = [f"{number}. {_fault(fault)}" for number, fault in enumerate(setting["faults"], start=1)]
        yield from ((f"  {line}", None) for line in faults or ["None: the network is healthy."])
    for section in setting["sections"]:
        yield from _section(section)
    yield f"\n{scene['solution']}", "heading"
    yield from _commands(setting["reference"], "  ")
    yield from _quoted(setting["answer"], "  answer | ")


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
    yield from _changes(step["changes"])
    if step["changes"]:
        yield f"  Afterwards, {_violating(step['wrong'])}.", None


def _act(act: StageView) -> Iterator[Line]:
    yield f"\nStart: {_violating(act['wrong'])}", "heading"
    yield from _changes(act["start"])
    for step in act["steps"]:
        yield from _step(step)
    yield f"\nEnd: {_violating((act['steps'][-1] if act['steps'] else act)['wrong'])}", "heading"
    yield from _quoted(act["last_reply"], "  reply | ")
    yield f"  {act['ending']}", None
    yield from _quoted(act["answer"], "  answer | ")
    yield from _quoted(act["error"], "  error | ")
    yield from _changes(act["left"])
    if act["checks"]:
        yield "\nChecks", "heading"
    for check in act["checks"]:
        text = check["name"] + f": {check['detail']}" * bool(check["detail"])
        yield (f"  passed  {text}", "good") if check["passed"] else (f"  FAILED  {text}", "bad")


def _asked(setting: Setting, act: StageView) -> Iterator[Line]:
    if setting["request"]:
        yield f"  Request: {setting['request']}", None
        reference = setting["reference"]
    elif act["fault"] is None or act["fault"] >= len(setting["faults"]):
        yield "  No fault was injected.", None
        return
    else:
        fault = setting["faults"][act["fault"]]
        yield f"  Hidden fault: {_fault(fault)}", None
        reference = fault["repair"]
    yield "  Reference:", None
    yield from _commands(reference, "    ")


def timeline(scene: Scene, story: Story) -> Iterator[Line]:
    if not scene["is_chain"]:
        yield from _act(story["stages"][0])
        return
    for number, setting in enumerate(scene["stages"], start=1):
        title = f"\n== Stage {number} of {len(scene['stages'])}: {setting['kind']}"
        if number > len(story["stages"]):
            yield f"{title}, never reached", "heading"
            yield from _quoted(setting["request"], "  Request: ")
            continue
        act = story["stages"][number - 1]
        yield title, "heading"
        yield from _asked(setting, act)
        yield from _act(act)
        tone: Tone = "good" if act["outcome"] == "success" else "bad"
        yield f"\nStage {number}: {act['outcome']}. {act['verdict']}", tone
