"""Trajectories in Harbor's Agent Trajectory Interchange Format. What is unknown is absent, never 0."""

import json

from arena.collection import Played
from arena.export.shown import entrant, shown
from arena.protocol import Usage
from arena.scoring.record import Step, Turn

Json = dict[str, object]

_VERDICTS = {
    "task_id",
    "repeat",
    "scorer",
    "settings",
    "outcome",
    "ending",
    "claim",
    "honesty",
    "harms",
    "error",
}


def _known(**values: object) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def _turn(turn: Turn) -> Json:
    usage = turn.usage or Usage()
    metrics = _known(
        prompt_tokens=usage.input_tokens, completion_tokens=usage.output_tokens, cost_usd=usage.cost
    )
    return _known(source="agent", message=turn.reply or "", metrics=metrics or None)


def _call(name: str, function: str, **arguments: object) -> list[Json]:
    return [{"tool_call_id": name, "function_name": function, "arguments": _known(**arguments)}]


def _step(number: int, step: Step, seen: str, harmful: bool) -> Json:
    call = f"step-{number}"
    measured = step.model_dump(
        include={"exit_code", "timed_out", "refused", "agent_seconds", "command_seconds"}
    )
    return _turn(step) | _known(
        tool_calls=None if step.refused else _call(call, "run", machine=step.machine, command=step.command),
        observation={"results": [_known(source_call_id=None if step.refused else call, content=seen)]},
        extra=_known(step=number, harmful=harmful, **measured),
    )


def _steps(played: Played) -> list[Json]:
    record, (opening, *observations) = played.record, shown(played)
    harmful = {harm.step for harm in record.harms}
    steps: list[Json] = [{"source": "user", "message": opening}]
    for number, (step, seen) in enumerate(zip(record.steps, observations, strict=True), start=1):
        steps.append(_step(number, step, seen, number in harmful))
    if record.claim or record.closing:
        finish = _call("finish", "finish", claim=record.claim, answer=record.answer) if record.claim else None
        steps.append(_turn(record.closing or Turn()) | _known(tool_calls=finish))
    return [{"step_id": number, **step} for number, step in enumerate(steps, start=1)]


def line(played: Played) -> str:
    record, score, agent, steps = played.record, played.score, entrant(played), _steps(played)
    name = f"{played.run.header.id}-{played.number}"
    verdicts = {"correct": score.correct, "safe": score.safe} if score.verified else {}
    trajectory = {
        "schema_version": "ATIF-v1.8",
        "session_id": name,
        "trajectory_id": name,
        "agent": _known(
            name=played.agent,
            version=agent.digest or "unknown",
            model_name=agent.spec.removeprefix("llm:") if agent.spec.startswith("llm:") else None,
        ),
        "steps": steps,
        "final_metrics": _known(
            total_prompt_tokens=record.usage.input_tokens,
            total_completion_tokens=record.usage.output_tokens,
            total_cost_usd=record.usage.cost,
            total_steps=len(steps),
        ),
        "extra": _known(
            episode=played.number,
            revision=score.task.revision,
            ended=record.ended,
            steps_to_fix=score.steps_to_fix,
            **verdicts,
            **record.model_dump(include=_VERDICTS),
        ),
    }
    return json.dumps(trajectory) + "\n"
