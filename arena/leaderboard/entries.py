"""One agent of one submission: whether replay confirms it, and the scores that it is given."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from arena.leaderboard.findings import Finding
from arena.leaderboard.submissions import Submission
from arena.scoring.statistics.rows import Score, Traits
from arena.scoring.wording import counted
from arena.settings import EpisodeSettings
from arena.store.labels import Seat

Status = Literal["confirmed", "differs", "not_replayed"]


class Entry(NamedTuple):
    submission: Submission
    agent: str
    settings: EpisodeSettings  # without `observe` where each task had its own
    findings: list[Finding]

    @property
    def counted(self) -> list[Finding]:
        return [each for each in self.findings if each.claimed.counts]

    @property
    def differing(self) -> list[Finding]:
        return [each for each in self.findings if each.difference and not each.may_be_slowness]

    @property
    def status(self) -> Status:
        if self.differing:
            return "differs"
        return "confirmed" if all(each.replayed for each in self.counted) else "not_replayed"

    @property
    def reason(self) -> str | None:
        """Why it is not confirmed."""
        among = f"of {counted(len(self.counted), 'episode')}"
        if differing := self.differing:
            first = differing[0]
            shard = f" of {first.seat[0].path.name}" * (len(self.submission.runs) > 1)
            example = f"Episode {first.number}{shard} {first.difference}."
            return f"Replay contradicts {len(differing):,} {among}. {example}"
        waiting = [each for each in self.counted if not each.replayed]
        if failed := sum(bool(each.detail) for each in waiting):
            return f"The maintainer's machine could not replay {failed:,} {among}."
        return f"Replay has not yet played {len(waiting):,} {among}." if waiting else None

    @property
    def is_reference(self) -> bool:
        """A good agent can hit on a stored repair unseen now and then, but not on most."""
        return 2 * sum(each.is_reference for each in self.counted) > len(self.counted)

    @property
    def repeats(self) -> int:
        tries = Counter(each.claimed.task.digest for each in self.counted)
        return max(self.submission.repeats, *tries.values())

    def scores(self, tasks: Sequence[Traits]) -> Iterator[Score]:
        """Every task weighs the same, and an episode that is not there earns nothing.

        Otherwise it would pay to delete a failure, to call it invalid, or to copy a success.
        """
        is_claimed, repeats, present = self.status == "not_replayed", self.repeats, Counter[str]()
        for each in self.findings:
            score = each.claimed if is_claimed else each.replayed
            if score and score.counts and not each.may_be_slowness:
                present[score.task.digest] += 1
                yield score
            else:
                yield each.claimed._replace(replaced=True)  # which keeps what it cost, and nothing else
        for task in tasks:
            lost = Score(task, "unverified", stages=(False,) * len(task.stages))
            yield from [lost] * (repeats - present[task.digest])

    def notes(self, tasks: int) -> Iterator[str]:
        planned = tasks * self.repeats
        lost = {
            "missing or invalid": planned - len(self.counted),
            "unverified": sum(e.claimed.outcome == "unverified" and not e.difference for e in self.counted),
            "not replayed": sum(not each.replayed for each in self.counted) if self.differing else 0,
            "changed by a time-out in the replay": sum(each.may_be_slowness for each in self.counted),
        }
        if found := [f"{count:,} {what}" for what, count in lost.items() if count]:
            yield f"Of {counted(planned, 'episode')}, these earn nothing: {', '.join(found)}."
        if replaced := sum(each.claimed.replaced for each in self.findings):
            yield f"The submitter played {counted(replaced, 'attempt')} again."
        if copied := sum(each.is_reference for each in self.counted):
            yield f"In {counted(copied, 'episode')} it gave the task's stored solution without a look."


def entries(
    submission: Submission, findings: Sequence[Finding], labels: Mapping[Seat, str]
) -> Iterator[Entry]:
    """Agents of one name are one, if they had the same limits: the maintainer gave the name or the shards.

    As in a report, one that merely has the name which a label gives to another stays apart from it.
    """
    given = {name for (run, _), name in labels.items() if run in submission.runs}
    groups: dict[tuple[str, bool, EpisodeSettings], list[Finding]] = defaultdict(list)
    for each in findings:
        if limits := submission.limits.get(stored := each.seat[1]):
            name = labels.get(each.seat, stored + " (as submitted)" * (stored in given))
            groups[name, each.seat in labels, limits].append(each)
    return (Entry(submission, agent, limits, own) for (agent, _, limits), own in groups.items())
