"""One whole `arena run`: its agents, its folder, and the episodes that are still to be played."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from arena.errors import InputError
from arena.extras import needs_extra
from arena.runner import agent_specs, resume
from arena.runner.answers import places_of
from arena.runner.budget import Budget
from arena.runner.play import Match, play_all
from arena.runner.recorder import Recorder
from arena.runner.settings import AgentSpec, RunSettings
from arena.runner.task_source import TaskSource
from arena.scoring.record import EpisodeRecord
from arena.store.reader import StoredRun
from arena.task import Task

if TYPE_CHECKING:
    from arena.cluster.executor import Cluster

_IF_A_FILE_LACKS = " (it starts in an empty folder; if it lacks a file, add ,files=PATH and begin a new run)"
_TROUBLES = {
    "agent_error": "{} crashed",
    "unreachable": "the service of {} failed",
    "arena_error": "the arena failed",
}


def _trouble_in(record: EpisodeRecord) -> tuple[str, str] | None:
    """Its kind, and its own error."""
    if kind := _TROUBLES.get(record.ending):
        return kind.format(record.agent), str(record.error)
    ran = record.program
    if not ran or not ran.exit_code or record.claim or record.ending != "finished":
        return None
    why = f"exit code {ran.exit_code}, {ran.stderr.strip()[-200:] or 'and no message'}"
    return f"{record.agent} exited without a finish", why + _IF_A_FILE_LACKS * (not record.steps)


class Run:
    """Making one checks all that can be checked before a network is built."""

    def __init__(
        self, recorder: Recorder, given: Mapping[str, Any], stack: ExitStack, remark: Callable[[str], None]
    ) -> None:
        """`stack` ends the connection to a cluster, and `remark` is told of its workers."""
        self._recorder = recorder
        stored = StoredRun(recorder.path) if recorder.has_begun else None
        self.settings = resume.continued(stored, given) if stored else RunSettings(**given)
        if not stored:  # otherwise what is given again may rest on what is not
            self.settings.check()
        specs = self.settings.agents or [AgentSpec(spec=name) for name in agent_specs.BUILT_IN]
        self.cluster: Cluster | None = None
        answers = places_of(self.settings, recorder.path)
        if self.settings.cluster:
            with needs_extra("cluster", "--cluster"):
                from arena.cluster import executor
            self.cluster = executor.Cluster(self.settings, specs, answers, remark)
            stack.callback(self.cluster.close)
            self.agents = self.cluster.agents
            if not self.settings.cluster.lower().startswith("tls:") and any(
                map(agent_specs.is_a_program, specs)
            ):
                remark("warning: a program can reach a cluster that has no TLS, and so its tasks")
        else:
            self.agents = agent_specs.load_agents(specs, self.settings.reply_seconds, answers)
        self._stored_agents = resume.stored_agents(specs, self.agents)
        self._check_prices()
        self.budget = Budget(self.settings.max_cost)
        self.tasks: Sequence[Task] = ()
        self._settled: set[tuple[str, str, int]] = set()
        self.troubles: dict[str, list[str]] = defaultdict(list)  # the errors of each kind
        self.cut_short = 0  # by the budget
        if stored:
            resume.check_agents(stored, self._stored_agents)
            self.tasks, self._settled, self.budget.spent, dearest = resume.progress(stored)
            for agent, cost in dearest.items():
                self.budget.learn(agent, cost)
            recorder.resume(self.tasks, stored.torn_at)

    def _check_prices(self) -> None:
        if self.settings.max_cost is None:
            return
        for stored, agent in zip(self._stored_agents, self.agents, strict=True):
            if stored.spec.startswith(("llm:", "codex:")) and not agent.priced:
                raise InputError(
                    f"--max-cost needs the price of {stored.name} (give it input_price and output_price), "
                    "and a server that reports its usage"
                )
        if not any(agent.priced for agent in self.agents):
            raise InputError(
                "--max-cost counts what llm:, claude-code: and codex: agents spend, and this run has none"
            )

    def begin(self, source: TaskSource, tasks: Sequence[Task]) -> None:
        """`tasks` are those of `source` that passed their gates."""
        source.check()
        self.settings = self.settings.limited(source.step_limit(tasks))
        self.tasks, settings, origin = tasks, self.settings, source.origin
        options = resume.options_of(settings) | {
            "seed": origin["seed"],
            "tasks": settings.tasks or (None if settings.shard else len(tasks)),
        }
        about = origin | {"repeats": settings.repeats, "options": options}
        self._recorder.begin(self._stored_agents, settings.episode, len(tasks), tasks, **about)

    def remaining(self) -> list[Match]:
        """Task by task, so that a run which stops early has compared its agents on the same ones."""
        return [
            Match(task, agent, repeat)
            for repeat in range(self.settings.repeats)
            for task in self.tasks
            for agent in self.agents
            if (agent.name, task.id, repeat) not in self._settled
        ]

    def play(self, matches: Sequence[Match], tick: Callable[[], None]) -> int:
        """Returns how many stayed invalid."""
        if self.cluster:
            ended = self.cluster.play(matches, self.budget, self._recorder, self.settings.episode)
        else:
            ended = play_all(matches, self.settings.episode, self.settings.workers, self.budget)
        invalid = 0
        with closing(ended):
            for match, attempts in ended:
                self._recorder.write(match.task, attempts, match.repeat)
                for record in attempts:
                    if trouble := _trouble_in(record):
                        self.troubles[trouble[0]].append(trouble[1])
                self.cut_short += not attempts or attempts[-1].ending == "stopped"
                if attempts:
                    invalid += attempts[-1].outcome == "invalid"
                    tick()
        return invalid
