"""The Gymnasium interface: `Environment`, with spaces and Gymnasium's way to seed."""

from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded

from arena.errors import InputError, unknown
from arena.protocol import REPLY_BYTES
from arena.serve.gym.spaces import AnyText
from arena.task import Task
from arena.training.environment import TEXT_LENGTH, Action, Environment
from arena.training.sources import Place


class ArenaEnv(gymnasium.Env[str, Action]):
    """The arena as a Gymnasium environment, whose observations and actions are text.

    Args:
        tasks: The tasks to play: a list from `generate` or `load_tasks`, or the path of a task file.
            Without it, each `reset` draws a fresh one.
        out: A run folder in which to record the episodes. `close` adds the summary and the report.
        name: The agent's name in that folder.
        render_mode: It must be None, since an observation is text already.
        reward: "v0", which is all or nothing, or "v1", which also pays for progress.
        **options: The other arguments of `arena.training.Environment`: `ahead`, what to draw, and the
            fields of `EpisodeSettings`.
    """

    def __init__(
        self,
        tasks: Sequence[Task] | Place | None = None,
        *,
        out: Place | None = None,
        name: str = "gym",
        render_mode: None = None,
        reward: str = "v0",
        **options: Any,
    ) -> None:
        if render_mode is not None:
            raise InputError("there is no render mode: an observation is text already")
        self._core = Environment(tasks, out=out, name=name, reward=reward, **options)
        self.observation_space = AnyText(TEXT_LENGTH)
        self.action_space = AnyText(REPLY_BYTES)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Starts an episode, and returns its brief and an `info` with the same facts under "observation".

        Args:
            seed: Starts the tasks of `generate(seed)` from the first, or seeds the choice among given tasks.
            options: `{"task": N}` picks a task by its number, from 0.
        """
        super().reset(seed=seed)
        options = options or {}
        for key in sorted(options.keys() - {"task"}):
            raise unknown("reset option", key, ["task"])
        if self._core.tasks:  # `np_random` chooses among them, and has had the seed
            self._core.chance, seed = self.np_random, None
        first = self._core.reset(seed=seed, task=options.get("task"))
        return first.text, {"observation": first.observation}

    def step(self, action: Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Plays one reply, and returns the text to show, the reward, `terminated`, `truncated` and `info`.

        `info` has the text's facts under "observation" and, at the end, the episode's record under "record".

        Args:
            action: A model's reply as text, a message or a tool call, or a `Command`, a `Finish` or a dict
                with the keys of either. One that holds no action costs a step.
        """
        if not self._core.is_open:
            raise ResetNeeded("no episode is open; call reset()")
        text, reward, terminated, truncated, observation, record = self._core.step(action)
        info: dict[str, Any] = {"observation": observation}
        return text, reward, terminated, truncated, info | {"record": record} if record else info

    def set_curriculum(self, **options: Any) -> None:
        """Changes what is drawn, from the next reset on. A vector environment reaches it through `call`.

        Args:
            **options: New values for options of the draw, as for `Environment.set_curriculum`.
        """
        self._core.set_curriculum(**options)

    def expect(self, tasks: Iterable[int], *, seed: int | None = None) -> None:
        """Says which tasks the next resets will ask for, so that they can be prepared ahead.

        Args:
            tasks: Their numbers, from 0, in the order in which they will be asked for.
            seed: The seed that they belong to. Without it, the present one.
        """
        self._core.expect(tasks, seed=seed)

    def close(self) -> None:
        """Ends every network, and writes the run folder's report."""
        self._core.close()
