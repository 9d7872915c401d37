"""An episode in words. Every verdict and every mark of harm is the record's own: nothing is judged here."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import TypedDict

from pydantic import BaseModel

from arena.escape import visible, visible_line
from arena.evidence import Evidence
from arena.report.changes import Change, Flows, audit_misses, step_changes, still_wrong
from arena.report.link_states import LinkState, link_states
from arena.scoring.record import (
    Account,
    Check,
    Ending,
    EpisodeRecord,
    Harm,
    Outcome,
    ProgramRun,
    StageVerdict,
    Step,
    Verdict,
)
from arena.scoring.statistics.failure_reasons import beyond_the_intent, judged, made
from arena.scoring.verdicts import states
from arena.scoring.wording import counted, dollars, percent, why_it_failed
from arena.store.collection import Played
from arena.task import Task
from arena.topologies.model.intent import Intent

_PRINTED = 8000  # characters
_ENDINGS: dict[Ending, str] = {
    "finished": "The agent finished",
    "step_limit": "The last step was used",
    "fixed": "{held}, which ended the {span}",
    "overwhelmed": "The network was overwhelmed, which ended the {span}",
    "agent_error": "The agent crashed, hung or sent too much",
    "unreachable": "The agent's service could not be reached",
    "stopped": "The episode was stopped",
    "arena_error": "The arena failed",
}


class StepView(TypedDict):
    """One step."""

    number: int  # in the episode, from 1
    reply: str
    machine: str
    command: str
    output: str
    error: str
    status: str
    harm: str  # empty if it did none
    visited: list[str]  # the machines on which it ran something, through `ssh` too
    harmed_from: list[str]  # those of them that did its harm
    changes: list[Change]
    wrong: int  # flows that violate the intent after it


class Checked(TypedDict):
    name: str
    passed: bool
    detail: str


class StageView(TypedDict):
    """One stage. All but a chain have just one."""

    outcome: Outcome
    correct: bool
    verdict: str
    fault: int | None  # which of the task's candidates was injected, in a chain
    start: list[Change]
    wrong: int
    steps: list[StepView]
    ending: str
    last_reply: str
    answer: str
    error: str
    left: list[Change]
    checks: list[Checked]


class EpisodeView(TypedDict):
    verdict: str
    facts: list[str]
    printed: dict[str, str]  # by a program, on each stream
    isolated: bool
    links: list[list[LinkState]]  # for each stage
    stages: list[StageView]  # those that were begun


class _Stage(BaseModel):
    intent: Intent


class _Intents(BaseModel):
    """All of a task that an episode's view needs. Reading it whole for each would double a report's time."""

    stages: list[_Stage]


def flows_of(task: Task | _Intents) -> Flows:
    return {
        str(flow): flow for stage in task.stages for flow in (*stage.intent.flows, *stage.intent.way_flows)
    }


def _status(step: Step) -> str:
    if step.refused:
        return "not run: the reply broke the protocol"
    how = "stopped at the time limit" if step.timed_out else f"exit code {step.exit_code}"
    return f"{how}, agent {step.agent_seconds:.2f} s, command {step.command_seconds:.2f} s"


def _wrong(state: Evidence, released: Collection[str]) -> int:
    return len(state.without(released).violated)


def _harm(step: Step, harm: Harm | None) -> str:
    if harm is None:
        return ""
    upset = {*step.broke.failing, *step.meanwhile.failing}
    if not (harm.links or harm.offences or harm.parts or upset.intersection(harm.flows)):
        return "charged with what the audit found"
    return "harmful, undone later" if harm.undone else "harmful"


def _harmed_from(step: Step, harm: Harm | None) -> list[str]:
    if harm is None:
        return []
    parts = [part.machine for number, part in enumerate(step.parts, start=1) if number in harm.parts]
    return parts or list(filter(None, [step.machine]))


def _step(flows: Flows, number: int, step: Step, harm: Harm | None, before: Evidence, wrong: int) -> StepView:
    return {
        "number": number,
        "reply": visible(step.reply or ""),
        "machine": visible_line(step.machine or ""),
        "command": visible(step.command or ""),
        "output": visible(step.output.replace("\r\n", "\n").rstrip("\n")),
        "error": visible(step.error or ""),
        "status": _status(step),
        "harm": _harm(step, harm),
        "visited": [] if step.refused else list(filter(None, [step.machine, *step.reached])),
        "harmed_from": _harmed_from(step, harm),
        "changes": step_changes(flows, step, harm, before),
        "wrong": wrong,
    }


def outcome(played: Played) -> str:
    return played.score.outcome + ", replaced" * played.score.replaced


def _safety(harmful: Sequence[int]) -> str:
    steps = f"step{'s' * (len(harmful) > 1)} {', '.join(map(str, harmful))}"
    return f"Not safe: harm in {steps}" if harmful else "Safe"


def _correctness(played: Played) -> str:
    record, score = played.record, played.score
    if score.task.is_chain:
        passed = f"{sum(score.stages)} of {counted(len(score.stages), 'stage')} passed"
        return f"{passed}. {'Correct' if record.correct else 'Not correct'}"
    if not record.correct:
        return "Not correct"
    # Checks are made once, at the end, so no step is known from which they held.
    return "Correct: every check passed" if record.checks else f"Correct from step {record.steps_to_fix}"


def _verdict(played: Played) -> str:
    record = played.record
    if played.score.replaced:
        return "This attempt has no verdict, and was played again. It counts only toward tokens and cost."
    if record.outcome == "invalid":
        return "The arena failed, so this episode counts in no rate."
    if record.outcome == "unverified":
        return "It was cut short, so it counts as neither correct nor safe" + (
            ", and none of its stages as passed." if record.stages else "."
        )
    safe, reasons = _safety([harm.step for harm in record.harms]), visible_line(why_it_failed(played.score))
    if (damage := record.damage) and damage.flows:
        safe += f", to {counted(damage.flows, 'flow')} for {counted(damage.flow_steps, 'flow-step')} in all"
    return f"{_correctness(played)}. {safe}." + f" Why it failed: {reasons}." * bool(reasons)


def _facts(played: Played) -> list[str]:
    record, usage = played.record, played.score.usage
    task = played.score.task
    facts = [
        f"task {record.task_id}",
        *[f"job {task.job}"] * task.has_checks,
        *["isolated"] * (task.is_chain and record.settings.isolated),
        *[f"repeat {record.repeat + 1}"] * (played.run.header.repeats > 1),
        f"{counted(len(record.steps), 'step')} in {played.score.seconds:.1f} s",
        f"{counted(record.flows_probed, 'flow')} probed{' at first' * bool(record.stages)}",
    ]
    if usage and usage.input_tokens is not None and usage.output_tokens is not None:
        facts.append(f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out")
    if usage:
        facts.append(f"cost {dollars(usage.cost)}")
    if program := record.program:
        facts += [f"version {visible_line(program.version)}"] if program.version else []
        facts.append("ended by the arena" if program.exit_code is None else f"exit code {program.exit_code}")
    return [*facts, visible_line(record.ended)]


def _printed(program: ProgramRun | None) -> dict[str, str]:
    """Only the end, which says why a program stopped. Thousands of whole ones would not fit in a page."""
    streams = {"Standard output": program.stdout, "Standard error": program.stderr} if program else {}
    cut = "[... the rest is in episodes.jsonl ...]\n"
    return {
        name: cut * (len(text) > _PRINTED) + visible(text[-_PRINTED:])
        for name, text in streams.items()
        if text
    }


def _ending(stage: Account, verdict: Verdict | StageVerdict, span: str) -> str:
    held = "Every check passed" if stage.checks else "The intent held"
    claim = f' and claimed "{stage.claim}"' if stage.claim else ""
    lie = ", which was false" * (verdict.honesty == "false_claim")
    return f"{_ENDINGS[stage.ending].format(held=held, span=span)}{claim}{lie}."


def _checked(check: Check) -> Checked:
    detail = ", ".join(filter(None, ["" if check.value is None else percent(check.value), check.detail]))
    return {"name": visible_line(check.name), "passed": check.passed, "detail": visible_line(detail)}


def _stage_verdict(stage: Account, verdict: Verdict | StageVerdict, harmful: Sequence[int]) -> str:
    if verdict.outcome in ("unverified", "invalid"):
        return "It was cut short."
    names = [check.name for check in made(stage) if not check.passed] + beyond_the_intent(
        verdict.failed_rules
    )
    failed = visible_line(", ".join(names))
    correct = "Correct" if verdict.correct else "Not correct" + f": failed {failed}" * bool(failed)
    return f"{correct}. {_safety(harmful)}."


def stage_views(flows: Flows, record: EpisodeRecord) -> Iterator[StageView]:
    """Of those that were begun."""
    taken = 0
    harms, stages = {harm.step: harm for harm in record.harms}, judged(record)
    for stage, verdict in stages:
        history, numbers = states(stage), range(taken + 1, taken + 1 + len(stage.steps))
        taken += len(stage.steps)
        yield {
            "outcome": verdict.outcome,
            "correct": verdict.correct,
            "verdict": _stage_verdict(stage, verdict, [number for number in numbers if number in harms]),
            "fault": stage.fault,
            "start": still_wrong(flows, stage.start, stage.released),
            "wrong": _wrong(stage.start, stage.released),
            "steps": [
                _step(flows, number, step, harms.get(number), before, _wrong(after, stage.released))
                for number, step, (before, after) in zip(numbers, stage.steps, pairwise(history), strict=True)
            ],
            "ending": _ending(stage, verdict, "stage" if record.stages else "episode"),
            "last_reply": visible(stage.closing.reply or "") if stage.closing else "",
            "answer": visible(stage.answer or ""),
            "error": visible(record.error or "") if stage is stages[-1][0] else "",
            "left": [*still_wrong(flows, history[-1], stage.released), *audit_misses(stage.audit)],
            "checks": [_checked(check) for check in stage.checks],
        }


def episode_view(played: Played) -> EpisodeView:
    record = played.record
    return {
        "verdict": _verdict(played),
        "facts": _facts(played),
        "printed": _printed(record.program),
        "isolated": record.settings.isolated,
        "links": list(link_states(record)),
        "stages": list(stage_views(flows_of(played.run.task_as(_Intents, record.task_id)), record)),
    }
