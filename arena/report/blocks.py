"""Packs the episodes into compressed blocks, one at a time, so that neither we nor the browser hold all."""

import base64
import gzip
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import to_json

from arena.escape import visible_line
from arena.report.episode_view import Story, story
from arena.report.task_view import Scene, scene
from arena.scoring.statistics.rows import Traits
from arena.scoring.statistics.summary import Terms
from arena.scoring.wording import why_it_failed
from arena.store.collection import Collection, Played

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
    faults = [] if seen["is_chain"] else seen["stages"][0]["faults"]
    words = [*(fault["cause"] for fault in faults), *(stage["request"] for stage in seen["stages"])]
    return {
        "id": task.id,
        "kind": [visible_line(kind) for kind in task.kinds],
        "topology": visible_line(task.topology),
        "size": task.size,
        "faults": str(task.faults),
        "causes": " ".join(filter(None, words)),
    }


def _candidates(seen: Scene) -> list[list[str]]:
    return [[f"{f['kind']} {f['cause']}" for f in stage["faults"]] for stage in seen["stages"]]


def _searchable(told: Story, candidates: list[list[str]]) -> str:
    """Its commands, and the faults that struck in a chain, which are not the same for every agent."""
    lines = [step["command"] for stage in told["stages"] for step in stage["steps"]]
    for stage, faults in zip(told["stages"], candidates, strict=False):
        lines += [] if stage["fault"] is None else faults[stage["fault"] : stage["fault"] + 1]
    return "\n".join(lines)


def _episode_entry(played: Played) -> dict[str, object]:
    score = played.score
    return {
        "agent": visible_line(played.agent),
        "outcome": score.outcome,
        "replaced": score.replaced,
        "reasons": score.reasons,
        "why": visible_line(why_it_failed(score)),
        "checks": [visible_line(name) for name in score.failed_checks],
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
    candidates: dict[str, list[list[str]]] = {}
    tasks, episodes = [], []
    for played in collection.episodes():
        traits, told = played.score.task, story(played)
        if traits.digest not in places:
            places[traits.digest], seen = len(places), scene(played)
            tasks.append(_task_entry(traits, seen))
            candidates[traits.digest] = _candidates(seen) if seen["is_chain"] else []
            yield from scenes.add(seen)
        yield from stories.add(told)
        yield from commands.add(_searchable(told, candidates[traits.digest]))
        where = {"cohort": cohorts[played.terms], "task": places[traits.digest]}
        episodes.append({"id": f"{prefixes[played.run]}{played.number}", **where, **_episode_entry(played)})
    for shelf in shelves:
        yield from shelf.flush()
    ends = {shelf.name: shelf.ends for shelf in shelves}
    yield _packed("index", to_json({"episodes": episodes, "tasks": tasks, "ends": ends}))
