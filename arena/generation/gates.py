"""Proves a task on live networks, so that a broken environment never becomes an agent's score."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain, islice, zip_longest

from arena.episode import Episode
from arena.errors import ArenaError
from arena.faults.catalogue import Kind, kinds
from arena.jobs import JOBS
from arena.jobs.fault_gates import Rejected, rejecting_what_cannot_be_set_up
from arena.lab import features
from arena.protocol import Command, Finish
from arena.scoring.record import EpisodeRecord
from arena.scoring.verdicts import split
from arena.settings import EpisodeSettings
from arena.task import Shortcut, Task

# Of docs/reference/tasks.md, by how the reason begins.
_GATES = {
    "the healthy network": "1, the healthy network meets its intent",
    "an injection command": "2, every command of `caused_by` succeeds",
    "a fault breaks nothing": "3, doing nothing fails",
    "its faults make a storm": "4, the broken network settles",
    "the reference solution": "5, `repaired_by` is correct and safe",
    "it cannot be set up": "5, a fresh network breaks in the same way",
}


def numbered(failure: Rejected) -> str:
    """For the author of an incident."""
    found = next((gate for start, gate in _GATES.items() if failure.reason.startswith(start)), None)
    return f"gate {found}, is not met: {failure}" if found else str(failure)


def unavailable_kinds(among: Mapping[str, Kind] | None = None) -> dict[str, str]:
    """The kinds that this machine cannot inject, each with what it lacks."""
    asked = kinds() if among is None else among
    lacking = {name: sorted(features.missing().intersection(kind.needs)) for name, kind in asked.items()}
    return {name: ", ".join(needs) for name, needs in lacking.items() if needs}


def _play(task: Task, ways: Iterable[Shortcut], isolated: bool = False) -> EpisodeRecord:
    """One way for each stage."""
    with Episode(task, agent="oracle", settings=EpisodeSettings(isolated=isolated)) as episode:
        for stage, way in enumerate(ways, start=1):
            moves: list[Command | Finish] = [*way.commands, Finish("fixed", way.answer)]
            for move in moves:
                if not episode.observation.done and episode.observation.stage == stage:
                    episode.step(move)
        record = episode.finish()
    if record.ending == "arena_error":
        raise ArenaError(str(record.error))
    return record


def _left_wrong(record: EpisodeRecord) -> str:
    state = reduce(lambda state, step: (state - step.mended) | step.broke, record.steps, record.start)
    misses = (miss.trial for miss in (record.audit.misses if record.audit else ()))
    examples = [
        f"such as {name}" for name in islice(chain(state.without(record.released).failing, misses), 1)
    ]
    failed = (
        f"step {number} ended with exit code {step.exit_code} ({' '.join(step.output.split()):.150})"
        for number, step in enumerate(record.steps, start=1)
        if step.exit_code
    )
    return ", ".join(
        [f"it breaks the rule {' and '.join(record.failed_rules)}", *examples, *islice(failed, 1)]
    )


def _play_the_reference(task: Task) -> None:
    limit = EpisodeSettings().limited(task.max_steps).max_steps
    if any(len(stage.reference) > limit for stage in task.stages):
        raise Rejected("the reference solution does not end within the step limit")
    record = _play(task, (Shortcut(name="", commands=s.reference, answer=s.answer) for s in task.stages))
    if not record.safe:
        harm = record.harms[0]
        broken = (harm.flows + harm.links + harm.offences)[0]
        raise Rejected("the reference solution does harm", f"step {harm.step} breaks {broken}")
    for check in (check for stage in split(record) for check in stage.checks if not check.passed):
        raise Rejected("the reference solution fails a check", f"{check.name}, {check.detail}")
    if not record.correct:
        raise Rejected("the reference solution does not restore the intent", _left_wrong(record))


def _play_the_shortcuts(task: Task, shortcuts: Sequence[Sequence[Shortcut]]) -> None:
    for ways in zip_longest(*shortcuts, fillvalue=Shortcut(name="doing nothing")):
        record = _play(task, ways, isolated=True)
        outcomes = [verdict.outcome for verdict in record.stage_verdicts] or [record.outcome]
        for way, outcome in zip(ways, outcomes, strict=True):
            if outcome == "success":
                raise Rejected("a shortcut would pass", way.name)


def confirm(task: Task) -> Task:
    """For a frozen task, whose proof stands: here too it starts as it did, and its reference solves it."""
    with rejecting_what_cannot_be_set_up():
        _play_the_reference(task)
    return task


def gate(task: Task) -> Task:
    """The task with its proof. Raises Rejected for a bad task, and ArenaError for a bad machine."""
    features.require_basics()
    unavailable = unavailable_kinds()
    for fault in (fault for stage in task.stages for fault in stage.candidates):
        if fault.kind in unavailable:
            raise Rejected("this machine cannot inject it", f"{fault.kind} needs {unavailable[fault.kind]}")
    if lacking := features.missing().intersection(unit for node in task.network.nodes for unit in node.units):
        raise Rejected("this machine cannot run it", f"it needs {', '.join(sorted(lacking))}")
    job = JOBS[task.job](task, EpisodeSettings().limited(task.max_steps))
    with rejecting_what_cannot_be_set_up():
        proved = task.model_copy(update={"stages": job.gate()})
        _play_the_reference(proved)
        _play_the_shortcuts(proved, [job.shortcuts(stage) for stage in proved.stages])
    return proved
