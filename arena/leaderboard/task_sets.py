"""Which tasks some runs were on. Their content says so, and never their ids or what a run claims."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from arena.errors import InputError
from arena.generation.task_file import each_entry
from arena.scoring.statistics.rows import Traits
from arena.sets import catalogue
from arena.settings import largest_limit
from arena.store.digests import task_set_digest


class TaskSet(NamedTuple):
    origin: Literal["public", "maintainer", "unknown"]
    name: str | None  # of a public one
    digests: frozenset[str]
    max_steps: int | None  # that a run on it has unless it is told otherwise

    @property
    def digest(self) -> str:
        """As a cohort of these tasks has it."""
        return task_set_digest(self.digests)


def public(name: str) -> TaskSet:
    found = catalogue.public_set(name)
    return TaskSet("public", found.name, found.digests, found.manifest.max_steps)


def in_file(path: Path) -> TaskSet:
    limits = {}
    for entry, _ in each_entry(path):
        if not entry.task.is_gated:
            raise InputError(f"{path} has tasks without a proof; give the tasks.jsonl of your own run on it")
        limits[Traits.of(entry.task).digest] = entry.task.max_steps
    return TaskSet("maintainer", None, frozenset(limits), largest_limit(limits.values()))


def holding(limits: Mapping[str, int | None]) -> TaskSet:
    """The smallest public set that has them all, or else just these. Each is a digest with its step limit."""
    if found := catalogue.set_of(limits.keys()):
        return public(found.name)
    return TaskSet("unknown", None, frozenset(limits), largest_limit(limits.values()))
