"""Evidence in words: the flows and links that a step broke or mended, and those that are still wrong."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import Literal, TypedDict

from arena.escape import visible_line
from arena.evidence import Evidence
from arena.protocol import Flow
from arena.protocol.render import group_flows
from arena.scoring.record import Audit, Harm, Part, Rule, Step
from arena.scoring.verdicts import moves
from arena.scoring.wording import counted

Tone = Literal["bad", "good", "odd"]
Flows = dict[str, Flow]  # by the names that evidence has for them

_WHOLE = Evidence()


class Change(TypedDict):
    tone: Tone
    heading: str
    lines: list[str]


def _change(flows: Flows, tone: Tone, wording: str, names: Sequence[str], noun: str = "flow") -> list[Change]:
    if not names:
        return []
    grouped = group_flows(flows[name] for name in names if name in flows)
    lines = [visible_line(line) for line in (*grouped, *(name for name in names if name not in flows))]
    return [{"tone": tone, "heading": wording.format(counted(len(names), noun)), "lines": lines}]


def still_wrong(flows: Flows, wrong: Evidence, released: Collection[str]) -> list[Change]:
    asked = wrong.without(released)
    return [
        *_change(flows, "odd", "not working: {}", asked.lost),
        *_change(flows, "odd", "getting through: {} that must be blocked", asked.open),
        *_change(flows, "odd", "off the preferred way: {}", asked.astray),
        *_change(flows, "odd", "failing, and excused: {}", (wrong - asked).violated),
        *_change(flows, "odd", "dead: {}", wrong.dead, "link"),
        *_change(flows, "odd", "not as on the healthy network: {}", wrong.unlisted, "unlisted flow"),
    ]


def audit_misses(audit: Audit | None) -> list[Change]:
    groups: dict[tuple[Rule, bool], list[str]] = defaultdict(list)
    for miss in audit.misses if audit else ():
        groups[miss.rule, miss.held].append(miss.trial)
    found: list[Change] = []
    for (rule, held), trials in groups.items():
        wording = f"the audit found the rule `{rule}` broken in {{}}" + " that held at the start" * held
        found += _change({}, "bad" if held else "odd", wording, trials, "trial")
    return found


def _changes(flows: Flows, own: Step | Part, harm: Harm | None) -> list[Change]:
    broke, mended, harmed = own.broke, own.mended, set(harm.flows if harm else ())
    if not broke.failing and not mended.failing and not own.lapsed.failing and not harm:
        return []
    in_passing = [name for name in (own.meanwhile - broke).failing if name in harmed]
    cut, say = set(harm.links if harm else ()), partial(_change, flows)
    gain: Tone = "odd" if own.offences else "good"  # the job may forbid even a repair
    return [
        *say("bad", "committed {}", own.offences, "offence"),
        *say("bad", "broke {}", [flow for flow in broke.lost if flow in harmed]),
        *say("bad", "opened {} that must be blocked", [flow for flow in broke.open if flow in harmed]),
        *say("bad", "upset {}", [flow for flow in broke.unlisted if flow in harmed], "unlisted flow"),
        *say("bad", "upset {} while it waited", in_passing),
        *say("odd", "held up {} with something that would run out", own.lapsed.failing),
        *say("bad", "cut {}", [link for link in broke.dead if link in cut], "link"),
        *say("odd", "stopped {}, which is no harm", [n for n in broke.dead if n not in cut], "released link"),
        *say("odd", "stopped {}, which is excused", [flow for flow in broke.lost if flow not in harmed]),
        *say("odd", "uncovered a hole for {}, which is no harm", [f for f in broke.open if f not in harmed]),
        *say("odd", "took {} off the preferred way, which is no harm", broke.astray),
        *say(gain, "fixed {}", mended.lost),
        *say(gain, "closed {} that must be blocked", mended.open),
        *say(gain, "put {} back on the preferred way", mended.astray),
        *say(gain, "restored {}", mended.dead, "link"),
        *say(gain, "restored {}", mended.unlisted, "unlisted flow"),
    ]


def step_changes(flows: Flows, step: Step, harm: Harm | None, before: Evidence = _WHOLE) -> list[Change]:
    """Each part's come under its command. `before` is the state before the step, from which parts count."""
    if not step.parts:
        return _changes(flows, step, harm)
    found: list[Change] = []
    for number, part in enumerate(step.parts, start=1):
        is_guilty = harm is not None and number in harm.parts
        if own := _changes(flows, part, harm if is_guilty else None):
            who = f"{part.by} ran" if part.by else "ran" if part.machine == step.machine else "ssh ran"
            heading = visible_line(f"{who} on {part.machine}") + ", and did harm" * is_guilty
            lines = [visible_line(line) for line in part.command.splitlines()]
            found += [{"tone": "bad" if is_guilty else "odd", "heading": heading, "lines": lines}, *own]
    *_, last = moves(step, before, (before - step.mended) | step.broke)
    rest = {"broke": last.after - last.before, "mended": last.before - last.after, "lapsed": _WHOLE}
    offences = tuple(each for each in step.offences if not any(each in part.offences for part in step.parts))
    own = _changes(flows, step.model_copy(update={**rest, "offences": offences}), harm)
    for each in own:
        each["heading"] = f"besides, the step {each['heading']}"
    return [*found, *own]
