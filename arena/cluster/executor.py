"""A run's draws, gates and episodes as work for a cluster. Each gives what its local twin would."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from arena.cluster import agent_files, compatibility
from arena.cluster.messages import DrawTask, Gate, LoadAgents, Play, Recipe
from arena.cluster.pool import Errands, Pool
from arena.faults.catalogue import kinds
from arena.generation.task_file import NamedTask
from arena.runner import agent_specs
from arena.runner.budget import Budget
from arena.runner.play import Match
from arena.runner.recorder import Recorder
from arena.runner.settings import AgentSpec, RunSettings
from arena.runner.task_source import DrawnTasks, Gated, StoredTasks
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Task


class Cluster:
    """Making one waits for a fit worker. Agents are loaded only there, where their keys and libraries are."""

    def __init__(
        self,
        settings: RunSettings,
        specs: Sequence[AgentSpec],
        answers: Sequence[Path],
        remark: Callable[[str], None],
    ) -> None:
        assert settings.cluster
        self._settings = settings
        agent_specs.check_count(specs)
        load = LoadAgents(
            [agent_files.pack(written) for written in specs], settings.reply_seconds, str(Path.cwd()), answers
        )
        self._pool = Pool(settings.cluster, load, settings.workers, remark)
        self._workers = self._pool.workers
        self.agents = self._workers.agents or []

    def close(self) -> None:
        self._pool.close()

    def gate(self, source: DrawnTasks | StoredTasks, tick: Callable[[], None]) -> list[Gated]:
        """What `source.gate` would give for each index."""
        errands = self._draws(source) if isinstance(source, DrawnTasks) else self._gates(source.named)
        answers = {}
        for at, (task, *rest), _ in self._pool.as_completed(errands, Budget()):
            answers[at] = Gated(task and Task.model_validate_json(task), *rest)
            tick()
        for at in sorted(set(range(source.count)) - answers.keys()):
            answers[at] = source.gate(at)
            tick()
        return [answers[at] for at in range(source.count)]

    def _draws(self, source: DrawnTasks) -> Errands[int]:
        draw, missing = source.draw, self._workers.ours.missing
        # A suite's networks need its daemons, whichever of its kinds are drawn.
        own = (kind for kind in kinds().values() if any(kind.suite == each.network for each in draw.suites))
        self._workers.require({need for kind in (*draw.kinds, *own) for need in kind.needs} - missing)
        names, plugins = [kind.name for kind in draw.kinds], agent_files.pack_kinds(draw.settings.kinds)
        recipe = Recipe(draw.seed, draw.settings, draw.origin, names, missing, plugins)
        return Errands(
            range(source.count), lambda at: DrawTask(recipe, source.first + at), lambda at: f"draw {at + 1}"
        )

    def _gates(self, named: Sequence[NamedTask]) -> Errands[int]:
        # What this machine has no feature for is left out here, or it would depend on who was asked.
        missing = self._workers.ours.missing
        sent = [at for at, each in enumerate(named) if not missing & compatibility.needs_of([each.task])]
        self._workers.require(compatibility.needs_of(named[at].task for at in sent))
        return Errands(
            sent, lambda at: Gate(named[at].task.to_json(), named[at].is_frozen), lambda at: named[at].name
        )

    def play(
        self, matches: Sequence[Match], budget: Budget, recorder: Recorder, episode: EpisodeSettings
    ) -> Generator[tuple[Match, list[EpisodeRecord]]]:
        """As `play_all`. It keeps the list of workers in run.json: who played, with what, and how often."""
        tasks = {match.task.id: match.task for match in matches}
        self._workers.require(compatibility.needs_of(tasks.values()))
        limit = self._settings.max_cost
        errands = Errands(
            matches,
            lambda match: Play(match.task.to_json(), match.agent.name, episode, limit, budget.spent),
            lambda match: f"the episode of {match.agent.name} on task {match.task.id}",
            lambda match: match.agent.name if match.agent.priced else None,
        )
        earlier = recorder.header.get("workers", [])  # before a resume
        played: dict[str, dict[str, Any]] = {}
        try:
            for match, records, seat in self._pool.as_completed(errands, budget):
                if seat and seat.profile:
                    worker: dict[str, Any] = {"name": seat.worker.name, "address": seat.worker.address}
                    worker["versions"] = seat.profile.versions
                    row = played.setdefault(repr(worker), worker | {"episodes": 0})
                    row["episodes"] += 1
                    if row["episodes"] == 1:  # a new worker is on the disk before its first record is
                        recorder.amend({"workers": [*earlier, *played.values()]})
                for record in records or ():
                    if match.agent.priced and record.usage.cost is not None:
                        budget.learn(record.agent, record.usage.cost)
                yield match, records or []
        finally:
            if played:
                recorder.amend({"workers": [*earlier, *played.values()]})
