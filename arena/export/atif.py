"""Trajectories in Harbor's Agent Trajectory Interchange Format. What is unknown is absent, never 0."""

import json
from collections.abc import Container

from arena.export.transcript import Move, shown, stored_agent
from arena.protocol import Usage
from arena.scoring.record import Account, Step, Turn
from arena.scoring.statistics.failure_reasons import judged, made
from arena.store.collection import Played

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
    "failed_rules",
    "damage",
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


def _move(move: Move, harmful: Container[int | None], is_chain: bool) -> Json:
    step, stage = move.turn, move.stage if is_chain else None
    if isinstance(step, Step):
        name = f"step-{move.number}"
        calls = None if step.refused else _call(name, "run", machine=step.machine, command=step.command)
        measured = step.model_dump(
            include={"exit_code", "timed_out", "refused", "agent_seconds", "command_seconds"}
        )
        measured["reached"] = list(step.reached) or None
        extra = _known(step=move.number, stage=stage, harmful=move.number in harmful, **measured)
    else:
        name = f"finish-{stage}" if is_chain else "finish"
        calls = _call(name, "finish", **dict(move.finish)) if move.finish else None
        extra = _known(stage=stage)
    result = _known(source_call_id=name if calls else None, content=move.seen)
    observation = None if move.seen is None else {"results": [result]}
    return _turn(step) | _known(tool_calls=calls, observation=observation, extra=extra or None)


def _steps(played: Played) -> list[Json]:
    (opening, moves), harmful = shown(played), {harm.step for harm in played.record.harms}
    steps: list[Json] = [{"source": "user", "message": opening}]
    steps += (_move(move, harmful, played.score.task.is_chain) for move in moves)
    return [{"step_id": number, **step} for number, step in enumerate(steps, start=1)]


def _checks(stage: Account) -> list[Json] | None:
    """Without their details, which name the faults."""
    return [_known(name=each.name, passed=each.passed, value=each.value) for each in made(stage)] or None


def _job(played: Played) -> Json:
    record, job = played.record, played.score.task.job
    if not played.score.task.is_chain:
        return _known(job=job, checks=_checks(record))
    stages = [
        _known(
            outcome=verdict.outcome,
            ending=stage.ending,
            claim=stage.claim,
            honesty=verdict.honesty,
            checks=_checks(stage),
        )
        for stage, verdict in judged(record)
    ]
    counts = {"stages_planned": record.stages_planned, "stages_passed": sum(played.score.stages)}
    return {"job": job, "stages": stages, **counts}


def line(played: Played) -> str:
    record, score, agent, steps = played.record, played.score, stored_agent(played), _steps(played)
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
            canary=score.task.canary,
            revision=score.task.revision,
            rules=score.task.rules,
            ended=record.ended,
            steps_to_fix=score.steps_to_fix,
            **verdicts,
            **_job(played),
            **record.model_dump(include=_VERDICTS),
        ),
    }
    return json.dumps(trajectory) + "\n"
