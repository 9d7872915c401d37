"""A run's draws, gates and episodes as work for a cluster. Each gives what its local twin would."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from arena.cluster import agent_files, compatibility
from arena.cluster.messages import DrawTask, Enrol, Gate, Play, Recipe
from arena.cluster.pool import Errands, Pool
from arena.cluster.worker_log import Credits
from arena.errors import ArenaError
from arena.faults.catalogue import kinds
from arena.generation import task_file
from arena.generation.draw import Draw
from arena.generation.task_file import Checked
from arena.runner import agent_specs
from arena.runner.budget import Budget
from arena.runner.play import Match
from arena.runner.settings import AgentSpec, RunSettings
from arena.scoring.record import EpisodeRecord
from arena.task import Task


def _elsewhere(task: Task) -> NoReturn:
    raise ArenaError("this agent exists only on the cluster's workers")


class Cluster:
    """Making one waits for a fit worker. Agents are loaded only there, where their keys and libraries are."""

    def __init__(
        self, settings: RunSettings, entries: Sequence[AgentSpec], remark: Callable[[str], None]
    ) -> None:
        assert settings.cluster
        self._settings = settings
        agent_specs.check_count(entries)
        enrol = Enrol([agent_files.pack(entry) for entry in entries], settings.reply_seconds, str(Path.cwd()))
        self._pool = Pool(settings.cluster, enrol, settings.workers, remark)
        self._roster = self._pool.roster
        self.contestants = [
            agent_specs.LoadedAgent(make=_elsewhere, **traits._asdict())
            for traits in self._roster.traits or ()
        ]

    def close(self) -> None:
        self._pool.close()

    def draw(self, draw: Draw, tick: Callable[[], None]) -> tuple[list[Task], dict[str, int]]:
        missing = self._roster.ours.missing
        # A suite's networks need its daemons, whichever of its kinds are drawn.
        own = (kind for kind in kinds().values() if kind.suite == draw.settings.suite)
        self._roster.require({need for kind in (*draw.kinds, *own) for need in kind.needs} - missing)
        recipe = Recipe(draw.seed, draw.settings, draw.origin, [kind.name for kind in draw.kinds], missing)
        errands = Errands(range(draw.count), lambda at: DrawTask(recipe, at), lambda at: f"draw {at + 1}")
        drawn = {}
        for at, (task, replaced), _ in self._pool.as_completed(errands, Budget()):
            drawn[at] = Task.model_validate_json(task), replaced
            tick()
        results = [drawn[at] for at in range(draw.count)]
        replaced = sum((reasons for _, reasons in results), Counter[str]())
        return [task for task, _ in results], dict(replaced.most_common())

    def check(self, entries: list[task_file.NamedTask], tick: Callable[[], None]) -> list[Checked]:
        # What this machine has no feature for is left out here, or it would depend on who was asked.
        ours, checked, sent = self._roster.ours, {}, []
        for at, entry in enumerate(entries):
            if ours.missing & compatibility.needs_of([entry.task]):
                checked[at] = task_file.check([entry], 1, tick)[0]
            else:
                sent.append(at)
        self._roster.require(compatibility.needs_of(entries[at].task for at in sent))
        errands = Errands(sent, lambda at: Gate(entries[at].task.to_json()), lambda at: entries[at].name)
        for at, (task, left_out), _ in self._pool.as_completed(errands, Budget()):
            checked[at] = Checked(entries[at].name, Task.model_validate_json(task), left_out)
            tick()
        return [checked[at] for at in range(len(entries))]

    def play(
        self, matches: Sequence[Match], budget: Budget, credits: Credits
    ) -> Iterator[list[EpisodeRecord]]:
        """As `runner.run`."""
        self._roster.require(
            compatibility.needs_of({match.task.id: match.task for match in matches}.values())
        )
        episode, limit = self._settings.episode, self._settings.max_cost

        def order(match: Match) -> Play:
            return Play(
                match.task.to_json(), match.contestant.name, match.repeat, episode, limit, budget.spent
            )

        errands = Errands(
            matches,
            order,
            lambda match: f"the episode of {match.contestant.name} on task {match.task.id}",
            lambda match: match.contestant.name if match.contestant.priced else None,
        )
        for match, records, seat in self._pool.as_completed(errands, budget):
            if seat and seat.profile:
                credits.add(
                    {
                        "name": seat.worker.name,
                        "address": seat.worker.address,
                        "versions": seat.profile.versions,
                    }
                )
            for record in records or ():
                if match.contestant.priced and record.usage.cost is not None:
                    budget.learn(record.agent, record.usage.cost)
            yield records or []
