"""An agent's figures on chains, stage by stage. All the stages and repeats of one chain are one cluster."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from arena.protocol import Frozen
from arena.scoring.statistics.estimates import Interval, pooled, rate_interval
from arena.scoring.statistics.measures import PassRates, pass_rates
from arena.scoring.statistics.rows import Score


class Rate(Frozen):
    count: int
    of: int
    rate: float
    interval: Interval


class ChainFigures(Frozen):
    stages: Rate  # that passed, of all that were planned
    whole: Rate  # chains that succeeded
    pass_k: list[PassRates]  # of whole chains
    false_claims: Rate | None  # among the stages with a claim
    by_number: dict[int, Rate]  # from 1
    by_kind: dict[str, Rate]


class _Stage(NamedTuple):
    task: str
    number: int
    kind: str
    passed: bool


def _rate(results: Iterable[tuple[str, bool]]) -> Rate:
    tasks = defaultdict(list)
    for task, result in results:
        tasks[task].append(result)
    clusters = [tasks[task] for task in sorted(tasks)]
    count, of = sum(map(sum, clusters)), sum(map(len, clusters))
    return Rate(count=count, of=of, rate=pooled(clusters), interval=rate_interval(clusters))


def measure_chains(attempts: Sequence[Score]) -> ChainFigures | None:
    chains = (score for score in attempts if score.counts and score.task.is_chain)
    scores = sorted(chains, key=lambda score: score.task.digest)
    if not scores:
        return None
    stages = [
        _Stage(score.task.digest, number, kind, passed)
        for score in scores
        for number, (kind, passed) in enumerate(zip(score.task.stages, score.stages, strict=True), start=1)
    ]
    claims = [(score.task.digest, is_false) for score in scores for is_false in score.false_claims]
    numbers, kinds = sorted({stage.number for stage in stages}), sorted({stage.kind for stage in stages})
    return ChainFigures(
        stages=_rate((stage.task, stage.passed) for stage in stages),
        whole=_rate((score.task.digest, score.success) for score in scores),
        pass_k=pass_rates(scores),
        false_claims=_rate(claims) if claims else None,
        by_number={n: _rate((s.task, s.passed) for s in stages if s.number == n) for n in numbers},
        by_kind={kind: _rate((s.task, s.passed) for s in stages if s.kind == kind) for kind in kinds},
    )
