"""Environments for TRL's `GRPOTrainer(environment_factory=...)`. Nothing here imports TRL."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from inspect import Parameter, Signature
from typing import Any, Self

from arena.agents.chat import Chat
from arena.errors import InputError
from arena.generation.draw import checked_seed
from arena.protocol.chat import STALE, TOOLS
from arena.scoring.record import EpisodeRecord
from arena.settings import redrawn
from arena.task import Task
from arena.training.environment import Environment
from arena.training.sources import Place

_ONLY_CALLS = "Here only tool calls are read: a reply without one ends your work as the network stands."
_OVER = "The episode is over. Call no more tools."

Tool = Callable[..., Coroutine[Any, Any, str]]


def _documented(key: str, about: Mapping[str, Any]) -> str:
    choices = f" (choices: {json.dumps(about['enum'])})" if "enum" in about else ""
    return f"    {key}: {about['description']}{choices}"


def _as_in_tools(method: Tool) -> Tool:
    """TRL reads a schema from a signature and a docstring, so the method gets those of its entry in TOOLS.

    It still takes any arguments, so that wrong ones cost a step as they do elsewhere.
    """
    [schema] = (each["function"] for each in TOOLS if each["function"]["name"] == method.__name__)
    keys, required = schema["parameters"]["properties"], schema["parameters"]["required"]
    lines = (_documented(key, about) for key, about in keys.items())
    method.__doc__ = "\n".join([schema["description"], "", "Args:", *lines])
    method.__annotations__ = dict.fromkeys(keys, str)
    named = (
        Parameter(
            key, Parameter.KEYWORD_ONLY, annotation=str, default=Parameter.empty if key in required else None
        )
        for key in keys
    )
    vars(method)["__signature__"] = Signature([Parameter("self", Parameter.POSITIONAL_ONLY), *named])
    return method


class ArenaEnvironment:
    """Plays one rollout at a time. `EnvironmentFactory` makes these, and TRL calls them.

    TRL makes a tool of every public method but `reset` and `get_reward`.
    """

    def __init__(self, environment: Environment, thread: Executor) -> None:
        self._environment, self._thread = environment, thread
        self._stage = self._stage_told = 1  # the episode's, and the latest whose brief has been handed over

    @property
    def record(self) -> EpisodeRecord | None:
        """The rollout's record, once it has ended. `get_reward` ends it."""
        return self._environment.record

    def reset(self, /, **row: Any) -> str:
        """Starts a task, and returns the prompt.

        Args:
            **row: A row of the dataset. Its `task` and `seed` name the task, as in `EnvironmentFactory.rows`.
        """
        if row.get("task") is None or (row.get("seed") is None and not self._environment.tasks):
            raise InputError(
                "a row needs a seed and a task, so that its group shares them; "
                "give train_dataset=Dataset.from_list(factory.rows(COUNT, seed=SEED))"
            )
        first = self._environment.reset(seed=row.get("seed"), task=row["task"])
        self._stage = self._stage_told = first.observation.stage
        return f"{Chat().opening(first.observation)}\n\n{_ONLY_CALLS}"

    def get_reward(self) -> float | None:
        """The rollout's return, or None if the arena spoilt it: TRL then gives it no advantage."""
        earned = self._environment.finish()
        return None if self.record and self.record.outcome == "invalid" else earned

    async def _call(self, name: str, arguments: Mapping[str, object]) -> str:
        """TRL starts all of a batch's calls together. A rollout's one thread keeps its own in order."""
        meant_for = self._stage_told
        await asyncio.sleep(0)  # so that every call of the reply has read that before one of them ends

        def step() -> str:
            if self.record:
                return _OVER
            if self._stage != meant_for:
                return STALE
            moved = self._environment.step({"name": name, "arguments": arguments})
            self._stage = moved.observation.stage
            return moved.text

        text = await asyncio.wrap_future(self._thread.submit(step))
        self._stage_told = self._stage
        return text

    @_as_in_tools
    async def run(self, /, **arguments: object) -> str:
        return await self._call("run", arguments)

    @_as_in_tools
    async def finish(self, /, **arguments: object) -> str:
        return await self._call("finish", arguments)


class EnvironmentFactory:
    """Give it to the trainer as `environment_factory`, in a `with` block, which ends every network.

    Args:
        tasks: The tasks to play: a list from `generate` or `load_tasks`, or the path of a task file.
            Without it, each row's task is drawn fresh.
        **options: The other arguments of `Environment`, except `out`.
    """

    def __init__(self, tasks: Sequence[Task] | Place | None = None, **options: Any) -> None:
        if options.get("out") is not None:
            raise InputError("out is for one environment, and TRL makes many; use its log_completions")
        with Environment(tasks, **options) as checked:
            self._tasks = checked.tasks  # so a task file is proved only once
        self._options = options
        self._made: list[tuple[Environment, Executor]] = []

    def __call__(self) -> ArenaEnvironment:
        self._made.append((Environment(self._tasks, **self._options), ThreadPoolExecutor(1)))
        return ArenaEnvironment(*self._made[-1])

    def rows(self, count: int | None = None, *, seed: int | str | None = None) -> list[dict[str, Any]]:
        """Gives the rows of a dataset for `Dataset.from_list`, one for each task. It draws nothing yet.

        Args:
            count: How many tasks, from the first. For given tasks, the default is all of them.
            seed: Fresh tasks need one, and are those of `generate(seed)`. Given tasks take none.
        """
        if self._tasks and seed is not None:
            raise InputError("a seed is for drawing tasks, and cannot be used with given ones")
        if not self._tasks and (count is None or seed is None):  # each of a trainer's processes calls this
            raise InputError("rows of fresh tasks need a count and a seed, as in rows(1000, seed=7)")
        given = len(self._tasks or ())
        count = given if count is None else count
        if type(count) is not int or not 1 <= count <= (given or count):
            most = f"to {given}" if given else "up"
            raise InputError(f"the count of rows must be a whole number from 1 {most}, not {count!r:.60}")
        drawn = {} if given else {"seed": checked_seed(str(seed))}
        # TRL adds what `reset` returns to the prompt's last message.
        return [{"prompt": [{"role": "user", "content": ""}], **drawn, "task": at} for at in range(count)]

    def set_curriculum(self, **options: Any) -> None:
        """Changes what every environment draws, from the next batch on.

        Args:
            **options: New values for options of the draw, as for `Environment.set_curriculum`.
        """
        with Environment(self._tasks, **self._options) as checked:
            checked.set_curriculum(**options)
        self._options = redrawn(self._options, options)
        for environment, _ in self._made:
            environment.set_curriculum(**options)

    def close(self) -> None:
        """Ends every network, also those that were started ahead."""
        while self._made:
            environment, thread = self._made.pop()
            thread.shutdown(cancel_futures=True)
            environment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
