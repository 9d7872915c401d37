"""One episode after another, each with a reward. Every interface for a trainer is a shell over this."""

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from arena.episode import Episode
from arena.errors import ArenaError, InputError, unknown
from arena.generation.draw import checked_seed, fresh_seed
from arena.protocol import Observation
from arena.protocol.render import narrate, narrate_all
from arena.runner.agent_specs import check_name
from arena.runner.recorder import Recorder
from arena.scoring.record import EpisodeRecord
from arena.scoring.reward import REWARDS
from arena.scoring.verdict_text import verdict
from arena.settings import DrawSettings, EpisodeSettings, largest_limit, redrawn
from arena.store.reader import StoredAgent
from arena.task import Task
from arena.training.forecast import Forecast, Request
from arena.training.look_ahead import Coming, LookAhead, task_of
from arena.training.sources import Fresh, Place, listed

Action = object  # whatever `Episode.step` takes

_MOST_AHEAD = 32
TEXT_LENGTH = 2**20
_TRUNCATING = ("step_limit", "arena_error")


class Transition(NamedTuple):
    """What a reset or a step gives.

    Attributes:
        text: What the policy should read: the brief after a reset, and then each step's result.
        reward: The change in the episode's return.
        terminated: Whether the episode has come to its end, as by the agent's finish.
        truncated: Whether it was cut off by the step limit, or by a failure of the arena.
        observation: The same facts as `text`, as data.
        record: At the end, the episode's record. It can give the answer away, so keep it from the policy.
    """

    text: str
    reward: float
    terminated: bool
    truncated: bool
    observation: Observation
    record: EpisodeRecord | None


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 0


def _check_names(options: Iterable[str], known: Sequence[str]) -> None:
    for key in sorted(set(options).difference(known)):
        raise unknown("option", key, known)


def _for_drawing(option: str) -> InputError:
    return InputError(f"{option} is for drawing tasks, and cannot be used with given ones")


def _chance(seed: str) -> np.random.Generator:
    """For a number, it is the one that Gymnasium makes, so every interface chooses alike."""
    return np.random.default_rng(int(seed) if seed.isdecimal() else list(seed.encode()))


class Environment:
    """Plays one episode after another, and pays a reward for each. Use it from one thread at a time.

    Args:
        tasks: The tasks to play: a list from `generate` or `load_tasks`, or the path of a task file.
            Without it, each `reset` draws a fresh one.
        out: A run folder in which to record the episodes. `close` adds the summary and the report.
        name: The agent's name in that folder.
        reward: "v1", which also pays for progress, or "v0", which is all or nothing.
        ahead: How many tasks are drawn ahead while an episode is played, from 0 to 32. Unless it is 0,
            the next network is started ahead too.
        **options: What to draw, as for `generate` from `suite` on, and the fields of `EpisodeSettings`.

    Attributes:
        earned: The latest episode's return so far.
        record: The latest episode's record, once it has ended.
    """

    def __init__(
        self,
        tasks: Sequence[Task] | Place | None = None,
        *,
        out: Place | None = None,
        name: str = "policy",
        reward: str = "v1",
        ahead: int = 3,
        **options: Any,
    ) -> None:
        _check_names(options, [*DrawSettings.model_fields, *EpisodeSettings.model_fields, "reward", "ahead"])
        if not isinstance(reward, str) or reward not in REWARDS:
            raise unknown("reward", f"{reward!s:.60}", REWARDS)
        if not _is_count(ahead) or ahead > _MOST_AHEAD:
            raise InputError(f"ahead must be a number of tasks from 0 to {_MOST_AHEAD}, not {ahead!r:.60}")
        drawing = {key: options.pop(key) for key in DrawSettings.model_fields if key in options}
        if tasks is not None and drawing:
            raise _for_drawing(min(drawing))
        self._given, self._name = EpisodeSettings(**options), name if out is None else check_name(name)
        self._recorder = None if out is None else Recorder(Path(out), absolute=True)
        self._reward, self._ahead = REWARDS[reward], int(ahead)
        self._look_ahead, self._forecast = LookAhead(self._name), Forecast()
        self._source: Fresh | list[Task]
        if tasks is None:
            self._draw_from(DrawSettings(**drawing))
        else:
            self._source = listed(tasks)
            self._settings = self._given.limited(largest_limit(task.max_steps for task in self._source))
        self._next = Request(fresh_seed(), 0)
        self._was_by_chance = False
        self._open: tuple[Task, Episode] | None = None
        self._is_concluded = False
        self.chance = np.random.default_rng()  # chooses among given tasks
        self.earned = 0.0
        self.record: EpisodeRecord | None = None

    @property
    def tasks(self) -> Sequence[Task] | None:
        """The tasks that were given, or None if they are drawn fresh."""
        return self._source if isinstance(self._source, list) else None

    @property
    def is_open(self) -> bool:
        """Whether an episode has begun and not ended."""
        return self._open is not None

    def _draw_from(self, settings: DrawSettings) -> None:
        self._source = Fresh(settings)
        self._settings = self._given.limited(self._source.max_steps)
        for remark in self._source.remarks:
            warnings.warn(remark, stacklevel=3)

    def set_curriculum(self, **options: Any) -> None:
        """Changes what is drawn, from the next reset on.

        Args:
            **options: New values for options of the draw, such as `faults=3`. The seed and the other options
                stay, except that `weights` go when their suites are replaced.
        """
        _check_names(options, [*DrawSettings.model_fields])
        if isinstance(self._source, list):
            raise _for_drawing("a curriculum")
        self._draw_from(DrawSettings(**redrawn(dict(self._source.settings), options)))
        self._prepare()

    def expect(self, tasks: Iterable[int], *, seed: int | str | None = None) -> None:
        """Says which tasks the next resets will ask for, so that they can be prepared ahead.

        It changes no episode. It is for an order that cannot be guessed, and for the very first reset.

        Args:
            tasks: Their numbers, from 0, in the order in which they will be asked for.
            seed: The seed that they belong to. Without it, the present one.
        """
        if not isinstance(tasks, Iterable):
            raise InputError(f"expect takes a list of task numbers, not {tasks!r:.60}")
        self._forecast.announce([self._request(seed, task) for task in tasks])
        self._was_by_chance = False
        self._prepare()

    def _request(self, seed: int | str | None, task: int | None) -> Request:
        if task is not None and not _is_count(task):
            raise InputError(f"the task must be an index from 0, not {task!r:.60}")
        if seed is not None and not isinstance(seed, Integral | str):
            raise InputError(f"a seed must be a whole number or text, not {seed!r:.60}")
        usual = self._next if seed is None else Request(checked_seed(str(seed)), 0)
        if not self.tasks:
            return usual if task is None else usual._replace(task=int(task))
        if task is not None and task >= len(self.tasks):
            raise InputError(f"there is no task {task}: the last is {len(self.tasks) - 1}")
        return Request("", int(task or 0))

    def _coming(self, request: Request) -> Coming:
        source = self._source
        return source[request.task % len(source)] if isinstance(source, list) else source.task(request)

    def _prepare(self) -> None:
        if not self._ahead or self._is_concluded:
            return
        if self.tasks and self._was_by_chance:
            requests = [Request("", int(deepcopy(self.chance).integers(len(self.tasks))))]
        else:
            requests = self._forecast.coming(self._ahead)
        self._look_ahead.prepare(list(map(self._coming, requests)), self._settings)

    def reset(self, *, seed: int | str | None = None, task: int | None = None) -> Transition:
        """Starts an episode, whose text is the brief. An open one is cut short.

        Args:
            seed: Starts the tasks of `generate(seed)` from the first, or seeds the choice among given tasks.
            task: The number of the task, from 0. Without it, the seed's next task is taken, or one of the
                given tasks by chance.
        """
        if self._is_concluded:
            raise InputError("close() has concluded the run folder; make a new environment")
        request, self._was_by_chance = self._request(seed, task), task is None
        if self.tasks and seed is not None:
            self.chance = _chance(str(seed))
        if self.tasks and task is None:
            request = Request("", int(self.chance.integers(len(self.tasks))))
        if seed is not None:  # even if this draw fails
            self._next = request._replace(task=0)
        chosen = task_of(coming := self._coming(request))
        self._next = request._replace(task=request.task + 1)
        self._forecast.note(request)
        self._abandon("reset() came before the end")
        if self._recorder and not self._recorder.has_begun:
            self._recorder.begin([StoredAgent(name=self._name, spec="gym")], self._settings, 0)
        episode = self._look_ahead.episode(coming, self._settings)
        text = narrate_all(episode.observation)
        if len(text) > TEXT_LENGTH:
            episode.finish()
            raise InputError(f"the brief of task {chosen.id} is longer than {TEXT_LENGTH} characters")
        self._open, self.earned, self.record = (chosen, episode), 0.0, None
        self._prepare()
        return Transition(text, 0.0, False, False, episode.observation, None)

    def step(self, action: Action) -> Transition:
        """Plays one reply of the policy's. The reward is the change in `earned`.

        Args:
            action: A model's reply as text, a message or a tool call, or a `Command`, a `Finish` or a dict
                with the keys of either. One that holds no action costs a step.
        """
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
        """Gives the latest episode's return. An open one is first judged as it stands, with no claim."""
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
        """Ends every network and all work that was begun ahead, and writes the run folder's report."""
        self._look_ahead.close()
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
