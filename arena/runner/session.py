"""One agent's way through a run's tasks, in order and at its own pace. Each task is played once.

The agent may be able to read this machine's disk and this process's messages. So a task, and whatever
hints at it, is written only after its last attempt, and the seed only when no episode is left to come.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from arena.episode import Episode
from arena.errors import ArenaError
from arena.protocol import Claim, Observation
from arena.runner.agent_specs import check_name
from arena.runner.attempts import deserves_another, start
from arena.runner.recorder import Recorder
from arena.runner.settings import RunSettings
from arena.runner.task_source import StoredTasks, source_of
from arena.scoring.record import EpisodeRecord
from arena.store.reader import StoredAgent
from arena.task import Task
from arena.validation import as_text


class Session:
    """Making one checks the options. One thread plays; `close` may come from another at any time."""

    def __init__(
        self,
        settings: RunSettings,
        default_tasks: int,
        agent: str,
        interface: str,
        remark: Callable[[str], None],
    ) -> None:
        """`default_tasks` are drawn if `settings` give no number. run.json names `agent` and `interface`."""
        settings.check()
        self._tell = remark
        self._stored = StoredAgent(name=check_name(agent), spec=interface)
        self._recorder = Recorder(settings.out, absolute=True)
        self._source = source_of(settings, default_tasks)
        self.settings = settings.limited(self._source.max_steps).episode
        for line in self._source.remarks:
            self._remark(line)
        self.task: Task | None = None  # from its first attempt to its last
        self.episode: Episode | None = None  # while it is open
        self.results: list[EpisodeRecord] = []  # each task's last attempt
        self.failure: ArenaError | None = None  # what cut the run short
        self._attempts: list[EpisodeRecord] = []
        self._running: tuple[int, Mapping[str, object]] | None = None
        self._closed = False
        self._writing = threading.RLock()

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
        index = len(self.results) + len(self._source.left_out)
        gated = self._source.take(index)
        if not gated.task and isinstance(self._source, StoredTasks):
            self._remark(self._source.remarks_on(index, gated)[0])
        self._source.check()
        return gated.task

    def _start(self, task: Task) -> None:
        with self._writing:
            if self._closed:
                return
            if not self._recorder.has_begun:
                self._recorder.begin([self._stored], self.settings, self.planned)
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
        self._running = None
        return episode.observation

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
        try:
            self._recorder.write(task, attempts)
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
                    self._recorder.amend({**origin, "tasks": self.planned})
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
