"""One or more stored runs, read as one body of evidence. docs/reference/runs.md has the rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.scoring.record import EpisodeRecord
from arena.scoring.statistics.rows import Score, Traits
from arena.scoring.statistics.summary import Showing, Summary, Terms, summarise
from arena.scoring.wording import stopped_on_fix
from arena.settings import EpisodeSettings
from arena.store.attempts import Attempts
from arena.store.digests import task_set_digest
from arena.store.labels import given_names
from arena.store.reader import DEBATES, EPISODES, StoredRun
from arena.store.roster import Roster
from arena.store.sameness import proof_of
from arena.store.task_notes import task_notes
from arena.store.task_sets import Piece, Round, TaskSet, task_sets
from arena.task import RULES, Task


class Played(NamedTuple):
    run: StoredRun
    number: int  # its line in episodes.jsonl
    agent: str  # as the summary names it
    terms: Terms
    score: Score
    record: EpisodeRecord
    left_out: bool = False  # of its cohort's figures, since some agent was not given its task

    @property
    def task(self) -> Task:
        return self.run.task(self.record.task_id)


class _Part:
    """The tasks of a set under one version of the rules. Those under another never share a cohort."""

    def __init__(self, tasks: Sequence[Traits], left_out: frozenset[str], unseen: int, rules: int) -> None:
        self.rules = rules
        self.all = {task.digest: task for task in tasks if task.rules == rules}
        self.left_out = left_out.intersection(self.all)
        self.compared = [task for task in self.all.values() if task.digest not in left_out]
        self.size = len(self.compared) + unseen
        self.digest = task_set_digest(self.all.keys() - left_out)
        self._modes = {task.observe for task in self.all.values()}
        self._terms: dict[tuple[int, EpisodeSettings], Terms] = {}

    def terms(self, run: StoredRun, scorer: int, settings: EpisodeSettings, own_mode: str | None) -> Terms:
        """`own_mode` is the `observe` that the task asks for, and None if nothing was played."""
        # Tasks that ask for different modes were still all played under one rule: each its own.
        if len(self._modes) > 1 and not run.header.settings.observe and settings.observe == own_mode:
            settings = settings.model_copy(update={"observe": None})
        else:
            settings = settings.observing(min(self._modes, default="matrix"))
        if (scorer, settings) not in self._terms:
            tasks = self.all.values()
            self._terms[scorer, settings] = Terms(
                tasks=self.size,
                task_digest=self.digest,
                revision=max((task.revision for task in tasks), default=run.header.revision),
                rules=self.rules,
                scorer=scorer,
                settings=settings,
                jobs=tuple(sorted({task.job for task in tasks})),
                most_stages=max((len(task.stages) for task in tasks), default=1),
            )
        return self._terms[scorer, settings]


def _opened(paths: Sequence[Path]) -> list[StoredRun]:
    runs = [StoredRun(path) for path in paths]
    seen: dict[str, StoredRun] = {}
    for run in runs:
        if (run.path / DEBATES).exists():
            raise InputError(f"{run.path} holds debates and no episodes; read it with `arena show`")
        if (twin := seen.setdefault(run.header.id, run)) is not run:
            raise InputError(f"{twin.path} and {run.path} are the same run, which would count twice")
    return runs


class Collection:
    """Reads everything once when made, and keeps only the scores.

    `labels` rename agents, as `--label` does. `one_set` is the user's word that all the tasks are one set.
    """

    def __init__(self, paths: Sequence[Path], labels: Sequence[str] = (), one_set: bool = False) -> None:
        self.runs = _opened(paths)
        given = given_names(self.runs, labels)
        self._attempts = {run: Attempts(run) for run in self.runs}
        self.proofs = {
            (run, agent.name): proof_of(run, agent, found.program_versions[agent.name])
            for run, found in self._attempts.items()
            for agent in run.header.agents
        }
        roster = Roster(self.proofs, given)
        self._traits = {t.digest: t for found in self._attempts.values() for t in found.traits.values()}
        tasks = {run: frozenset(self.tasks_of(run)) for run in self.runs}
        pieces = [Piece(run, seat, roster.names[run, seat], tasks[run]) for run, seat in self.proofs]
        sets = task_sets(pieces, one_set)
        self.notes = list(dict.fromkeys([*roster.notes, *task_notes(sets, self._traits)]))
        self.task_sets: dict[str, list[Traits]] = {}  # the tasks that are compared, by the digest in terms
        self._showings: dict[tuple[str, Terms], Showing] = {}
        self._places: dict[tuple[StoredRun, int], tuple[str, Terms]] = {}
        parts = [self._parts(found) for found in sets]
        rounds = [(each, own) for found, own in zip(sets, parts, strict=True) for each in found.rounds]
        # Cohorts are numbered in the order of the folders.
        place = {piece: at for at, piece in enumerate(pieces)}
        for each, own in sorted(rounds, key=lambda pair: min(place[piece] for piece in pair[0].pieces)):
            for part in own:
                self._enter(sorted(each.pieces, key=place.__getitem__), part)

    def tasks_of(self, run: StoredRun) -> dict[str, Traits]:
        """By their digests."""
        return {task.digest: task for task in self._attempts[run].traits.values()}

    def _parts(self, found: TaskSet) -> list[_Part]:
        digests, left_out = found.tasks, found.left_out()
        tasks = [task for digest, task in self._traits.items() if digest in digests]
        rules = sorted({task.rules for task in tasks}) or [RULES]
        parts = [_Part(tasks, left_out, found.size - len(tasks), each) for each in rules]
        self.task_sets |= {part.digest: part.compared for part in parts}
        return parts

    def _enter(self, pieces: list[Piece], part: _Part) -> None:
        """Adds one round to its agent's showings."""
        first = pieces[0].run
        scores = defaultdict(list)
        played: dict[Piece, set[Terms]] = {piece: set() for piece in pieces}
        for piece in pieces:
            run, seat, agent, _ = piece
            for line, (name, scorer, settings, score) in self._attempts[run].by_line.items():
                if name == seat and score.task.rules == part.rules:
                    terms = part.terms(run, scorer, settings, score.task.observe)
                    self._places[run, line] = agent, terms
                    scores[terms].append(score)
                    played[piece].add(terms)
        spec = next(agent.spec for agent in first.header.agents if agent.name == pieces[0].seat)
        for terms in scores or [part.terms(first, first.header.scorer, first.header.settings, None)]:
            # A shard that was played in another mode is no repeat of these.
            each = Round([piece for piece, own in played.items() if terms in own or not own])
            tasks, repeats = each.tasks, each.repeats
            so_far = self._showings.get((each.agent, terms)) or Showing(
                each.agent, spec, terms, [], [], 0, []
            )
            runs = dict.fromkeys(piece.run for piece in each.pieces)
            self._showings[each.agent, terms] = so_far._replace(
                runs=[*so_far.runs, *(run.path.resolve().name for run in runs)],
                seeds=list(dict.fromkeys([*so_far.seeds, *filter(None, (run.header.seed for run in runs))])),
                planned=so_far.planned + part.size * repeats,
                scores=[*so_far.scores, *scores.get(terms, ())],
                given=tuple(dict.fromkeys([*so_far.given, *(t for d, t in part.all.items() if d in tasks)])),
                left_out=so_far.left_out | part.left_out,
                lacked=Counter(so_far.lacked) + Counter(dict.fromkeys(part.all.keys() - tasks, repeats)),
            )

    @property
    def folders(self) -> str:
        return ", ".join(str(run.path) for run in self.runs)

    @property
    def showings(self) -> list[Showing]:
        """Their `scores` are all that is stored, those on tasks that a cohort leaves out included."""
        return list(self._showings.values())

    @cached_property
    def summary(self) -> Summary:
        summary = summarise(self.showings)
        return summary.model_copy(update={"notes": [*self.notes, *stopped_on_fix(summary)]})

    @property
    def remarks(self) -> list[str]:
        torn = (run.path / EPISODES for run in self.runs if run.torn_at is not None)
        return [f"left out the last line of {path}, which was never completed" for path in torn]

    def episodes(self) -> Iterator[Played]:
        """Every attempt, read again from disk. Those that a running run has added since are left out."""
        for run, attempts in self._attempts.items():
            for line, record in run.records():
                if place := self._places.get((run, line)):
                    score = attempts.by_line[line].score
                    left_out = score.task.digest in self._showings[place].left_out
                    yield Played(run, line, *place, score, record, left_out)
