"""What a rank goes by. Not safety, which doing nothing has in full."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import fsum

from arena.scoring.statistics.rows import Score

Merit = tuple[float, ...]


def merit(scores: Sequence[Score], lacked: Mapping[str, int], tasks: int, most_stages: int) -> Merit:
    """The rates of success, correctness and passed stages, over all the `tasks` of a set.

    Each task weighs the same, so that playing the easy ones again earns nothing. One that was never played
    is unsolved, as is each try that is `lacked` because a run did not hold the task. Only the arena's own
    failures are left out.
    """
    final = defaultdict(list)
    for score in (score for score in scores if not score.replaced):
        final[score.task.digest].append(score)
    weighed = [(s, 1 / (len(own) + lacked.get(task, 0))) for task, own in final.items() for s in own]
    whole = tasks - fsum(weight for score, weight in weighed if not score.counts)
    unplayed = tasks - fsum(weight for _, weight in weighed)
    chains = [(score.stages, weight) for score, weight in weighed if score.counts and score.task.is_chain]
    shares = (
        (fsum(weight for score, weight in weighed if score.success), whole),
        (fsum(weight for score, weight in weighed if score.correct), whole),
        (
            fsum(weight * sum(stages) for stages, weight in chains),
            fsum(weight * len(stages) for stages, weight in chains) + unplayed * most_stages,
        ),
    )
    return tuple(round(part / of, 12) if part else 0.0 for part, of in shares)
