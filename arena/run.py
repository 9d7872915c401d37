"""One whole `arena run`: its agents, its folder, and the episodes that are still to be played."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from arena.cluster.worker_log import Credits
from arena.errors import InputError
from arena.extras import needs_extra
from arena.runner import agent_specs, resume
from arena.runner import play as runner
from arena.runner.budget import Budget
from arena.runner.play import Match
from arena.runner.settings import AgentSpec, RunSettings
from arena.scoring.record import EpisodeRecord
from arena.store.reader import StoredRun
from arena.store.writer import RunFolder
from arena.task import Task

if TYPE_CHECKING:
    from arena.cluster.executor import Cluster

_TROUBLES = {
    "agent_error": "{} crashed",
    "unreachable": "the service of {} failed",
    "arena_error": "the arena failed",
}


class Run:
    """Making one checks all that can be checked before a network is built."""

    def __init__(
        self, folder: RunFolder, given: Mapping[str, Any], closing: ExitStack, remark: Callable[[str], None]
    ) -> None:
        """`closing` ends the connection to a cluster, and `remark` is told of its workers."""
        self._folder = folder
        stored = StoredRun(folder.path) if folder.has_begun else None
        RunSettings(**given).check()
        self.settings = resume.continued(stored, given) if stored else RunSettings(**given)
        entries = self.settings.agents or [AgentSpec(spec=name) for name in agent_specs.BUILT_IN]
        self.cluster: Cluster | None = None
        if self.settings.cluster:
            with needs_extra("cluster", "--cluster"):
                from arena.cluster import executor
            self.cluster = executor.Cluster(self.settings, entries, remark)
            closing.callback(self.cluster.close)
            self.contestants = self.cluster.contestants
        else:
            self.contestants = agent_specs.contestants(entries, self.settings.reply_seconds)
        self._lineup = resume.lineup(entries, self.contestants)
        self._check_prices()
        self.budget = Budget(self.settings.max_cost)
        self.tasks: Sequence[Task] = ()
        self._settled: set[tuple[str, str, int]] = set()
        self.troubles: dict[str, list[str]] = defaultdict(list)  # the errors of each kind
        self.cut_short = 0  # by the budget
        if stored:
            resume.check_lineup(stored, self._lineup)
            self.tasks, self._settled, self.budget.spent, dearest = resume.progress(stored)
            for agent, cost in dearest.items():
                self.budget.learn(agent, cost)
            folder.mend(stored.torn_at)

    def _check_prices(self) -> None:
        if self.settings.max_cost is None:
            return
        for entrant, contestant in zip(self._lineup, self.contestants, strict=True):
            if entrant.spec.startswith("llm:") and not contestant.priced:
                raise InputError(
                    f"--max-cost needs the price of {entrant.name} (give it input_price and output_price), "
                    "and a server that reports its usage"
                )
        if not any(contestant.priced for contestant in self.contestants):
            raise InputError("--max-cost counts what llm: agents spend, and this run has none")

    def begin(self, tasks: Sequence[Task], origin: Mapping[str, object]) -> None:
        self.tasks = tasks
        about = {
            **origin,
            "tasks": len(tasks),
            "repeats": self.settings.repeats,
            "agents": [entrant.model_dump() for entrant in self._lineup],
            "settings": self.settings.episode.model_dump(),
            "options": resume.options_of(self.settings)
            | {"seed": origin["seed"], "tasks": self.settings.tasks or len(tasks)},
        }
        self._folder.begin(about, tasks)

    def remaining(self) -> list[Match]:
        """Task by task, so that a run which stops early has compared its agents on the same ones."""
        return [
            Match(task, contestant, repeat)
            for repeat in range(self.settings.repeats)
            for task in self.tasks
            for contestant in self.contestants
            if (contestant.name, task.id, repeat) not in self._settled
        ]

    def play(self, matches: Sequence[Match], tick: Callable[[], None]) -> int:
        """Returns how many stayed invalid."""
        if not self.cluster:
            return self._keep(
                runner.run(matches, self.settings.episode, self.settings.workers, self.budget), tick
            )
        credits = Credits(self._folder)
        try:
            return self._keep(self.cluster.play(matches, self.budget, credits), tick)
        finally:
            credits.save()

    def _keep(self, ended: Iterable[list[EpisodeRecord]], tick: Callable[[], None]) -> int:
        invalid = 0
        for attempts in ended:
            for record in attempts:
                self._folder.append(record)
                if record.ending in _TROUBLES:
                    self.troubles[_TROUBLES[record.ending].format(record.agent)].append(str(record.error))
            self.cut_short += not attempts or attempts[-1].ending == "stopped"
            if attempts:
                invalid += attempts[-1].outcome == "invalid"
                tick()
        return invalid
