"""Submitted runs. Each is read apart from the others, so that none can add to another's row or stop it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from arena.errors import ArenaError, InputError
from arena.leaderboard import task_sets
from arena.leaderboard.task_sets import TaskSet
from arena.runner.agent_specs import MAX_AGENTS
from arena.scoring.statistics.rows import Traits
from arena.settings import EpisodeSettings
from arena.store.collection import Collection, Played
from arena.store.reader import EPISODES, HEADER, TASKS, StoredRun
from arena.store.roster import short_name

MOST_REPEATS = 100


class Source(NamedTuple):
    folder: Path
    has_shards: bool  # it holds run folders, and is none itself


class LeftOut(NamedTuple):
    name: str
    reason: str  # fit to publish
    detail: str  # for the maintainer alone: it has paths, and may quote a task


class _Unfit(InputError):
    """It is a run, but not one to rank. The message is fit to publish."""


class Submission:
    def __init__(self, name: str, source: Source) -> None:
        self.name = name  # the maintainer's, unlike those of its agents
        folders = _shards(source.folder) if source.has_shards else [source.folder]
        for path in (folder / file for folder in folders for file in (HEADER, TASKS, EPISODES)):
            # A link could borrow the maintainer's own files, and a pipe would never end.
            if os.path.lexists(path) and (path.is_symlink() or not path.is_file()):
                raise InputError(f"{path} is a link or no plain file; ask for the file itself")
        self._collections = [Collection([folder]) for folder in folders]
        self.runs: list[StoredRun] = [run for each in self._collections for run in each.runs]
        if len({run.header.id for run in self.runs}) < len(self.runs):
            raise InputError(f"{source.folder} holds one run twice; remove the copy")
        self.tasks: dict[str, Traits] = {}  # by digest
        step_limits = {}
        for task in (task for run in self.runs for task in run.tasks()):
            traits = Traits.of(task)
            self.tasks[traits.digest] = traits
            step_limits[traits.digest] = task.max_steps
        showings = [showing for each in self._collections for showing in each.showings]
        self.attempts = sum(len(showing.scores) for showing in showings)
        played: dict[str, list[tuple[Traits, EpisodeSettings]]] = defaultdict(list)
        for each in (each for each in self.episodes() if each.score.counts):
            played[each.record.agent].append((each.score.task, each.record.settings))
        if not played:
            raise _Unfit("It has no episode that counts.")
        self.limits = {agent: _limits(own) for agent, own in played.items()}
        self.repeats = max(run.header.repeats for run in self.runs)
        tries = Counter((agent, task.digest) for agent, own in played.items() for task, _ in own)
        if max(self.repeats, *tries.values()) > MOST_REPEATS or len(played) > MAX_AGENTS:
            raise _Unfit(f"It has more than {MOST_REPEATS} repeats of a task, or {MAX_AGENTS} agents.")
        self.task_set = task_sets.holding(step_limits)

    def episodes(self) -> Iterator[Played]:
        return (played for each in self._collections for played in each.episodes())


def _limits(played: Sequence[tuple[Traits, EpisodeSettings]]) -> EpisodeSettings:
    """As the episodes have them, since those are what a replay applies. Without `observe` if each task's."""
    found = {settings.observing(task.observe) for task, settings in played}
    if all(settings.observe in (None, task.observe) for task, settings in played):
        found = {settings.model_copy(update={"observe": None}) for settings in found}
    if len(found) > 1:
        raise _Unfit("The episodes of one agent were played under different limits.")
    return found.pop()


def _shards(folder: Path) -> list[Path]:
    if not (found := sorted(header.parent for header in folder.glob(f"*/{HEADER}"))):
        raise InputError(f"{folder} holds no run folders, which --shards needs")
    for link in filter(Path.is_symlink, found):
        raise InputError(f"{link} is a link; ask for the folder itself")
    return found


def _names(folders: Sequence[Path]) -> Iterator[str]:
    paths = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 - links keep their names
    for folder, own in zip(folders, paths, strict=True):
        if paths.count(own) > 1:
            raise InputError(f"{folder} is given twice; give each submission once")
        yield short_name(own, paths)


def read(sources: Sequence[Source], only: TaskSet | None) -> tuple[list[Submission], list[LeftOut]]:
    """With `only`, a submission is left out if it has any other task."""
    taken, left_out = [], []
    for name, source in zip(list(_names([each.folder for each in sources])), sources, strict=True):
        try:
            submission = Submission(name, source)
        except _Unfit as error:
            left_out.append(LeftOut(name, str(error), str(error)))
            continue
        except Exception as error:  # whatever a stranger's file sets off, the other submissions go on
            detail = str(error) if isinstance(error, ArenaError) else f"{error!r:.200}"
            left_out.append(LeftOut(name, "It cannot be read as a run.", detail))
            continue
        if only and (strange := len(submission.tasks.keys() - only.digests)):
            reason = f"{strange:,} of its {len(submission.tasks):,} tasks differ from the leaderboard's."
            left_out.append(LeftOut(name, reason, reason))
        else:
            submission.task_set = only or submission.task_set
            taken.append(submission)
    return taken, left_out
