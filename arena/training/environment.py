"""One episode after another, each with a reward. Every interface for a trainer is a shell over this."""

import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Self

from arena.episode import Episode
from arena.errors import ArenaError, InputError, unknown
from arena.generation.task_file import load_tasks
from arena.protocol import Command, Finish, Observation, Reply
from arena.protocol.render import narrate, narrate_all
from arena.runner.agent_specs import check_name
from arena.runner.attempts import retried, start
from arena.runner.recorder import Recorder
from arena.runner.task_source import DrawnTasks
from arena.scoring.record import EpisodeRecord
from arena.scoring.reward import REWARDS
from arena.scoring.verdict_text import verdict
from arena.settings import DrawSettings, EpisodeSettings, largest_limit
from arena.store.reader import StoredAgent
from arena.task import Task

Action = str | Command | Finish | Mapping[str, object] | Reply
Place = str | os.PathLike[str]

TEXT_LENGTH = 2**20
_TRUNCATING = ("step_limit", "arena_error")


class Transition(NamedTuple):
    """What a reset or a step gives."""

    text: str  # for the policy
    reward: float
    terminated: bool
    truncated: bool
    observation: Observation  # the same facts as `text`
    record: EpisodeRecord | None  # at the end. It can give the answer away


def _listed(tasks: Sequence[Task] | Place) -> list[Task]:
    found = load_tasks(tasks) if isinstance(tasks, str | os.PathLike) else tasks
    if not isinstance(found, Sequence) or not all(isinstance(t, Task) and t.is_gated for t in found):
        raise InputError("tasks must be a task file, or a list from generate() or load_tasks()")
    if not found:
        raise InputError("tasks holds no task that can be used")
    return list(found)


class Environment:
    """Each `reset` starts a task: a freshly drawn one, or one of `tasks`.

    `options` are those of `generate` (from `suite` on) and of `EpisodeSettings`. `reward` is "v1" or "v0".
    With `out`, the episodes go to that run folder under `name`, and `close` concludes it.
    """

    def __init__(
        self,
        tasks: Sequence[Task] | Place | None = None,
        *,
        out: Place | None = None,
        name: str = "policy",
        reward: str = "v1",
        **options: Any,
    ) -> None:
        known = [*DrawSettings.model_fields, *EpisodeSettings.model_fields]
        for key in sorted(options.keys() - known):
            raise unknown("option", key, known)
        if not isinstance(reward, str) or reward not in REWARDS:
            raise unknown("reward", f"{reward!s:.60}", REWARDS)
        drawing = {key: options.pop(key) for key in DrawSettings.model_fields if key in options}
        if tasks is not None and drawing:
            raise InputError(f"{min(drawing)} is for drawing tasks, and cannot be used with given ones")
        self._settings, self._name = EpisodeSettings(**options), name if out is None else check_name(name)
        self._recorder = None if out is None else Recorder(Path(out), absolute=True)
        self.tasks = None if tasks is None else _listed(tasks)
        self._source = self.tasks or DrawnTasks(None, 1, DrawSettings(**drawing))
        own = (
            self._source.max_steps
            if isinstance(self._source, DrawnTasks)
            else largest_limit(task.max_steps for task in self._source)
        )
        self._settings = self._settings.limited(own)
        for remark in self._source.remarks if isinstance(self._source, DrawnTasks) else ():
            warnings.warn(remark, stacklevel=2)
        self._reward, self._random, self._drawn = REWARDS[reward], Random(), 0
        self._open: tuple[Task, Episode] | None = None
        self._is_concluded = False
        self.earned = 0.0  # the latest episode's return so far
        self.record: EpisodeRecord | None = None  # of the latest episode, once it has ended

    @property
    def is_open(self) -> bool:
        """Whether an episode has begun and not ended."""
        return self._open is not None

    def _choose(self, seed: int | str | None, index: int | None) -> Task:
        if index is not None and (not isinstance(index, Integral) or int(index) < 0):
            raise InputError(f"the task must be an index from 0, not {index!r:.60}")
        if isinstance(self._source, list):
            if index is not None and int(index) >= len(self._source):
                raise InputError(f"there is no task {index}: the last is {len(self._source) - 1}")
            if seed is not None:
                self._random.seed(str(seed))
            return self._random.choice(self._source) if index is None else self._source[index]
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

    def reset(self, *, seed: int | str | None = None, task: int | None = None) -> Transition:
        """Starts an episode, whose text is the brief. An open one is cut short.

        `seed` starts the tasks of `generate(seed)` from the first, or seeds the choice among given tasks.
        `task` picks one by its number, from 0. Without it, the next is taken.
        """
        if self._is_concluded:
            raise InputError("close() has concluded the run folder; make a new environment")
        chosen = self._choose(seed, task)
        self._abandon("reset() came before the end")
        if self._recorder and not self._recorder.has_begun:
            self._recorder.begin([StoredAgent(name=self._name, spec="gym")], self._settings, 0)
        episode = self._start(chosen)
        text = narrate_all(episode.observation)
        if len(text) > TEXT_LENGTH:
            episode.finish()
            raise InputError(f"the brief of task {chosen.id} is longer than {TEXT_LENGTH} characters")
        self._open, self.earned, self.record = (chosen, episode), 0.0, None
        return Transition(text, 0.0, False, False, episode.observation, None)

    def step(self, action: Action) -> Transition:
        """`action` is whatever `Episode.step` takes. The reward is the change in `earned`."""
        if not self._open:
            raise InputError("no episode is open; call reset()")
        task, episode = self._open
        before, paid = episode.observation.step, self.earned
        try:
            episode.step(action)
        except ArenaError as error:  # one lab's failure must not end a training run
            warnings.warn(f"the arena failed, and the episode is cut short: {error}", stacklevel=2)
        finally:
            if episode.record:
                self._file(task, episode.record)
        seen, record = episode.observation, episode.record
        if not record:
            self.earned = self._reward(episode.snapshot())
            text = narrate_all(seen) if seen.notice else narrate(seen)
            return Transition(text, self.earned - paid, False, False, seen, None)
        text = f"{narrate(seen)}\n\n{verdict(record)}" if seen.step > before else verdict(record)
        truncated = record.ending in _TRUNCATING
        return Transition(text, self.earned - paid, not truncated, truncated, seen, record)

    def finish(self) -> float:
        """The latest episode's return. An open one is first judged as the network stands, with no claim."""
        if self._open:
            task, episode = self._open
            self._file(task, episode.finish())
        elif not self.record:
            raise InputError("no episode has begun; call reset()")
        return self.earned

    def _file(self, task: Task, record: EpisodeRecord) -> None:
        self._open, self.record, self.earned = None, record, self._reward(record)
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
