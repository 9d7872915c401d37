"""Packs the episodes into compressed blocks, one at a time, so that neither we nor the browser hold all."""

import base64
import gzip
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import to_json

from arena.collection import Collection, Played
from arena.report.scene import Scene, scene
from arena.report.story import story
from arena.scoring.reasons import REASONS
from arena.scoring.score import Traits
from arena.scoring.summary import Terms
from arena.visible import visible_line

_BLOCK_BYTES = 2**18  # before compression: a few milliseconds to open


class Block(NamedTuple):
    name: str
    content: str  # base64, in which no text can close the element that holds it


def _packed(name: str, data: bytes) -> Block:
    return Block(name, base64.b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode())


class _Shelf:
    """One long list, cut into blocks."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ends: list[int] = []  # how many items there are up to the end of each block
        self._items: list[bytes] = []
        self._count = self._size = 0

    def add(self, item: object) -> Iterator[Block]:
        self._items.append(to_json(item))
        self._count += 1
        self._size += len(self._items[-1])
        if self._size >= _BLOCK_BYTES:
            yield from self.flush()

    def flush(self) -> Iterator[Block]:
        if self._items:
            yield _packed(f"{self.name}-{len(self.ends)}", b"[%b]" % b",".join(self._items))
            self.ends.append(self._count)
            self._items, self._size = [], 0


def _task_entry(task: Traits, seen: Scene) -> dict[str, object]:
    """A task is filtered by the keys of the summary's splits."""
    return {
        "id": task.id,
        "kind": [visible_line(kind) for kind in task.kinds],
        "topology": visible_line(task.topology),
        "size": task.size,
        "faults": str(len(task.faulty)),
        "causes": " ".join(fault["cause"] for fault in seen["faults"]),
    }


def _episode_entry(played: Played) -> dict[str, object]:
    score = played.score
    return {
        "agent": visible_line(played.agent),
        "outcome": score.outcome,
        "replaced": score.replaced,
        "reasons": score.reasons,
        "steps": score.steps,
    }


def blocks(collection: Collection) -> Iterator[Block]:
    """The index comes last, once it is known. It is all that the page opens at first."""
    shelves = stories, commands, scenes = _Shelf("stories"), _Shelf("commands"), _Shelf("scenes")
    cohorts = {
        Terms(**{name: getattr(cohort, name) for name in Terms.model_fields}): cohort.number
        for cohort in collection.summary.cohorts
    }
    prefixes = {run: f"{at}." * (len(collection.runs) > 1) for at, run in enumerate(collection.runs, start=1)}
    places: dict[str, int] = {}
    tasks, episodes = [], []
    for played in collection.episodes():
        traits, told = played.score.task, story(played)
        if traits.digest not in places:
            places[traits.digest], seen = len(places), scene(played)
            tasks.append(_task_entry(traits, seen))
            yield from scenes.add(seen)
        yield from stories.add(told)
        yield from commands.add("\n".join(step["command"] for step in told["steps"]))
        where = {"cohort": cohorts[played.terms], "task": places[traits.digest]}
        episodes.append({"id": f"{prefixes[played.run]}{played.number}", **where, **_episode_entry(played)})
    for shelf in shelves:
        yield from shelf.flush()
    ends = {shelf.name: shelf.ends for shelf in shelves}
    yield _packed("index", to_json({"episodes": episodes, "tasks": tasks, "ends": ends, "reasons": REASONS}))
