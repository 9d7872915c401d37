"""The Gymnasium interface: text in, text out, and a reward from the verdicts."""

import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded

from arena.episode import Episode
from arena.errors import ArenaError, InputError, unknown
from arena.generation.task_file import load_tasks
from arena.protocol import REPLY_BYTES, Command, Finish
from arena.protocol.render import narrate, narrate_all
from arena.runner.agent_specs import check_name
from arena.runner.attempts import retried, start
from arena.runner.recorder import Recorder
from arena.runner.task_source import DrawnTasks
from arena.scoring.record import EpisodeRecord
from arena.scoring.reward import earned
from arena.scoring.verdict_text import verdict
from arena.serve.gym.spaces import AnyText
from arena.settings import DrawSettings, EpisodeSettings, largest_limit
from arena.store.reader import StoredAgent
from arena.task import Task

Action = str | Command | Finish | Mapping[str, object]
Place = str | os.PathLike[str]

_OBSERVATION_LENGTH = 2**20
_TRUNCATING = ("step_limit", "arena_error")


def _listed(tasks: Sequence[Task] | Place) -> list[Task]:
    found = load_tasks(tasks) if isinstance(tasks, str | os.PathLike) else tasks
    if not isinstance(found, Sequence) or not all(isinstance(t, Task) and t.is_gated for t in found):
        raise InputError("tasks must be a task file, or a list from generate() or load_tasks()")
    if not found:
        raise InputError("tasks holds no task that can be used")
    return list(found)


class ArenaEnv(gymnasium.Env[str, Action]):
    """Each `reset` starts a task: a freshly drawn one, or one of `tasks`.

    `options` are those of `generate` (from `suite` to `kinds`) and of `EpisodeSettings`.
    With `out`, the episodes go to that run folder under `name`, and `close` concludes it.
    """

    def __init__(
        self,
        tasks: Sequence[Task] | Place | None = None,
        *,
        out: Place | None = None,
        name: str = "gym",
        render_mode: None = None,
        **options: Any,
    ) -> None:
        known = [*DrawSettings.model_fields, *EpisodeSettings.model_fields]
        for key in sorted(options.keys() - known):
            raise unknown("option", key, known)
        if render_mode is not None:
            raise InputError("there is no render mode: an observation is text already")
        drawing = {key: options.pop(key) for key in DrawSettings.model_fields if key in options}
        if tasks is not None and drawing:
            raise InputError(f"{min(drawing)} is for drawing tasks, and cannot be used with given ones")
        self._settings, self._name = EpisodeSettings(**options), name if out is None else check_name(name)
        self._recorder = None if out is None else Recorder(Path(out), absolute=True)
        self._source = DrawnTasks(None, 1, DrawSettings(**drawing)) if tasks is None else _listed(tasks)
        own = (
            self._source.max_steps
            if isinstance(self._source, DrawnTasks)
            else largest_limit(task.max_steps for task in self._source)
        )
        self._settings = self._settings.limited(own)
        for remark in self._source.remarks if isinstance(self._source, DrawnTasks) else ():
            warnings.warn(remark, stacklevel=2)
        self._drawn = 0
        self._open: tuple[Task, Episode] | None = None
        self._paid = 0.0
        self._is_concluded = False
        self.observation_space = AnyText(_OBSERVATION_LENGTH)
        self.action_space = AnyText(REPLY_BYTES)

    def _choose(self, seed: int | None, options: Mapping[str, Any]) -> Task:
        for key in sorted(options.keys() - {"task"}):
            raise unknown("reset option", key, ["task"])
        index = options.get("task")
        if index is not None and (not isinstance(index, Integral) or int(index) < 0):
            raise InputError(f"the task must be an index from 0, not {index!r:.60}")
        if isinstance(self._source, list):
            if index is not None and int(index) >= len(self._source):
                raise InputError(f"there is no task {index}: the last is {len(self._source) - 1}")
            return self._source[int(self.np_random.integers(len(self._source)) if index is None else index)]
        if seed is not None:
            self._source, self._drawn = DrawnTasks(str(seed), 1, self._source.draw.settings), 0
        index = self._drawn if index is None else int(index)
        task = self._source.gate(index).task
        assert task  # a draw replaces what the gates reject
        self._drawn = index + 1
        return task

    def _start(self, task: Task) -> Episode:
        *failed, last = retried(lambda: start(task, self._name, self._settings))
        for attempt in failed:
            assert isinstance(attempt, EpisodeRecord)
            warnings.warn(f"the arena failed, and tries again: {attempt.error}", stacklevel=3)
        if isinstance(last, EpisodeRecord):
            raise ArenaError(str(last.error))
        return last

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """A seed starts the tasks of `generate(seed)` from the first. `options={"task": N}` picks one."""
        if self._is_concluded:
            raise InputError("close() has concluded the run folder; make a new environment")
        super().reset(seed=seed)
        task = self._choose(seed, options or {})
        self._abandon("reset() came before the end")
        if self._recorder and not self._recorder.has_begun:
            self._recorder.begin([StoredAgent(name=self._name, spec="gym")], self._settings, 0)
        episode = self._start(task)
        text = narrate_all(episode.observation)
        if text not in self.observation_space:
            episode.finish()
            raise InputError(f"the brief of task {task.id} is longer than {_OBSERVATION_LENGTH} characters")
        self._open, self._paid = (task, episode), 0.0
        return text, {"observation": episode.observation}

    def step(self, action: Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not self._open:
            raise ResetNeeded("no episode is open; call reset()")
        task, episode = self._open
        before = episode.observation.step
        try:
            episode.step(action)
        except ArenaError as error:  # one lab's failure must not end a training run
            warnings.warn(f"the arena failed, and the episode is cut short: {error}", stacklevel=2)
        finally:
            if episode.record:
                self._file(task, episode.record)
        seen, record = episode.observation, episode.record
        paid, self._paid = self._paid, earned(record or episode.snapshot())
        reward = self._paid - paid
        if not record:
            text = narrate_all(seen) if seen.notice else narrate(seen)
            return text, reward, False, False, {"observation": seen}
        text = f"{narrate(seen)}\n\n{verdict(record)}" if seen.step > before else verdict(record)
        truncated = record.ending in _TRUNCATING
        return text, reward, not truncated, truncated, {"observation": seen, "record": record}

    def _file(self, task: Task, record: EpisodeRecord) -> None:
        self._open = None
        if self._recorder:
            self._recorder.write(task, [record])

    def _abandon(self, why: str) -> None:
        if self._open:
            task, episode = self._open
            self._file(task, episode.abort("stopped", why))

    def close(self) -> None:
        """Ends the network, and concludes the run folder."""
        if self._open:
            episode = self._open[1]
            if (episode.observation.step, episode.observation.stage) == (0, 1):
                episode.finish()  # loops reset once more than they play
                self._open = None
        self._abandon("close() came before the end")
        if self._recorder and self._recorder.has_begun and not self._is_concluded:
            self._is_concluded = True
            with self._recorder:
                if self._recorder.scored:
                    self._recorder.conclude()
