"""Estimators with 95% intervals. Each takes a list for each task, whose repeats are one cluster."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, pvariance

from scipy.special import stdtrit

Interval = tuple[float, float]
Clusters = Sequence[Sequence[float]]

_Z = NormalDist().inv_cdf(0.975)


@cache
def _t(freedom: int) -> float:
    return float(stdtrit(freedom, 0.975))


def pooled(clusters: Clusters) -> float:
    return sum(map(sum, clusters)) / sum(map(len, clusters))


def _effective_size(clusters: Clusters) -> float:
    """From one for each task, where repeats always agree, up to one for each episode.

    Two imagined tasks, one always and one never solved, keep a small sample that happens to look uniform
    from passing for a large one.
    """
    sizes = [len(cluster) for cluster in clusters]
    total = sum(sizes)
    usual = total / len(sizes)
    shares = [*((sum(cluster) / len(cluster), len(cluster)) for cluster in clusters), (0, usual), (1, usual)]
    weight = total + 2 * usual
    centre = sum(share * size for share, size in shares) / weight
    spread = sum(size * (share - centre) ** 2 for share, size in shares) / weight
    tasks = total**2 / sum(size**2 for size in sizes)  # Kish's
    return min(total, tasks * centre * (1 - centre) / spread)


def rate_interval(clusters: Clusters) -> Interval:
    """Wilson's, at the effective sample size. Values are from 0 to 1."""
    rate, n = pooled(clusters), _effective_size(clusters)
    centre = (n * rate + _Z**2 / 2) / (n + _Z**2)
    margin = _Z * math.sqrt(n * rate * (1 - rate) + _Z**2 / 4) / (n + _Z**2)
    return (centre - margin if rate > 0 else 0.0), (centre + margin if rate < 1 else 1.0)


def mean_interval(clusters: Clusters, most: float) -> Interval:
    """Student's t with a cluster-robust error, kept between 0 and `most`."""
    tasks, mean = len(clusters), pooled(clusters)
    if tasks < 2:
        return 0.0, float(most)
    squares = math.fsum((sum(cluster) - len(cluster) * mean) ** 2 for cluster in clusters)
    margin = _t(tasks - 1) * math.sqrt(squares * tasks / (tasks - 1)) / sum(map(len, clusters))
    return max(0.0, mean - margin), min(float(most), mean + margin)


def difference_interval(differences: Sequence[float]) -> Interval:
    """Of paired rates, one difference for each task: Bonett and Price's, with Student's t.

    It imagines one more task won by each side, so that a few agreeing tasks prove nothing.
    """
    if len(differences) < 2:
        return -1.0, 1.0
    padded = [*differences, 1.0, -1.0]
    margin = _t(len(differences) - 1) * math.sqrt(pvariance(padded) / len(padded))
    return max(-1.0, fmean(padded) - margin), min(1.0, fmean(padded) + margin)


def pass_at(k: int, successes: int, tries: int) -> float:
    """The chance that any of k tries succeeds, without the bias of 1 - (1 - p)^k."""
    return 1 - pass_all(k, tries - successes, tries)


def pass_all(k: int, successes: int, tries: int) -> float:
    """pass^k: the chance that all of k tries succeed."""
    return math.comb(successes, k) / math.comb(tries, k)
