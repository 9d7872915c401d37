"""The sets that the package holds. Each release of them is a folder, which never changes.

set.json has the recipe and the digest of each task. A smaller set is the start of the whole one.
"""

import json
import lzma
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from arena.errors import unknown
from arena.protocol import Frozen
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
        with lzma.open(self.folder / TASKS) as lines:
            yield from map(Task.model_validate_json, islice(lines, self.size))


@cache
def _all() -> dict[str, PublicSet]:
    found: dict[str, PublicSet] = {}
    for file in sorted(FOLDER.glob(f"*/{MANIFEST}")):
        manifest = Manifest(**json.loads(file.read_bytes()))
        found |= {name: PublicSet(name, file.parent, manifest) for name in manifest.sizes}
    return found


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
