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
    """Its arguments are those of `arena.training.Environment`, but the reward is "v0" unless one is given."""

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
        """A seed starts the tasks of `generate(seed)` from the first. `options={"task": N}` picks one."""
        super().reset(seed=seed)
        options = options or {}
        for key in sorted(options.keys() - {"task"}):
            raise unknown("reset option", key, ["task"])
        if self._core.tasks:  # `np_random` chooses among them, and has had the seed
            self._core.chance, seed = self.np_random, None
        first = self._core.reset(seed=seed, task=options.get("task"))
        return first.text, {"observation": first.observation}

    def step(self, action: Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not self._core.is_open:
            raise ResetNeeded("no episode is open; call reset()")
        text, reward, terminated, truncated, observation, record = self._core.step(action)
        info: dict[str, Any] = {"observation": observation}
        return text, reward, terminated, truncated, info | {"record": record} if record else info

    def set_curriculum(self, **options: Any) -> None:
        """As `Environment.set_curriculum`. A vector environment reaches it through `call`."""
        self._core.set_curriculum(**options)

    def expect(self, tasks: Iterable[int], *, seed: int | None = None) -> None:
        """As `Environment.expect`."""
        self._core.expect(tasks, seed=seed)

    def close(self) -> None:
        """Ends every network, and concludes the run folder."""
        self._core.close()
