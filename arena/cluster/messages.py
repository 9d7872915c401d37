"""What a player is asked. These travel as pickles, so only to a player whose code is the same."""

from typing import NamedTuple

from arena.cluster.agent_files import Parcel
from arena.errors import ArenaError
from arena.settings import DrawSettings, EpisodeSettings


class Unfit(ArenaError):
    """The worker cannot do what another might."""


class Enrol(NamedTuple):
    """Answered with the contestants' `AgentTraits`."""

    agents: list[Parcel]
    reply_seconds: float
    directory: str  # where the run was started


class AgentTraits(NamedTuple):
    name: str
    waits: bool
    stop_on_fix: bool
    priced: bool
    digest: str | None


class Recipe(NamedTuple):
    seed: str
    settings: DrawSettings
    origin: dict[str, object]
    kinds: list[str]
    missing: frozenset[str]  # the features that the run's own machine lacks


class DrawTask(NamedTuple):
    """Answered with a task as JSON, and the reasons for which draws were replaced."""

    recipe: Recipe
    number: int


class Gate(NamedTuple):
    """Answered with the task as JSON, and the reason to leave it out."""

    task: str


class Play(NamedTuple):
    """Answered with the records of the attempts."""

    task: str
    agent: str
    repeat: int
    settings: EpisodeSettings
    max_cost: float | None
    spent: float


Order = Enrol | DrawTask | Gate | Play
