"""One or more stored runs, read as one body of evidence."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.scoring.record import EpisodeRecord
from arena.scoring.statistics.rows import Score, Traits
from arena.scoring.statistics.summary import Showing, Summary, Terms, summarise
from arena.settings import EpisodeSettings
from arena.store.labels import given_names
from arena.store.reader import DEBATES, EPISODES, TASKS, StoredAgent, StoredRun
from arena.task import RULES, Task


class Played(NamedTuple):
    run: StoredRun
    number: int  # its line in episodes.jsonl
    agent: str  # as the summary names it
    terms: Terms
    score: Score
    record: EpisodeRecord

    @property
    def task(self) -> Task:
        return self.run.task(self.record.task_id)


class _Attempt(NamedTuple):
    agent: str
    terms: Terms
    score: Score


class Collection:
    """Reads everything once when made, and keeps only the scores.

    The same agent on the same tasks in two runs has more repeats. Different agents of one name are numbered.
    """

    def __init__(self, paths: Sequence[Path], labels: Sequence[str] = ()) -> None:
        self.runs = [StoredRun(path) for path in paths]
        seen: dict[str, StoredRun] = {}
        for run in self.runs:
            if (run.path / DEBATES).exists():
                raise InputError(f"{run.path} holds debates and no episodes; read it with `arena show`")
            if (twin := seen.setdefault(run.header.id, run)) is not run:
                raise InputError(f"{twin.path} and {run.path} are the same run, which would count twice")
        self._labels = given_names(self.runs, labels)
        self._names: dict[tuple[str, str], str] = {}
        self._showings: dict[tuple[str, Terms], Showing] = {}
        self.task_sets: dict[str, list[Traits]] = {}  # by the digest that terms hold
        self._attempts = [self._read(run) for run in self.runs]

    def _name(self, stored: StoredAgent) -> str:
        key, name, number = (stored.name, repr(sorted(stored.identity.items()))), stored.name, 1
        while key not in self._names and name in self._names.values():
            name = f"{stored.name} ({(number := number + 1)})"
        return self._names.setdefault(key, name)

    def _read(self, run: StoredRun) -> dict[int, _Attempt]:
        header = run.header
        traits = {task.id: Traits.of(task) for task in run.tasks()}
        # Tasks under different rules never share a cohort, even if one run played them.
        parts = {
            rules: [t for t in traits.values() if t.rules == rules]
            for rules in sorted({t.rules for t in traits.values()})
        }
        planned = {rules: len(part) for rules, part in parts.items()} if len(parts) > 1 else {}
        parts = parts or {RULES: []}
        agents = {stored.name: stored for stored in header.agents}
        names = {name: self._labels.get((run, name)) or self._name(stored) for name, stored in agents.items()}
        modes = {rules: {task.observe for task in part} for rules, part in parts.items()}
        # Tasks that ask for different modes were still all played under one rule: each its own.
        mixed = {rules for rules in parts if len(modes[rules]) > 1 and not header.settings.observe}

        @cache
        def terms(rules: int, scorer: int, settings: EpisodeSettings) -> Terms:
            part = parts[rules]
            digest = hashlib.sha256("".join(sorted(task.digest for task in part)).encode()).hexdigest()[:16]
            self.task_sets[digest] = part
            return Terms(
                tasks=planned.get(rules, max(header.tasks, len(part))),
                task_digest=digest,
                revision=max((task.revision for task in part), default=header.revision),
                rules=rules,
                scorer=scorer,
                settings=settings,
                jobs=tuple(sorted({task.job for task in part})),
                most_stages=max((len(task.stages) for task in part), default=1),
            )

        def unplayed(rules: int) -> Terms:
            usual = header.settings.observing(min(modes[rules], default="matrix"))
            return terms(rules, header.scorer, header.settings if rules in mixed else usual)

        attempts: dict[int, _Attempt] = {}
        unsettled: dict[tuple[str, str, int], int] = {}
        settled: dict[tuple[str, str, int], int] = {}
        for line, record in run.records():
            where = f"{run.path / EPISODES}, line {line}"
            if record.task_id not in traits:
                raise InputError(f"{where}: {TASKS} has no task {record.task_id!r:.70}")
            if record.agent not in names:
                raise InputError(f"{where}: the run has no agent {record.agent!r:.70}")
            if len(record.stages) > (most := len(traits[record.task_id].stages)):
                raise InputError(f"{where}: it has {len(record.stages)} stages, and its task {most}")
            score = Score.of(record, traits[record.task_id])
            # Only an attempt without a verdict gives way to a later one: a failure can never be played away.
            if earlier := unsettled.pop(record.match, None):
                attempts[earlier] = attempts[earlier]._replace(
                    score=attempts[earlier].score._replace(replaced=True)
                )
            if not score.verified:
                unsettled[record.match] = line
            elif (first := settled.setdefault(record.match, line)) != line and attempts[first].score == score:
                raise InputError(f"{where}: it repeats line {first}, and would count twice; remove it")
            settings = record.settings
            if score.task.rules in mixed and settings.observe == score.task.observe:
                settings = settings.model_copy(update={"observe": None})
            attempts[line] = _Attempt(
                names[record.agent], terms(score.task.rules, record.scorer, settings), score
            )
        played = dict.fromkeys((attempt.agent, attempt.terms) for attempt in attempts.values())
        for (name, stored), rules in product(agents.items(), parts):
            own = [each for agent, each in played if agent == names[name] and each.rules == rules]
            for each in own or [unplayed(rules)]:
                self._enter(run, names[name], stored.spec, each, planned.get(rules, header.tasks))
        for attempt in attempts.values():
            self._showings[attempt.agent, attempt.terms].scores.append(attempt.score)
        return attempts

    def _enter(self, run: StoredRun, agent: str, spec: str, terms: Terms, tasks: int) -> None:
        header = run.header
        so_far = self._showings.get((agent, terms)) or Showing(agent, spec, terms, [], [], 0, [])
        self._showings[agent, terms] = so_far._replace(
            runs=[*so_far.runs, run.path.resolve().name],
            seeds=list(dict.fromkeys([*so_far.seeds, *filter(None, [header.seed])])),
            planned=so_far.planned + tasks * header.repeats,
        )

    @property
    def folders(self) -> str:
        return ", ".join(str(run.path) for run in self.runs)

    @property
    def showings(self) -> list[Showing]:
        return list(self._showings.values())

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.showings)

    @property
    def remarks(self) -> list[str]:
        torn = (run.path / EPISODES for run in self.runs if run.torn_at is not None)
        return [f"left out the last line of {path}, which was never completed" for path in torn]

    def episodes(self) -> Iterator[Played]:
        """Every attempt, read again from disk. Those that a running run has added since are left out."""
        for run, attempts in zip(self.runs, self._attempts, strict=True):
            for line, record in run.records():
                if line in attempts:
                    yield Played(run, line, *attempts[line], record)
