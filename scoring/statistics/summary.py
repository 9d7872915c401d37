"""Each agent's figures, and how agents compare where they played the same tasks under the same rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from operator import attrgetter
from statistics import fmean
from types import MappingProxyType
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from arena.protocol import Frozen
from arena.scoring.statistics.chains import ChainFigures, measure_chains
from arena.scoring.statistics.checks import CheckTally, tally_checks
from arena.scoring.statistics.estimates import Interval, difference_interval
from arena.scoring.statistics.measures import Penalty, Statistics, by_task, measure
from arena.scoring.statistics.merit import Merit, merit
from arena.scoring.statistics.rows import Score, Traits
from arena.settings import USUAL_STEPS, EpisodeSettings
from arena.task import STAGES

Split = Literal["kind", "topology", "size", "faults", "suite"]
Metric = Literal["success", "safe", "correct"]

FEWEST_TASKS = 10  # for a rank
LEAST_COVERAGE = 0.9  # of the cohort's tasks, or an agent could gain by stopping after a good start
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
    scores: list[Score]  # all of them
    given: tuple[Traits, ...] = ()  # the tasks that its runs held
    left_out: frozenset[str] = frozenset()  # tasks that are not in `terms`, since some run lacks them
    lacked: Mapping[str, int] = MappingProxyType({})  # for each task, the tries lost to runs without it

    @property
    def compared(self) -> list[Score]:
        """The scores that its cohort's figures rest on."""
        return [score for score in self.scores if score.task.digest not in self.left_out]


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
    tasks_left_out: int = 0  # beside `tasks`, since some agent was not given them


class AgentSummary(Statistics):
    agent: str
    spec: str
    cohort: int
    rank: int | None = None
    unranked: str | None  # the reason
    missing: int  # episodes that were planned and never played
    left_out: int = 0  # episodes that it played on the tasks that its cohort leaves out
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


def _split(scores: Sequence[Score], split: Split, penalty: Penalty) -> dict[str, Statistics]:
    groups = defaultdict(list)
    for score in scores:
        for name in _SPLITS[split](score.task):
            groups[name].append(score)
    return {name: measure(groups[name], penalty) for name in sorted(groups)}


def _why_unranked(showing: Showing, tasks: int) -> str | None:
    """Like the rank, it goes by all the set's `tasks`, or one agent's gaps could cost another its place."""
    scores = [score for score in showing.scores if score.verified]
    verified = len({score.task.digest for score in scores})
    if verified < LEAST_COVERAGE * tasks:
        return f"verified on {verified} of {tasks} tasks"
    if verified < FEWEST_TASKS:
        return f"fewer than {FEWEST_TASKS} tasks"
    if any(score.correct or (score.task.is_chain and any(score.stages)) for score in scores):
        return None
    return "fixed nothing" if showing.terms.only_repairs else "solved no task"


def _row(showing: Showing, cohort: int, penalty: Penalty, tasks: int) -> AgentSummary:
    scores = showing.compared
    figures = measure(scores, penalty)
    return AgentSummary(
        **dict(figures),
        agent=showing.agent,
        spec=showing.spec,
        cohort=cohort,
        unranked=_why_unranked(showing, tasks),
        missing=max(0, showing.planned - figures.episodes - figures.invalid),
        left_out=sum(not s.replaced and s.task.digest in showing.left_out for s in showing.scores),
        runs=showing.runs,
        seeds=showing.seeds,
        revision=showing.terms.revision,
        rules=showing.terms.rules,
        scorer=showing.terms.scorer,
        date=max((score.date for score in scores), default=None),
        checks=tally_checks(scores),
        chains=measure_chains(scores),
        by={split: _split(scores, split, penalty) for split in _SPLITS},
    )


def _ranked(rows: Sequence[AgentSummary], merits: Mapping[str, Merit]) -> list[AgentSummary]:
    rivals = [merits[row.agent] for row in rows if not row.unranked]
    quickest = sorted(rows, key=lambda row: (row.latency_steps or 0, -row.steps))
    return [
        row
        if row.unranked
        else row.model_copy(update={"rank": 1 + sum(rival > merits[row.agent] for rival in rivals)})
        for row in sorted(quickest, key=lambda row: merits[row.agent], reverse=True)
    ]


def _task_rates(scores: Iterable[Score], metric: Metric) -> dict[str, float]:
    return {task: fmean(values) for task, values in by_task(scores, attrgetter(metric)).items()}


def _verified(showing: Showing, metric: Metric) -> dict[str, float]:
    return _task_rates((score for score in showing.compared if score.verified), metric)


def _with_losses(showing: Showing, metric: Metric) -> dict[str, float]:
    """An unverified episode is lost here, and so is a task that the agent's runs left out."""
    lost = dict.fromkeys(showing.left_out.intersection(showing.lacked), 0.0)
    return lost | _task_rates((score for score in showing.scores if score.counts), metric)


def _gaps(first: dict[str, float], second: dict[str, float]) -> list[float]:
    return [first[task] - second[task] for task in sorted(first.keys() & second)]


def _differences(showings: Sequence[Showing]) -> Iterator[Difference]:
    """The interval spans both readings of an unverified episode, and of a task that was left out.

    Were it only counted as lost, an outage would make the other agent look safer. Were it only left out, an
    agent could win by stalling whenever it is about to fail.
    """
    for metric in get_args(Metric):
        verified = {each.agent: _verified(each, metric) for each in showings}
        counted = {each.agent: _with_losses(each, metric) for each in showings}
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
    scores = [score for showing in alike for score in showing.compared if score.verified]
    # The limit is for each stage, and no solved chain may look slower than an unsolved one.
    steps = terms.most_stages * terms.settings.max_steps or max(
        [terms.most_stages * USUAL_STEPS, *(score.steps for score in scores)]
    )
    return Penalty(steps, max([1.0, *(score.seconds for score in scores)]))


def summarise(showings: Sequence[Showing]) -> Summary:
    groups: dict[Terms, dict[str, Showing]] = defaultdict(dict)
    for showing in showings:
        groups[showing.terms][showing.agent] = showing
    agents, cohorts = [], []
    for number, (terms, members) in enumerate(groups.items(), start=1):
        penalty = _penalty(terms, showings)
        tasks = terms.tasks + len(frozenset().union(*(each.left_out for each in members.values())))
        merits = {
            name: merit(each.scores, each.lacked, tasks, terms.most_stages) for name, each in members.items()
        }
        rows = _ranked([_row(showing, number, penalty, tasks) for showing in members.values()], merits)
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
                tasks_left_out=tasks - terms.tasks,
            )
        )
    return Summary(agents=agents, cohorts=cohorts)
