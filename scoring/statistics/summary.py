"""Each agent's figures, and how agents compare where they played the same tasks under the same rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from arena.protocol import Frozen
from arena.scoring.statistics.chains import ChainFigures, measure_chains
from arena.scoring.statistics.checks import CheckTally, tally_checks
from arena.scoring.statistics.estimates import Interval, difference_interval
from arena.scoring.statistics.measures import Penalty, Statistics, by_task, measure
from arena.scoring.statistics.rows import Score, Traits
from arena.settings import EpisodeSettings
from arena.task import STAGES

Split = Literal["kind", "topology", "size", "faults", "suite"]
Metric = Literal["success", "safe", "correct"]

FEWEST_TASKS = 10  # for a rank
LEAST_COVERAGE = 0.9  # of the cohort's tasks, or an agent could gain by stopping after a good start
_USUAL_LIMIT = 30
_SPLITS: dict[Split, Callable[[Traits], Iterable[str]]] = {
    "kind": lambda task: task.kinds,
    "topology": lambda task: [task.topology],
    "size": lambda task: [task.size],
    "faults": lambda task: [str(task.faults)],
    "suite": lambda task: [task.suite],
}


class Terms(Frozen):
    """What agents must share before they are compared."""

    tasks: int
    task_digest: str
    revision: int
    rules: int = 1
    scorer: int
    settings: EpisodeSettings  # without `observe` where each task had its own
    jobs: tuple[str, ...]
    most_stages: int  # of any one task

    @property
    def only_repairs(self) -> bool:
        return not any(STAGES[job].has_checks() for job in self.jobs)

    @property
    def has_chains(self) -> bool:
        return any(STAGES[job].is_one_of_many for job in self.jobs)


class Showing(NamedTuple):
    """All that one agent did under one set of terms."""

    agent: str
    spec: str
    terms: Terms
    runs: list[str]
    seeds: list[str]
    planned: int  # episodes
    scores: list[Score]


class Difference(Frozen):
    """`first` minus `second`, over the tasks on which both have a verified episode."""

    first: str
    second: str
    metric: Metric
    tasks: int
    difference: float
    interval: Interval
    differs: bool


class Cohort(Terms):
    number: int  # from 1
    unsolved_steps: int
    unsolved_seconds: float
    k: int  # the repeats that all of its agents have
    differences: list[Difference]


class AgentSummary(Statistics):
    agent: str
    spec: str
    cohort: int
    rank: int | None = None
    unranked: str | None  # the reason
    missing: int  # episodes that were planned and never played
    runs: list[str]
    seeds: list[str]
    revision: int
    rules: int
    scorer: int
    date: str | None  # of its last episode
    checks: list[CheckTally]
    chains: ChainFigures | None
    by: dict[Split, dict[str, Statistics]]


class Summary(Frozen):
    format: Literal[1] = 1
    agents: list[AgentSummary]  # by cohort, and in each the best first
    cohorts: list[Cohort]
    notes: list[str] = Field(default_factory=list)  # what was pooled, kept apart or left out

    def members(self, cohort: Cohort) -> list[AgentSummary]:
        return [row for row in self.agents if row.cohort == cohort.number]

    def twins(self) -> list[tuple[Cohort, Cohort]]:
        """Cohorts of chains that differ in --isolated alone, with the isolated one second."""

        def rest(cohort: Cohort) -> tuple[object, ...]:
            return *setting_of(cohort)[:-1], cohort.settings.model_copy(update={"isolated": False})

        chains = [cohort for cohort in self.cohorts if any(row.chains for row in self.members(cohort))]
        usual = {rest(cohort): cohort for cohort in chains if not cohort.settings.isolated}
        return [(usual[rest(c)], c) for c in chains if c.settings.isolated and rest(c) in usual]


def percent(rate: float | None) -> str:
    """Rounding never turns "nearly all" into 100%, or "a few" into 0%."""
    if rate is None:
        return "-"
    return f"{min(max(round(100 * rate), 1), 99) if 0 < rate < 1 else round(100 * rate)}%"


def _split(scores: Sequence[Score], split: Split, penalty: Penalty) -> dict[str, Statistics]:
    groups = defaultdict(list)
    for score in scores:
        for name in _SPLITS[split](score.task):
            groups[name].append(score)
    return {name: measure(groups[name], penalty) for name in sorted(groups)}


def _why_unranked(showing: Showing, figures: Statistics, chains: ChainFigures | None) -> str | None:
    verified = len({score.task.digest for score in showing.scores if score.verified})
    if verified < LEAST_COVERAGE * showing.terms.tasks:
        return f"verified on {verified} of {showing.terms.tasks} tasks"
    if verified < FEWEST_TASKS:
        return f"fewer than {FEWEST_TASKS} tasks"
    if figures.solved or (chains and chains.stages.count):
        return None
    return "fixed nothing" if showing.terms.only_repairs else "solved no task"


def _row(showing: Showing, cohort: int, penalty: Penalty) -> AgentSummary:
    figures, chains = measure(showing.scores, penalty), measure_chains(showing.scores)
    return AgentSummary(
        **dict(figures),
        agent=showing.agent,
        spec=showing.spec,
        cohort=cohort,
        unranked=_why_unranked(showing, figures, chains),
        missing=max(0, showing.planned - figures.episodes - figures.invalid),
        runs=showing.runs,
        seeds=showing.seeds,
        revision=showing.terms.revision,
        rules=showing.terms.rules,
        scorer=showing.terms.scorer,
        date=max((score.date for score in showing.scores), default=None),
        checks=tally_checks(showing.scores),
        chains=chains,
        by={split: _split(showing.scores, split, penalty) for split in _SPLITS},
    )


def _ranked(rows: Sequence[AgentSummary], tasks: int) -> list[AgentSummary]:
    def merit(row: AgentSummary) -> tuple[float, ...]:
        """Not safety, which doing nothing has in full. A task that it never took earns nothing."""
        taken = min(1.0, (row.tasks + row.invalid) / tasks) if row.missing else 1.0
        rates = row.success_rate, row.correct_rate, row.chains.stages.rate if row.chains else None
        return tuple(round(taken * (rate or 0), 12) for rate in rates)

    rivals = [merit(row) for row in rows if not row.unranked]
    in_order = sorted(
        sorted(rows, key=lambda row: (row.latency_steps or 0, -row.steps)), key=merit, reverse=True
    )
    return [
        row
        if row.unranked
        else row.model_copy(update={"rank": 1 + sum(rival > merit(row) for rival in rivals)})
        for row in in_order
    ]


def _task_rates(showing: Showing, metric: Metric, included: Callable[[Score], bool]) -> dict[str, float]:
    clusters = by_task(filter(included, showing.scores), lambda score: getattr(score, metric))
    return {task: fmean(values) for task, values in clusters.items()}


def _gaps(first: dict[str, float], second: dict[str, float]) -> list[float]:
    return [first[task] - second[task] for task in sorted(first.keys() & second)]


def _differences(showings: Sequence[Showing]) -> Iterator[Difference]:
    """The interval spans both readings of an unverified episode.

    Were it only counted as lost, an outage would make the other agent look safer. Were it only left out, an
    agent could win by stalling whenever it is about to fail.
    """
    for metric in get_args(Metric):
        verified = {each.agent: _task_rates(each, metric, lambda score: score.verified) for each in showings}
        counted = {each.agent: _task_rates(each, metric, lambda score: score.counts) for each in showings}
        for first, second in combinations(verified, 2):
            if gaps := _gaps(verified[first], verified[second]):
                ends = list(difference_interval(gaps))
                if (with_unverified := _gaps(counted[first], counted[second])) != gaps:
                    ends += difference_interval(with_unverified)
                low, high = min(ends), max(ends)
                yield Difference(
                    first=first,
                    second=second,
                    metric=metric,
                    tasks=len(gaps),
                    difference=fmean(gaps),
                    interval=(low, high),
                    differs=low > 0 or high < 0,
                )


def setting_of(terms: Terms) -> tuple[object, ...]:
    """Cohorts that differ only in --stop-on-fix, as one run's can, share a penalty and a plot."""
    return (
        terms.task_digest,
        terms.tasks,
        terms.scorer,
        terms.settings.model_copy(update={"stop_on_fix": False}),
    )


def _penalty(terms: Terms, showings: Sequence[Showing]) -> Penalty:
    alike = [showing for showing in showings if setting_of(showing.terms) == setting_of(terms)]
    scores = [score for showing in alike for score in showing.scores if score.verified]
    # The limit is for each stage, and no solved chain may look slower than an unsolved one.
    steps = terms.most_stages * terms.settings.max_steps or max(
        [terms.most_stages * _USUAL_LIMIT, *(score.steps for score in scores)]
    )
    return Penalty(steps, max([1.0, *(score.seconds for score in scores)]))


def summarise(showings: Sequence[Showing]) -> Summary:
    groups: dict[Terms, dict[str, Showing]] = defaultdict(dict)
    for showing in showings:
        groups[showing.terms][showing.agent] = showing
    agents, cohorts = [], []
    for number, (terms, members) in enumerate(groups.items(), start=1):
        penalty = _penalty(terms, showings)
        rows = _ranked([_row(showing, number, penalty) for showing in members.values()], terms.tasks)
        shared = set.intersection(*({rates.k for rates in row.pass_k} or {1} for row in rows))
        agents += rows
        cohorts.append(
            Cohort(
                **dict(terms),
                number=number,
                unsolved_steps=penalty.steps,
                unsolved_seconds=penalty.seconds,
                k=max(shared),
                differences=list(_differences([members[row.agent] for row in rows])),
            )
        )
    return Summary(agents=agents, cohorts=cohorts)
