"""The options of a draw and of an episode, each as one frozen object."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError

from arena.errors import InputError, explain
from arena.protocol import Frozen

MAX_TASKS = 100_000
MAX_FAULTS = 5
USUAL_STEPS = 30
MIN_SIZE, MAX_SIZE = 10, 500
_MOST_NAMES = 50


def _a_path_is_its_text(value: object) -> object:
    return str(Path(value).absolute()) if isinstance(value, PathLike) else value


def _a_size(size: object) -> object:
    if size in (None, "small", "medium", "large"):
        return size
    digits = str(size).removesuffix(".0")  # as A2A sends a number
    if not (
        digits.isascii() and digits.isdigit() and len(digits) < 9 and MIN_SIZE <= int(digits) <= MAX_SIZE
    ):
        raise ValueError(f"it must be small, medium, large, or from {MIN_SIZE} to {MAX_SIZE} nodes")
    return int(digits)


def _one_or_several(names: object) -> object:
    """One stays plain text, as run.json has always had it."""
    listed = names if isinstance(names, list | tuple) else [names]
    if not 1 <= len(listed) <= _MOST_NAMES or not all(isinstance(name, str) for name in listed):
        raise ValueError(f"it must be a name, or a list of 1 to {_MOST_NAMES} names")
    return listed[0] if len(listed) == 1 else listed


def _a_count_or_range(faults: object) -> object:
    """One count stays a number, as run.json has always had it."""
    if faults is None:
        return None
    if isinstance(faults, range) and faults and faults.step == 1:
        faults = faults[0], faults[-1]
    text = "-".join(map(str, faults)) if isinstance(faults, list | tuple) else str(faults).removesuffix(".0")
    found = re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", text)
    if not found or not 1 <= (fewest := int(found[1])) <= (most := int(found[2] or fewest)) <= MAX_FAULTS:
        raise ValueError(f"it must be from 1 to {MAX_FAULTS}, or a range within that such as 1-3")
    return fewest if fewest == most else (fewest, most)


def _a_list(values: object) -> object:
    return values.split(",") if isinstance(values, str) else values


Weight = Annotated[float, Field(ge=0, le=1e9)]
Names = Annotated[str | tuple[str, ...], BeforeValidator(_one_or_several)]


class Settings(Frozen):
    def __init__(self, /, **options: object) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class EpisodeSettings(Settings):
    """The limits of an episode, and what the agent is shown. A wrong value raises `InputError`.

    Args:
        max_steps: How many steps the agent may take in each stage, or 0 for no limit. If it is not given, a
            task that has its own limit keeps that one, and a run takes the largest among its tasks.
        command_seconds: How long one command may run, up to 600 seconds.
        observe: "matrix" shows every flow that violates the intent after each step, and "complaint" shows no
            more than a user's complaint. Without it, the task decides.
        stop_on_fix: End a stage as soon as its job is done, without waiting for the agent's finish.
        isolated: Start each stage of a chain from where the reference solution leaves the network.
    """

    max_steps: Annotated[int, Field(ge=0)] = USUAL_STEPS
    command_seconds: Annotated[float, Field(gt=0, le=600)] = 10.0
    observe: Literal["matrix", "complaint"] | None = None
    stop_on_fix: bool = False
    isolated: bool = False  # each stage of a chain starts from the reference's state

    def observing(self, usual: str) -> Self:
        """These settings, with `usual` as their `observe` unless one was given."""
        return self if self.observe else self.model_copy(update={"observe": usual})

    def limited(self, own: int | None) -> Self:
        """These settings, with the tasks' `own` limit as their `max_steps` unless one was given."""
        is_given = "max_steps" in self.model_fields_set
        return self if is_given or own is None else self.model_copy(update={"max_steps": own})


def largest_limit(limits: Iterable[int | None]) -> int | None:
    """Of some tasks or suites, for a run, which has one for all. None if none has its own."""
    found = set(limits)
    return max(each or USUAL_STEPS for each in found) if found - {None} else None


class DrawSettings(Settings):
    """What to draw tasks from. What is None or empty is left to the suite and the seed.

    Several suites or networks give a mix, in which each suite on each network takes its turn.
    With `weights`, one for each suite, the suites have those shares of the tasks instead.
    """

    suite: Names = "static"
    network: Names | None = None
    topology: Annotated[str | None, BeforeValidator(_a_path_is_its_text)] = None  # a family or a file
    size: Annotated[str | int | None, BeforeValidator(_a_size)] = None
    faults: Annotated[int | tuple[int, int] | None, BeforeValidator(_a_count_or_range)] = None
    kinds: Annotated[tuple[str, ...], BeforeValidator(_a_list)] = ()
    without: Annotated[tuple[str, ...], BeforeValidator(_a_list)] = ()  # kinds that are never drawn
    weights: Annotated[tuple[Weight, ...], BeforeValidator(_a_list)] = ()


def redrawn(options: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a draw with these changes. Weights belong to their suites, and go when those do."""
    before = DrawSettings(suite=options.get("suite", DrawSettings().suite)).suite
    is_same = DrawSettings(suite=changes.get("suite", before)).suite == before
    return {**options, **({} if is_same else {"weights": ()}), **changes}
