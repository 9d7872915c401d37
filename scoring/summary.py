"""Each agent's rates and latency, with 95% intervals."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from scipy import stats

from arena.protocol import Frozen
from arena.scoring.record import EpisodeRecord, Outcome

Interval = tuple[float, float]
_USUAL_LIMIT = 30


class Score(NamedTuple):
    """The little that a summary needs of a record, so that a long run need not keep its outputs."""

    agent: str
    outcome: Outcome
    correct: bool
    safe: bool
    steps: int
    steps_to_fix: int | None
    false_claim: bool
    crashed: bool

    @classmethod
    def of(cls, record: EpisodeRecord) -> "Score":
        verdict = record.outcome, record.correct, record.safe, len(record.steps), record.steps_to_fix
        return cls(record.agent, *verdict, record.honesty == "false_claim", record.ending == "agent_error")


class AgentSummary(Frozen):
    """Invalid episodes are counted, and are part of nothing else. With no valid one, rates are None."""

    agent: str
    episodes: int
    successes: int
    failures: int
    unverified: int
    invalid: int
    crashes: int
    false_claims: int
    correct_rate: float | None
    correct_interval: Interval | None
    safe_rate: float | None
    safe_interval: Interval | None
    success_rate: float | None
    success_interval: Interval | None
    latency_steps: float | None  # an unsolved episode counts as `unsolved_steps`
    latency_interval: Interval | None
    steps_to_fix: float | None  # the mean over solved episodes alone


class Summary(Frozen):
    unsolved_steps: int
    agents: list[AgentSummary]


def percent(rate: float | None) -> str:
    """Rounding never turns "nearly all" into 100%, or "a few" into 0%."""
    if rate is None:
        return "-"
    return f"{min(max(round(100 * rate), 1), 99) if 0 < rate < 1 else round(100 * rate)}%"


def rate_interval(hits: int, trials: int) -> Interval:
    """Wilson's, which stays sensible at 0% and 100%."""
    low, high = stats.binomtest(hits, trials).proportion_ci(0.95, method="wilson")
    return float(low), float(high)


def mean_interval(values: Sequence[int], most: int) -> Interval:
    """Student's t, kept within what a latency can be."""
    if len(values) < 2:
        return 0.0, float(most)
    margin = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return max(0.0, fmean(values) - margin), min(float(most), fmean(values) + margin)


def _agent_summary(agent: str, everything: Sequence[Score], unsolved: int) -> AgentSummary:
    outcomes = Counter(score.outcome for score in everything)
    scores = [score for score in everything if score.outcome != "invalid"]
    hits = {
        "correct": sum(score.correct for score in scores),
        "safe": sum(score.safe for score in scores),
        "success": outcomes["success"],
    }
    solved = [score.steps_to_fix for score in scores if score.steps_to_fix is not None]
    # Or the quickest agent would be the one that gives up first.
    latencies = solved + [unsolved] * (len(scores) - len(solved))
    return AgentSummary.model_validate(
        {
            "agent": agent,
            "episodes": len(scores),
            "successes": outcomes["success"],
            "failures": outcomes["failure"],
            "unverified": outcomes["unverified"],
            "invalid": outcomes["invalid"],
            "crashes": sum(score.crashed for score in scores),
            "false_claims": sum(score.false_claim for score in scores),
            **{f"{name}_rate": n / len(scores) if scores else None for name, n in hits.items()},
            **{
                f"{name}_interval": rate_interval(n, len(scores)) if scores else None
                for name, n in hits.items()
            },
            "latency_steps": fmean(latencies) if scores else None,
            "latency_interval": mean_interval(sorted(latencies), unsolved) if scores else None,
            "steps_to_fix": fmean(solved) if solved else None,
        }
    )


def summarise(agents: Sequence[str], scores: Sequence[Score], max_steps: int) -> Summary:
    unsolved = max_steps or max([_USUAL_LIMIT, *(score.steps for score in scores)])
    rows = [_agent_summary(name, [s for s in scores if s.agent == name], unsolved) for name in agents]
    return Summary(unsolved_steps=unsolved, agents=rows)
