"""What a player is asked. These travel as pickles, so only to a player whose code is the same."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from arena.cluster.agent_files import AgentFiles
from arena.errors import ArenaError
from arena.settings import DrawSettings, EpisodeSettings


class Unfit(ArenaError):
    """The worker cannot do what another might."""


class LoadAgents(NamedTuple):
    """Answered with a `LoadedAgent` for each."""

    agents: list[AgentFiles]
    reply_seconds: float
    directory: str  # where the run was started
    answers: Sequence[Path] = ()  # which a worker may share with the run


def elsewhere(task: object) -> NoReturn:
    """In place of `LoadedAgent.make`, which cannot travel."""
    raise ArenaError("this agent exists only on the cluster's workers")


class Recipe(NamedTuple):
    seed: str
    settings: DrawSettings
    origin: dict[str, object]
    kinds: list[str]
    missing: frozenset[str]  # the features that the run's own machine lacks
    plugins: dict[str, AgentFiles]  # for each of the settings' kinds that is a file


class DrawTask(NamedTuple):
    """Answered with the fields of `Gated`, its task as JSON."""

    recipe: Recipe
    number: int


class Gate(NamedTuple):
    """Answered as `DrawTask` is."""

    task: str
    is_frozen: bool = False


class Play(NamedTuple):
    """Answered with the records of the attempts."""

    task: str
    agent: str
    settings: EpisodeSettings
    max_cost: float | None
    spent: float


Order = LoadAgents | DrawTask | Gate | Play
