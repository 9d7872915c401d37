"""Packs the episodes into compressed blocks, one at a time, so that neither we nor the browser hold all."""

import base64
import gzip
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import to_json

from arena.escape import visible_line
from arena.report.episode_view import EpisodeView, episode_view
from arena.report.task_view import Outline, TaskView, task_view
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


class _BlockList:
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


def _task_row(traits: Traits, task: TaskView) -> dict[str, object]:
    """A task is filtered by the keys of the summary's splits."""
    faults = [] if task["is_chain"] else task["stages"][0]["faults"]
    words = [*(fault["cause"] for fault in faults), *(stage["request"] for stage in task["stages"])]
    return {
        "id": traits.id,
        "kind": [visible_line(kind) for kind in traits.kinds],
        "topology": visible_line(traits.topology),
        "suite": visible_line(traits.suite),
        "size": traits.size,
        "faults": str(traits.faults),
        "causes": " ".join(filter(None, words)),
    }


def _candidates(task: TaskView) -> list[list[str]]:
    return [[f"{f['kind']} {f['cause']}" for f in stage["faults"]] for stage in task["stages"]]


def _searchable(episode: EpisodeView, candidates: list[list[str]]) -> str:
    """Its commands, and the faults that struck in a chain, which are not the same for every agent."""
    lines = [step["command"] for stage in episode["stages"] for step in stage["steps"]]
    for stage, faults in zip(episode["stages"], candidates, strict=False):
        lines += [] if stage["fault"] is None else faults[stage["fault"] : stage["fault"] + 1]
    return "\n".join(lines)


def _episode_row(played: Played) -> dict[str, object]:
    score = played.score
    return {
        "agent": visible_line(played.agent),
        "outcome": score.outcome,
        "replaced": score.replaced,
        "left_out": played.left_out,
        "reasons": () if played.left_out else score.reasons,
        "why": visible_line(why_it_failed(score)),
        "checks": [visible_line(name) for name in score.failed_checks],
        "steps": score.steps,
    }


def blocks(collection: Collection, canaries: set[str]) -> Iterator[Block]:
    """The index comes last, once it is known. It is all that the page opens at first.

    The canary of each task that is packed is added to `canaries`, since no filter would find it in a block.
    """
    lists = episode_views, commands, task_views = (
        _BlockList("episodes"),
        _BlockList("commands"),
        _BlockList("tasks"),
    )
    cohorts = {
        Terms(**{name: getattr(cohort, name) for name in Terms.model_fields}): cohort.number
        for cohort in collection.summary.cohorts
    }
    prefixes = {run: f"{at}." * (len(collection.runs) > 1) for at, run in enumerate(collection.runs, start=1)}
    places: dict[str, int] = {}
    candidates: dict[str, list[list[str]]] = {}
    tasks, episodes = [], []
    for played in collection.episodes():
        traits, episode = played.score.task, episode_view(played)
        if traits.digest not in places:
            outline = played.run.task_as(Outline, traits.id)
            places[traits.digest], task = len(places), task_view(outline)
            canaries.update(filter(None, [outline.canary]))
            tasks.append(_task_row(traits, task))
            candidates[traits.digest] = _candidates(task) if task["is_chain"] else []
            yield from task_views.add(task)
        yield from episode_views.add(episode)
        yield from commands.add(_searchable(episode, candidates[traits.digest]))
        where = {"cohort": cohorts[played.terms], "task": places[traits.digest]}
        episodes.append({"id": f"{prefixes[played.run]}{played.number}", **where, **_episode_row(played)})
    for each in lists:
        yield from each.flush()
    ends = {each.name: each.ends for each in lists}
    yield _packed("index", to_json({"episodes": episodes, "tasks": tasks, "ends": ends}))
