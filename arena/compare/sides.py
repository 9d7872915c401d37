"""OLD and NEW as the user wrote them, and what each of their agents did. The two are never read together."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.scoring.statistics.rows import Score, Traits
from arena.settings import EpisodeSettings
from arena.store.collection import Collection
from arena.store.reader import StoredRun
from arena.store.sameness import DATA, Proof


class Choice(NamedTuple):
    folders: tuple[Path, ...]
    agent: str | None

    def __str__(self) -> str:
        return ",".join(map(str, self.folders))


def _folders(text: str) -> tuple[Path, ...]:
    return (Path(text),) if os.path.lexists(text) else tuple(Path(part) for part in text.split(",") if part)


def parse(text: str) -> Choice:
    """DIR[,DIR...][:AGENT]. Folders and agents can both have a colon in their names, so the disk decides."""
    colons = [at for at, letter in enumerate(text) if letter == ":"]
    readings = [Choice(_folders(text[:at]), text[at + 1 :] or None) for at in [len(text), *colons]]
    found = (each for each in readings if each.folders and all(map(os.path.lexists, each.folders)))
    choice = next(found, readings[bool(colons)])
    if not choice.folders:
        raise InputError(f"{text!r:.70} names no run folder; write DIR, DIR:AGENT or DIR,DIR:AGENT")
    return choice


class Attempt(NamedTuple):
    """One that was not replaced by a later one."""

    run: StoredRun
    number: int  # for `arena show`
    repeat: int
    scorer: int
    settings: EpisodeSettings
    score: Score


@dataclass
class Side:
    """One agent, in all the shards that have it. Tasks go by their digests."""

    agent: str
    runs: dict[StoredRun, Proof] = field(default_factory=dict)  # with what each records of the agent
    tasks: dict[str, Traits] = field(default_factory=dict)
    planned: Counter[str] = field(default_factory=Counter)  # episodes of each task
    unstored: int = 0  # episodes of tasks that a run planned and never wrote down
    attempts: dict[str, list[Attempt]] = field(default_factory=lambda: defaultdict(list))

    @property
    def folders(self) -> list[str]:
        return [str(run.path) for run in self.runs]

    def verified(self, task: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts[task] if attempt.score.verified]

    def origin(self, key: str) -> str | None:
        """What all of its runs say under this key of run.json, if they agree."""
        first, *rest = ((run.header.model_extra or {}).get(key) for run in self.runs)
        return first if isinstance(first, str) and all(each == first for each in rest) else None

    @property
    def proof(self) -> Proof:
        return next(iter(self.runs.values()))

    @property
    def absent_shards(self) -> list[int]:
        """Of the sets of which it has some."""
        shards = [run.header.shard for run in self.runs if run.header.shard]
        present = {(shard.whole, shard.of, shard.number) for shard in shards}
        planned = {(whole, of, number) for whole, of, _ in present for number in range(1, of + 1)}
        return sorted({number for _, _, number in planned - present})

    @property
    def left_out(self) -> int:
        """Episodes of the tasks that failed their gates on its machine."""
        return sum(len(run.header.table("left_out")) * run.header.repeats for run in self.runs)

    @property
    def doubt(self) -> str | None:
        """Why its runs may not be one agent's."""
        is_alike = all(proof.facts == self.proof.facts for proof in self.runs.values())
        return self.proof.doubt if is_alike else f"they differ in their {DATA}"

    def check_is_one_agent(self) -> None:
        """Giving runs as one side is the user's word for it, which counts unless the runs say otherwise.

        A file of data may differ, since it may be one that the agent writes.
        """
        first, *rest = self.runs
        for run in rest:
            if self.runs[run].facts | {DATA: None} != self.proof.facts | {DATA: None}:
                raise InputError(
                    f"{first.path} and {run.path} have different agents named {self.agent!r:.70}, "
                    "which are not shards of one; compare them one at a time"
                )


def read(collection: Collection) -> dict[str, Side]:
    """Each agent of one side's runs, by the name that it has in them."""
    sides: dict[str, Side] = {}
    for run in collection.runs:
        tasks = collection.tasks_of(run)
        for stored in run.header.agents:
            side = sides.setdefault(stored.name, Side(stored.name))
            side.runs[run] = collection.proofs[run, stored.name]
            side.tasks |= tasks
            side.planned.update(dict.fromkeys(tasks, run.header.repeats))
            side.unstored += max(0, run.header.tasks - len(tasks)) * run.header.repeats
    for played in collection.episodes():
        record, score = played.record, played.score
        if not score.replaced:
            attempt = Attempt(played.run, played.number, record.repeat, record.scorer, record.settings, score)
            sides[record.agent].attempts[score.task.digest].append(attempt)
    for side in sides.values():
        for attempts in side.attempts.values():
            # Not in the order of the file, where short episodes come first.
            attempts.sort(key=lambda attempt: (collection.runs.index(attempt.run), attempt.repeat))
    return sides
