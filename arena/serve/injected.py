"""Which of a task's faults an episode really met."""

from arena.faults.model import Fault
from arena.scoring.record import Account
from arena.task import Task


def injected(task: Task, number: int, played: Account) -> tuple[Fault, ...]:
    """In the stage of this index. A chain picks one candidate, by what the agent left."""
    stage = task.stages[number]
    if task.before is None:
        return stage.faults
    return () if played.fault is None else ((*stage.faults, *stage.spares)[played.fault],)
