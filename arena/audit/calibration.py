"""How hard each task and each kind of fault proved to be, for the agents that were measured."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from arena.errors import InputError, unknown
from arena.protocol import Frozen
from arena.scoring.statistics.estimates import Interval, pooled, rate_interval
from arena.scoring.statistics.rows import Traits
from arena.store.collection import Collection
from arena.task import Task


class TaskDifficulty(Frozen):
    id: str
    digest: str
    kinds: tuple[str, ...]
    episodes: int
    difficulty: float | None  # the share of failures, with each agent weighing the same
    kept: bool


class KindDifficulty(Frozen):
    name: str
    tasks: int
    difficulty: float  # the mean over the tasks that have it, alone or beside other faults
    interval: Interval
    tasks_alone: int
    difficulty_alone: float | None


class Calibration(Frozen):
    agents: list[str]
    tasks: list[TaskDifficulty]  # the hardest first
    kinds: list[KindDifficulty]


def _kinds(tasks: Sequence[TaskDifficulty]) -> Iterator[KindDifficulty]:
    measured = defaultdict(list)
    for task in tasks:
        for kind in task.kinds:
            if task.difficulty is not None:
                measured[kind].append((task.difficulty, len(task.kinds)))
    for kind, found in sorted(measured.items()):
        clusters = [[difficulty] for difficulty, _ in found]
        alone = [difficulty for difficulty, faults in found if faults == 1]
        yield KindDifficulty(
            name=kind,
            tasks=len(found),
            difficulty=pooled(clusters),
            interval=rate_interval(clusters),
            tasks_alone=len(alone),
            difficulty_alone=fmean(alone) if alone else None,
        )


def calibrate(collection: Collection, agents: Sequence[str]) -> Calibration:
    """Only verified episodes count. A task is dropped if every agent that was given it always succeeded."""
    present = list(dict.fromkeys(showing.agent for showing in collection.showings))
    for name in agents:
        if name not in present:
            raise unknown("agent", name, present, listed=True)
    chosen = [name for name in present if name in agents or not agents]
    traits: dict[str, Traits] = {}
    results: dict[str, dict[str, list[bool]]] = defaultdict(dict)
    for showing in collection.showings:
        given = showing.given
        traits |= {task.digest: task for task in given}
        if showing.agent in chosen:
            for task in given:
                results[task.digest].setdefault(showing.agent, [])
            for score in showing.scores:
                results[score.task.digest][showing.agent] += [score.success] * score.verified
    if not any(tries for each in results.values() for tries in each.values()):
        raise InputError(f"{collection.folders}: no verified episode to calibrate with")
    tasks = []
    for digest, task in traits.items():
        tries = list(results[digest].values())
        rates = [fmean(each) for each in tries if each]
        tasks.append(
            TaskDifficulty(
                id=task.id,
                digest=digest,
                kinds=task.kinds,
                episodes=sum(map(len, tries)),
                difficulty=1 - fmean(rates) if rates else None,
                kept=not (tries and all(each and all(each) for each in tries)),
            )
        )
    return Calibration(
        agents=chosen,
        tasks=sorted(tasks, key=lambda task: -(task.difficulty or 0)),
        kinds=sorted(_kinds(tasks), key=lambda kind: -kind.difficulty),
    )


def kept_tasks(collection: Collection, calibration: Calibration) -> Iterator[Task]:
    """Each once, in the order of the runs."""
    wanted, ids = {task.digest for task in calibration.tasks if task.kept}, set()
    for run in collection.runs:
        for task in run.tasks():
            if (digest := Traits.of(task).digest) in wanted:
                wanted.remove(digest)
                # A task that was edited keeps its id, which a file may hold only once.
                yield task.model_copy(update={"id": digest}) if task.id in ids else task
                ids.add(task.id)
