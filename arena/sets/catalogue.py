"""The sets that the package holds. Each release of them is a folder, which never changes.

set.json has the recipe and the digest of each task. A smaller set is the start of the whole one.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import model_validator

from arena.errors import unknown
from arena.protocol import Frozen
from arena.sets import stored
from arena.settings import DrawSettings
from arena.task import Task

FOLDER = Path(__file__).parent
MANIFEST, TASKS = "set.json", "tasks.jsonl.xz"


class Manifest(Frozen):
    canary: str
    sizes: dict[str, int]  # by the name of each set
    seed: str
    recipe: DrawSettings
    max_steps: int
    needs: tuple[str, ...]  # by the names in arena.lab.features
    digests: tuple[str, ...]

    @model_validator(mode="after")
    def _has_sound_sets(self) -> Self:
        for name, size in self.sizes.items():
            if not 1 <= size <= len(self.digests):
                raise ValueError(f"the set {name!r:.40} must have from 1 to {len(self.digests)} tasks")
        return self


class PublicSet(NamedTuple):
    name: str
    folder: Path
    manifest: Manifest

    @property
    def size(self) -> int:
        return self.manifest.sizes[self.name]

    @property
    def digests(self) -> frozenset[str]:
        return frozenset(self.manifest.digests[: self.size])

    def tasks(self) -> Iterator[Task]:
        lines = stored.lines(self.folder / TASKS, Task.model_validate_json, len(self.manifest.digests))
        return (task for task, _ in islice(lines, self.size))


def sets_in(folder: Path) -> dict[str, PublicSet]:
    found: dict[str, PublicSet] = {}
    for file in sorted(folder.glob(f"*/{MANIFEST}")):
        manifest = stored.value(file, Manifest.model_validate_json)
        found |= {name: PublicSet(name, file.parent, manifest) for name in manifest.sizes}
    return found


@cache
def _all() -> dict[str, PublicSet]:
    return sets_in(FOLDER)


def names() -> list[str]:
    return list(_all())


def public_set(name: str) -> PublicSet:
    if name not in _all():
        raise unknown("set", name[:60], names())
    return _all()[name]


def set_of(digests: Collection[str]) -> PublicSet | None:
    """The smallest that holds all of these tasks."""
    holding = (each for each in _all().values() if each.digests.issuperset(digests))
    return min(holding, key=lambda each: each.size, default=None)
