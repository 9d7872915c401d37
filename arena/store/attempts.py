"""One run's episodes, checked against its tasks and reduced to scores."""

from collections import defaultdict
from typing import NamedTuple

from arena.errors import InputError
from arena.scoring.netarena_safety import netarena_safe
from arena.scoring.record import EpisodeRecord
from arena.scoring.statistics.rows import Score, Traits
from arena.settings import EpisodeSettings
from arena.store.reader import EPISODES, TASKS, StoredRun


class Attempt(NamedTuple):
    seat: str  # the agent's name in its run
    scorer: int
    settings: EpisodeSettings
    score: Score


class Attempts:
    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self.traits = {task.id: Traits.of(task) for task in run.tasks()}
        self.by_line: dict[int, Attempt] = {}
        self.program_versions: dict[str, set[str]] = defaultdict(set)  # by seat
        seats = {agent.name for agent in run.header.agents}
        shared: dict[EpisodeSettings, EpisodeSettings] = {}  # one copy of each, to spare memory
        unsettled: dict[tuple[str, str, int], int] = {}
        settled: dict[tuple[str, str, int], int] = {}
        for line, record in run.records():
            where = f"{run.path / EPISODES}, line {line}"
            if record.task_id not in self.traits:
                raise InputError(f"{where}: {TASKS} has no task {record.task_id!r:.70}")
            if record.agent not in seats:
                raise InputError(f"{where}: the run has no agent {record.agent!r:.70}")
            if len(record.stages) > (most := len(self.traits[record.task_id].stages)):
                raise InputError(f"{where}: it has {len(record.stages)} stages, and its task {most}")
            score = self._score(record)
            # Only an attempt without a verdict gives way to a later one: a failure can never be played away.
            if earlier := unsettled.pop(record.match, None):
                old = self.by_line[earlier]
                self.by_line[earlier] = old._replace(score=old.score._replace(replaced=True))
            if not score.verified:
                unsettled[record.match] = line
            elif (first := settled.setdefault(record.match, line)) != line and self._is_same(first, score):
                raise InputError(f"{where}: it repeats line {first}, and would count twice; remove it")
            if record.program and record.program.version:
                self.program_versions[record.agent].add(record.program.version)
            settings = shared.setdefault(record.settings, record.settings)
            self.by_line[line] = Attempt(record.agent, record.scorer, settings, score)

    def _is_same(self, line: int, score: Score) -> bool:
        return self.by_line[line].score == score

    def _score(self, record: EpisodeRecord) -> Score:
        if record.netarena_safe is None:  # as in an older record, whose evidence still tells
            found = netarena_safe(self._run.task(record.task_id), record, record.settings.max_steps)
            record = record.model_copy(update={"netarena_safe": found})
        return Score.of(record, self.traits[record.task_id])
