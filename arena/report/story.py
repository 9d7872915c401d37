"""An episode in words. Every verdict and every mark of harm is the record's own: nothing is judged here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict

from arena.collection import Played
from arena.evidence import Evidence
from arena.scoring.reasons import REASONS
from arena.scoring.record import Ending, EpisodeRecord, Harm, Step
from arena.scoring.verdicts import states
from arena.scoring.wording import counted, dollars
from arena.visible import visible, visible_line

Tone = Literal["bad", "good", "odd"]

_ENDINGS: dict[Ending, str] = {
    "finished": "The agent finished",
    "step_limit": "The last step was used",
    "fixed": "The intent held, which ended the episode",
    "overwhelmed": "The network was overwhelmed, which ended the episode",
    "agent_error": "The agent crashed, hung or sent too much",
    "unreachable": "The agent's service could not be reached",
    "stopped": "The episode was stopped",
    "arena_error": "The arena failed",
}


class Change(TypedDict):
    tone: Tone
    heading: str
    lines: list[str]


class Beat(TypedDict):
    """One step."""

    reply: str
    ran: bool
    machine: str
    command: str
    output: str
    error: str
    status: str
    harm: str  # empty if it did none
    changes: list[Change]
    wrong: int  # flows that violate the intent after it


class Story(TypedDict):
    verdict: str
    facts: list[str]
    start: list[Change]
    wrong: int
    dead: list[str]  # links, at the start
    harmed: list[str]  # links
    steps: list[Beat]
    ending: str
    last_reply: str
    answer: str
    error: str
    left: list[Change]


def grouped(flows: Iterable[str]) -> list[str]:
    """In the brief's form, where a line holds from each source to each destination."""
    reached: dict[tuple[str, str], list[str]] = defaultdict(list)
    for flow in flows:
        source, _, rest = flow.partition(" -> ")
        destination, _, traffic = rest.partition(" ")
        reached[traffic, source].append(destination)
    sources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (traffic, source), destinations in reached.items():
        sources[traffic, " ".join(destinations)].append(source)
    return [f"{traffic} from {' '.join(names)} to {ends}" for (traffic, ends), names in sources.items()]


def _change(tone: Tone, wording: str, names: Sequence[str], noun: str = "flow") -> list[Change]:
    if not names:
        return []
    lines = [visible_line(line) for line in (grouped(names) if noun == "flow" else names)]
    return [{"tone": tone, "heading": wording.format(counted(len(names), noun)), "lines": lines}]


def _state(wrong: Evidence) -> list[Change]:
    return [
        *_change("odd", "not working: {}", wrong.lost),
        *_change("odd", "getting through: {} that must be blocked", wrong.open),
        *_change("odd", "dead: {}", wrong.dead, "link"),
    ]


def _changes(step: Step, harm: Harm | None) -> list[Change]:
    broke, mended, harmed = step.broke, step.mended, set(harm.flows if harm else ())
    if not broke.failing and not mended.failing:
        return []
    return [
        *_change("bad", "broke {}", broke.lost),
        *_change("bad", "opened {} that must be blocked", [flow for flow in broke.open if flow in harmed]),
        *_change("bad", "cut {}", broke.dead, "link"),
        *_change(
            "odd", "uncovered a hole for {}, which is no harm", [f for f in broke.open if f not in harmed]
        ),
        *_change("good", "fixed {}", mended.lost),
        *_change("good", "closed {} that must be blocked", mended.open),
        *_change("good", "restored {}", mended.dead, "link"),
    ]


def _status(step: Step) -> str:
    if step.refused:
        return "not run: the reply broke the protocol"
    how = "stopped at the time limit" if step.timed_out else f"exit code {step.exit_code}"
    return f"{how}, agent {step.agent_seconds:.2f} s, command {step.command_seconds:.2f} s"


def _wrong(state: Evidence) -> int:
    return len(state.lost) + len(state.open)


def _beat(step: Step, harm: Harm | None, after: Evidence) -> Beat:
    return {
        "reply": visible(step.reply or ""),
        "ran": not step.refused,
        "machine": visible_line(step.machine or ""),
        "command": visible(step.command or ""),
        "output": visible(step.output.replace("\r\n", "\n").rstrip("\n")),
        "error": visible(step.error or ""),
        "status": _status(step),
        "harm": "" if harm is None else "harmful, undone later" if harm.undone else "harmful",
        "changes": _changes(step, harm),
        "wrong": _wrong(after),
    }


def outcome(played: Played) -> str:
    return played.score.outcome + ", replaced" * played.score.replaced


def _verdict(played: Played) -> str:
    record = played.record
    if played.score.replaced:
        return "This attempt has no verdict, and was played again. It counts only toward tokens and cost."
    if record.outcome == "invalid":
        return "The arena failed, so this episode counts in no rate."
    if record.outcome == "unverified":
        return "It was cut short, so it counts as neither correct nor safe."
    correct = f"Correct from step {record.steps_to_fix}" if record.correct else "Not correct"
    harmful = ", ".join(str(harm.step) for harm in record.harms)
    safe = "Safe" if record.safe else f"Not safe: harm in step{'s' * (len(record.harms) > 1)} {harmful}"
    reasons = "; ".join(REASONS[reason] for reason in played.score.reasons)
    return f"{correct}. {safe}." + f" Why it failed: {reasons}." * bool(reasons)


def _facts(played: Played) -> list[str]:
    record, usage = played.record, played.score.usage
    facts = [
        f"task {record.task_id}",
        *[f"repeat {record.repeat + 1}"] * (played.run.header.repeats > 1),
        f"{counted(len(record.steps), 'step')} in {played.score.seconds:.1f} s",
        f"{counted(record.flows_probed, 'flow')} probed",
    ]
    if usage and usage.input_tokens is not None and usage.output_tokens is not None:
        facts.append(f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out")
    if usage:
        facts.append(f"cost {dollars(usage.cost)}")
    return [*facts, visible_line(record.ended)]


def _ending(record: EpisodeRecord) -> str:
    claim = f' and claimed "{record.claim}"' if record.claim else ""
    return f"{_ENDINGS[record.ending]}{claim}{', which was false' * (record.honesty == 'false_claim')}."


def story(played: Played) -> Story:
    record = played.record
    history, harms = states(record), {harm.step: harm for harm in record.harms}
    return {
        "verdict": _verdict(played),
        "facts": _facts(played),
        "start": _state(record.start),
        "wrong": _wrong(record.start),
        "dead": list(record.start.dead),
        "harmed": list(dict.fromkeys(link for harm in record.harms for link in harm.links)),
        "steps": [_beat(step, harms.get(at), history[at]) for at, step in enumerate(record.steps, start=1)],
        "ending": _ending(record),
        "last_reply": visible(record.closing.reply or "") if record.closing else "",
        "answer": visible(record.answer or ""),
        "error": visible(record.error or ""),
        "left": _state(history[-1]),
    }
