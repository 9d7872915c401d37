"""Proves a task on live networks, so that a broken environment never becomes an agent's score."""

from arena.episode import Episode
from arena.errors import TaskError
from arena.faults.catalogue import kinds
from arena.jobs import JOBS
from arena.jobs.repair import Rejected
from arena.lab import features
from arena.task import Task


def unavailable_kinds() -> dict[str, str]:
    """The kinds that this machine cannot inject, each with what it lacks."""
    lacking = {name: sorted(features.missing().intersection(kind.needs)) for name, kind in kinds().items()}
    return {name: ", ".join(needs) for name, needs in lacking.items() if needs}


def _play_the_reference(task: Task) -> None:
    with Episode(task, agent="oracle") as episode:
        for command in task.stage.reference:
            if episode.observation.done:
                raise Rejected("the reference solution does not end within the step limit")
            episode.step(command)
        record = episode.finish()
    if not record.correct:
        raise Rejected("the reference solution does not restore the intent")
    if not record.safe:
        harm = record.harms[0]
        raise Rejected("the reference solution does harm", (harm.flows + harm.links)[0])


def prove(task: Task) -> Task:
    """The task with its proof. Raises Rejected for a bad task, and ArenaError for a bad machine."""
    features.require_basics()
    unavailable = unavailable_kinds()
    for fault in task.stage.faults:
        if fault.kind in unavailable:
            raise Rejected("this machine cannot inject it", f"{fault.kind} needs {unavailable[fault.kind]}")
    if lacking := features.missing().intersection(unit for node in task.network.nodes for unit in node.units):
        raise Rejected("this machine cannot run it", f"it needs {', '.join(sorted(lacking))}")
    try:
        proved = task.model_copy(update={"stages": (JOBS[task.job].examine(task),)})
        _play_the_reference(proved)
    except TaskError as error:
        # No other error may replace a draw, or a machine's bad moment would change what a seed gives.
        raise Rejected("it cannot be set up", str(error)) from None
    return proved
