"""One agent's way through a run's tasks, in order and at its own pace. Each task is played once.

The agent may be able to read this machine's disk and this process's messages. So a task, and whatever
hints at it, is written only once it has ended or failed, and the seed only when the session closes.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from arena.episode import Episode, make_record
from arena.errors import ArenaError
from arena.protocol import Claim, Observation
from arena.runner import session_resume
from arena.runner.agent_specs import check_name
from arena.runner.attempts import deserves_another, start
from arena.runner.recorder import Recorder
from arena.runner.resume import changed
from arena.runner.session_resume import OpenTask
from arena.runner.settings import RunSettings
from arena.runner.task_source import StoredTasks, source_of
from arena.scoring.record import EpisodeRecord
from arena.store.reader import StoredAgent, StoredRun
from arena.task import Task
from arena.validation import as_text

_KILLED = "the server was killed"


class Session:
    """Making one checks the options. One thread plays; `close` may come from another at any time."""

    def __init__(
        self,
        settings: RunSettings,
        default_tasks: int,
        agent: str | None,
        interface: str,
        remark: Callable[[str], None],
        resume: bool = False,
    ) -> None:
        """`default_tasks` are drawn if `settings` give no number. run.json names `agent` and `interface`.

        With `resume`, a run that has begun in `settings.out` goes on.
        """
        settings.check()
        self._tell = remark
        self._stored = StoredAgent(name=check_name(interface if agent is None else agent), spec=interface)
        self._recorder = Recorder(settings.out, resume, absolute=True)
        self._next = 0  # the index of the next task in the source
        self._unsettled: list[Task] = []  # by an earlier session
        self._killed = 0  # attempts at the open task that ended with their session, and have no record yet
        self.task: Task | None = None  # from its first attempt to its last
        self.episode: Episode | None = None  # while it is open
        self.results: list[EpisodeRecord] = []  # each task's last attempt
        self.failure: ArenaError | None = None  # what cut the run short
        self._attempts: list[EpisodeRecord] = []
        self._running: tuple[int, Mapping[str, object]] | None = None
        self._closed = False
        self._writing = threading.RLock()
        if self._recorder.has_begun:
            with ExitStack() as refused:
                refused.callback(self._recorder.close)
                self._resume(settings, default_tasks, agent)
                refused.pop_all()
        else:
            self._asked, self._source = settings, source_of(settings, default_tasks)
            self.settings = settings.limited(self._source.max_steps).episode
        for line in self._source.remarks:
            self._remark(line)

    def _resume(self, settings: RunSettings, default_tasks: int, agent: str | None) -> None:
        run = StoredRun(self._recorder.path)
        given = {name: getattr(settings, name) for name in settings.model_fields_set}
        self._asked = session_resume.continued(run, given, self._stored.spec)
        self._stored, self.settings = run.header.agents[0], run.header.settings
        if agent not in (None, self._stored.name):
            raise changed(run, "--name", self._stored.name, agent)
        seed = self._asked.seed or run.header.seed
        self._source = source_of(self._asked.model_copy(update={"seed": seed}), default_tasks)
        known = {record.task_id for _, record in run.records() if record.outcome == "failure"}
        self._recorder.resume(run.tasks(), run.torn_at)
        if (killed := session_resume.left_open(run)) and killed.task and killed.record:
            if killed.task.id not in known:
                self._recorder.write(
                    killed.task, [*self._lost(killed.task, killed.attempts - 1), killed.record], 0
                )
            (run.path / session_resume.OPEN).unlink()
        elif killed:
            self._killed = killed.attempts
        self.results, self._unsettled, self._next = session_resume.progress(StoredRun(run.path), self._source)
        self._remark(f"resuming, with {self.planned - len(self.results)} of {self.planned} tasks to play")
        if (run.header.seed or not self._asked.is_drawn or self._unsettled) and not self.is_over:
            self._remark(f"warning: an agent with a shell on this machine can find answers in {run.path}")
        if not seed and self._asked.is_drawn:  # it was lost in a kill, and the rest get another
            self._recorder.amend({"seed_from": self._next})

    @property
    def planned(self) -> int:
        return self._source.planned

    @property
    def position(self) -> str:
        return f"{len(self.results) + 1} of {self.planned}"

    @property
    def is_over(self) -> bool:
        return self._closed or self.failure is not None or len(self.results) == self.planned

    @property
    def tally(self) -> str:
        outcomes = [record.outcome for record in self.results]
        others = {name: outcomes.count(name) for name in ("unverified", "invalid")}
        others["never reached"] = self.planned - len(outcomes)
        solved = f"{outcomes.count('success')} of {self.planned} solved without harm"
        return ", ".join([solved, *(f"{count} {name}" for name, count in others.items() if count)])

    def _remark(self, text: str) -> None:
        with suppress(OSError):  # the reader has gone, which must not cost a record
            self._tell(text)

    def take_next(self) -> Episode | None:
        """The open episode, or else a new one: on the same task if its last was invalid. None at the end."""
        while not self.episode and not self.is_over:
            try:
                self.task = self.task or self._take()
                if self.task:
                    self._start(self.task)
            except ArenaError as error:
                self.failure = error
        return self.episode

    def _take(self) -> Task | None:
        if self._unsettled:
            return self._unsettled.pop(0)
        index = self._next
        gated = self._source.take(index)
        self._next += 1
        if not gated.task and isinstance(self._source, StoredTasks):
            self._remark(self._source.remarks_on(index, gated)[0])
        self._source.check()
        return gated.task

    def _start(self, task: Task) -> None:
        with self._writing:
            if self._closed:
                return
            if not self._recorder.has_begun:
                about = session_resume.kept(self._asked, is_open=True)
                self._recorder.begin([self._stored], self.settings, self.planned, (), **about)
            OpenTask(attempts=self._killed + 1).write(self._recorder.path)
        episode = start(task, self._stored.name, self.settings)
        if isinstance(episode, EpisodeRecord):
            self._file(episode)
            return
        with self._writing:
            if self._closed:
                episode.finish()
            else:
                self.episode = episode

    def step(self, action: Mapping[str, object]) -> Observation:
        """If the arena fails, the episode's record says so."""
        episode = self.episode
        assert episode
        self._running = episode.observation.step, action
        try:
            episode.step(action)
        except Exception:
            if not episode.record:
                raise
        if episode.record:
            self._file(episode.record)
        else:
            self._keep_failure(episode.snapshot(_KILLED))
        self._running = None
        return episode.observation

    def _lost(self, task: Task, count: int) -> list[EpisodeRecord]:
        return [make_record(task, self._stored.name, self.settings, [], "stopped", _KILLED)] * count

    def _keep_failure(self, so_far: EpisodeRecord) -> None:
        with self._writing, suppress(ArenaError):  # a full disk is told of when the episode is written
            if so_far.outcome == "failure" and not self._closed:
                OpenTask(attempts=self._killed + 1, task=self.task, record=so_far).write(self._recorder.path)

    def finish(self, claim: Claim | None) -> None:
        assert self.episode
        self._file(self.episode.finish(claim))

    def _file(self, record: EpisodeRecord) -> None:
        with self._writing:
            if self._closed:
                return
            self.episode = None
            self._attempts.append(record)
            if deserves_another(self._attempts):
                # Without the reason, which can name the machine that has the fault.
                self._remark(f"the arena failed in task {self.position}, which starts again")
            else:
                self._write()

    def _write(self) -> None:
        assert self.task
        task, attempts, self.task, self._attempts = self.task, self._attempts, None, []
        lost, self._killed = self._lost(task, self._killed), 0
        try:
            self._recorder.write(task, [*lost, *attempts], 0)
            (self._recorder.path / session_resume.OPEN).unlink(missing_ok=True)
        except ArenaError as error:
            self.failure = error
        else:
            self.results.append(attempts[-1])

    def _cut_short(self, episode: Episode, why: str) -> EpisodeRecord:
        # An interrupted step is not the arena's failure: as that, it would drop out of the score.
        if episode.record and episode.record.ending != "arena_error":
            return episode.record
        if (running := self._running) is None:
            return episode.record or episode.abort("stopped", why)
        if running[0] == episode.observation.step:
            why += f" during a step, which was not measured: {as_text(running[1])}"
        return episode.snapshot(why)

    def close(self, why: str = "the run was stopped") -> None:
        """Records an open episode as stopped, reveals the seed, and concludes the folder."""
        with self._writing:
            if self._closed:
                return
            self._closed = True
            if episode := self.episode:
                self.episode = None
                self._attempts.append(self._cut_short(episode, why))
            if self._attempts:
                self._write()
            if not self._recorder.has_begun:
                return
            origin = self._source.origin
            try:
                with self._recorder:
                    self._recorder.amend(
                        {**origin, "tasks": self.planned, **session_resume.kept(self._asked, is_open=False)}
                    )
                    if self.results:
                        self._recorder.conclude()
            except ArenaError as error:
                self.failure = self.failure or error
            if origin["seed"] is not None:
                self._remark(f"seed {origin['seed']}")
            self._remark(f"wrote {self._recorder.path}: {self.tally}")

    def check(self) -> None:
        """After `close`: raises if the machine or the arena failed."""
        if self.failure:
            raise self.failure
        if invalid := [record for record in self.results if record.outcome == "invalid"]:
            raise ArenaError(
                f"{len(invalid)} of the episodes stayed invalid ({invalid[0].error}); run `arena doctor`"
            )
