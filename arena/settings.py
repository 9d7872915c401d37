"""The options of a draw and of an episode, each as one frozen object."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from arena.errors import InputError, explain
from arena.protocol import Frozen

MAX_TASKS = 100_000
MAX_FAULTS = 5


class Settings(Frozen):
    def __init__(self, /, **options: object) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class EpisodeSettings(Settings):
    """The limits of an episode and what the agent is shown. `max_steps=0` means no limit."""

    max_steps: Annotated[int, Field(ge=0)] = 30
    command_seconds: Annotated[float, Field(gt=0, le=600)] = 10.0
    observe: Literal["matrix", "complaint"] = "matrix"
    stop_on_fix: bool = False


class DrawSettings(Settings):
    """What to draw tasks from. What is None or empty is left to the seed."""

    suite: str = "static"
    topology: str | None = None
    size: Literal["small", "medium", "large"] = "small"
    faults: Annotated[int, Field(ge=1, le=MAX_FAULTS)] | None = None
    kinds: tuple[str, ...] = ()
