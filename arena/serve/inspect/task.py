"""The Inspect task: a sample for each of the arena's tasks, whose episode opens in setup."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import inspect_ai
from inspect_ai._util.error import PrerequisiteError  # the only error that Inspect shows as one line
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.solver import Generate, Solver, TaskState, solver

from arena.errors import ArenaError, unknown
from arena.parallel import WAITING_WORKERS, in_order
from arena.serve.inspect.naming import registered
from arena.serve.inspect.rollout import Rollout
from arena.serve.inspect.scorer import verdict
from arena.serve.inspect.solvers import until_done
from arena.serve.inspect.toolset import tools

if TYPE_CHECKING:
    from arena.settings import EpisodeSettings
    from arena.task import Task

_USUAL_TASKS = 20
_MESSAGES_A_STEP = 10  # far more than a step needs, so that only a solver in a loop meets the limit
_PLACEHOLDER = "Operate a live network. The brief takes this message's place once the network is built."
_ONLY_CALLS = "Here only tool calls are read: JSON in the text of a reply is not run."


@cache
def _fresh_seed() -> str:
    """Inspect makes the task anew for each model, and all must get the same samples."""
    from arena.generation.draw import fresh_seed

    return fresh_seed()


def _prepared(options: dict[str, Any]) -> tuple[list["Task"], "EpisodeSettings", dict[str, object]]:
    """The gated tasks, the settings of their episodes, and where the tasks came from."""
    import warnings

    from arena.runner.settings import RunSettings
    from arena.runner.task_source import source_of
    from arena.settings import DrawSettings, EpisodeSettings

    known = [
        "tasks",
        "seed",
        "task_file",
        "set",
        "twin",
        *DrawSettings.model_fields,
        *EpisodeSettings.model_fields,
    ]
    for key in sorted(options.keys() - known):
        raise unknown("option", key, known, listed=True)
    given = {key: value for key, value in options.items() if value is not None}
    settings = RunSettings(
        **given if given.keys() & {"task_file", "set"} else {"seed": _fresh_seed(), **given}
    )
    settings.check()
    source = source_of(settings, _USUAL_TASKS)
    gated = in_order(source.take, range(source.count), None, lambda: None)
    for remark in (
        *source.remarks,
        *(f"task {at + 1} is left out: {why}" for at, why in source.left_out.items()),
    ):
        warnings.warn(remark, stacklevel=2)
    source.check()
    return (
        [each.task for each in gated if each.task],
        settings.limited(source.max_steps).episode,
        source.origin,
    )


def _setup(tasks: Mapping[str, "Task"], settings: "EpisodeSettings") -> Solver:
    """The tasks are in a closure, since Inspect logs the arguments of a solver."""
    from arena.agents.chat import Chat
    from arena.training import Environment

    @registered(solver)
    def open_episode() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if Rollout.of(state):  # a retry of one that has its verdict
                state.completed = True
                return state
            chosen = [tasks[str(state.sample_id)]]
            rollout = Rollout(
                state, Environment(chosen, name=str(state.model), ahead=0, **settings.model_dump())
            )
            state.user_prompt.text = f"{Chat().opening((await rollout.begin()).observation)}\n\n{_ONLY_CALLS}"
            state.tools = tools()
            return state

        return solve

    return open_episode()


async def _cleanup(state: TaskState) -> None:
    if rollout := Rollout.of(state):
        await rollout.clean_up(state)


@registered(inspect_ai.task)
def troubleshoot(**options: Any) -> inspect_ai.Task:
    """Troubleshoot live networks. It draws and proves the tasks, or those of a file, before it returns.

    `options` are `tasks`, `seed`, `task_file`, `set` and `twin` as in `arena run`, those of `generate` from
    `suite` on, and those of `EpisodeSettings`.
    """
    try:
        tasks, settings, origin = _prepared(options)
    except ArenaError as error:
        raise PrerequisiteError(f"arena: {error}", markup=False) from None
    samples = [Sample(_PLACEHOLDER, id=each.id, metadata={"suite": each.suite}) for each in tasks]
    steps = max(len(each.stages) for each in tasks) * (settings.max_steps + 1)
    return inspect_ai.Task(
        dataset=MemoryDataset(samples, name="netfault-arena"),
        setup=_setup({each.id: each for each in tasks}, settings),
        solver=until_done(),
        cleanup=_cleanup,
        scorer=verdict(),
        config=GenerateConfig(parallel_tool_calls=False),
        score_on_error=True,  # harm stands, whatever went wrong afterwards
        message_limit=_MESSAGES_A_STEP * steps if settings.max_steps else None,
        max_samples=WAITING_WORKERS,
        metadata={"arena": version("netfault-arena"), **origin, "settings": settings.model_dump()},
    )
