"""What is asked of an agent, and what proves that a task really asks it. One module for each job."""

from collections.abc import Callable
from typing import NamedTuple

from arena.jobs import brief, repair
from arena.settings import EpisodeSettings
from arena.task import Stage, Task


class Job(NamedTuple):
    brief: Callable[[Task, EpisodeSettings], str]
    examine: Callable[[Task], Stage]  # gates 1 to 4; returns the stage with its proof


JOBS = {"repair": Job(brief.for_repair, repair.examine)}
