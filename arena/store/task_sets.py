"""Which runs played one set of tasks, whole or in pieces. Tasks are their digests here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from arena.scoring.statistics.summary import LEAST_COVERAGE
from arena.store.reader import Shard, StoredRun

Tasks = frozenset[str]


class Piece(NamedTuple):
    """The tasks that one run gave to one of its agents."""

    run: StoredRun
    seat: str  # the agent's name in that run
    agent: str  # and in the summary
    tasks: Tasks

    @property
    def shard(self) -> Shard | None:
        return self.run.header.shard

    @property
    def size(self) -> int:
        """A served run stores a task only once it is played, so it may have planned more than it holds."""
        return max(self.run.header.tasks, len(self.tasks))

    @property
    def refused(self) -> int:
        """How many tasks of its file failed their gates on that machine."""
        return len(self.run.header.table("left_out"))


def _union(pieces: Iterable[Piece]) -> Tasks:
    return frozenset().union(*(piece.tasks for piece in pieces))


def _distinct(pieces: Iterable[Piece]) -> list[Piece]:
    return list({piece.tasks: piece for piece in pieces}.values())


def _absent_shards(shards: Sequence[Shard]) -> list[str]:
    """As K/N. None is absent if the whole is covered by any one way of cutting it."""
    present = {(shard.number, shard.of) for shard in shards}
    ways = [
        [f"{k}/{of}" for k in range(1, of + 1) if (k, of) not in present]
        for of in sorted({shard.of for shard in shards})
    ]
    return min(ways, key=len)


class Round(NamedTuple):
    """One agent's way through a set: a run of all of it, or the pieces that add up to one."""

    pieces: list[Piece]

    @property
    def agent(self) -> str:
        return self.pieces[0].agent

    @property
    def tasks(self) -> Tasks:
        return _union(self.pieces)

    @property
    def tries(self) -> Counter[str]:
        """How often each task was planned."""
        found: Counter[str] = Counter()
        for piece in self.pieces:
            found.update(dict.fromkeys(piece.tasks, piece.run.header.repeats))
        return found

    @property
    def repeats(self) -> int:
        return max([*self.tries.values(), *(piece.run.header.repeats for piece in self.pieces)])

    def _wholes(self) -> Iterator[tuple[list[Shard], list[Piece]]]:
        for whole in sorted({piece.shard.whole for piece in self.pieces if piece.shard}):
            own = {piece: piece.shard for piece in self.pieces if piece.shard and piece.shard.whole == whole}
            yield list(own.values()), list(own)

    @property
    def absent_shards(self) -> list[str]:
        if self.size == len(self.tasks):  # as when one was played in smaller ones
            return []
        return [name for shards, _ in self._wholes() for name in _absent_shards(shards)]

    @property
    def size(self) -> int:
        """With the tasks that were planned and that none of its folders holds."""
        unseen = sum(piece.size - len(piece.tasks) for piece in _distinct(self.pieces) if not piece.shard)
        for shards, pieces in self._wholes():
            if _absent_shards(shards) or any(piece.size > len(piece.tasks) for piece in pieces):
                refused = sum(piece.refused for piece in _distinct(pieces))
                unseen += max(0, max(shard.tasks for shard in shards) - len(_union(pieces)) - refused)
        return len(self.tasks) + unseen

    def is_unfinished(self, whole: Tasks) -> bool:
        """Whether what it lacks is still to be played, and was not left out."""
        if self.size > len(self.tasks):
            return True
        if all(piece.shard for piece in self.pieces):
            return False
        pieces = _distinct(self.pieces)
        return len(pieces) > 1 and len(whole - self.tasks) > sum(piece.refused for piece in pieces)


@dataclass
class TaskSet:
    rounds: list[Round] = field(default_factory=list)

    @property
    def pieces(self) -> list[Piece]:
        return [piece for each in self.rounds for piece in each.pieces]

    @property
    def tasks(self) -> Tasks:
        return _union(self.pieces)

    @property
    def size(self) -> int:
        """With the tasks that were planned and that no folder holds."""
        return max([len(self.tasks), *(each.size for each in self.rounds)])

    def left_out(self) -> Tasks:
        """The few tasks that some agent was not given, and on which none is therefore compared."""
        whole, found = self.tasks, frozenset[str]()
        gaps = [whole - each.tasks for each in self.rounds if not each.is_unfinished(whole)]
        for gap in sorted(gaps, key=lambda gap: (len(gap), sorted(gap))):
            if len(whole - found - gap) >= LEAST_COVERAGE * len(whole):
                found |= gap
        return found

    def is_like(self, other: "TaskSet") -> bool:
        """Whether all but a few tasks are the same. One that `other` has yet to play may be one of these."""
        own, theirs, size, their_size = self.tasks, other.tasks, self.size, other.size
        if (own, size) == (theirs, their_size):
            return True
        shared = len(own & theirs)
        at_best = shared + min(their_size - len(theirs), size - shared)
        most = max(len(own | theirs), size, their_size)
        return shared >= max(1, LEAST_COVERAGE * len(theirs)) and at_best >= LEAST_COVERAGE * most


def _in_order(sets: Iterable[TaskSet]) -> list[TaskSet]:
    """The largest first, and never by the order of the folders."""
    return sorted(sets, key=lambda each: (-len(each.tasks), -each.size, sorted(each.tasks)))


def _as_declared(pieces: Sequence[Piece]) -> list[TaskSet]:
    """The shards of a whole together, and every other run's tasks by themselves."""
    found: dict[object, dict[object, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces:
        if piece.shard:
            found[piece.shard.whole][piece.agent].append(piece)
        else:
            found[piece.tasks, piece.size][piece.run, piece.seat].append(piece)
    return [TaskSet([Round(each) for each in rounds.values()]) for rounds in found.values()]


def _alike_together(sets: Iterable[TaskSet]) -> list[TaskSet]:
    found: list[tuple[TaskSet, TaskSet]] = []  # the largest of each, and all of it
    for each in _in_order(sets):
        for largest, joined in found:
            if largest.is_like(each) and len(largest.tasks) >= LEAST_COVERAGE * len(
                joined.tasks | each.tasks
            ):
                joined.rounds += each.rounds
                break
        else:
            found.append((each, TaskSet([*each.rounds])))
    return [joined for _, joined in found]


def _side_by_side(pieces: Iterable[Piece], whole: Tasks) -> list[Piece]:
    """Those within `whole` that do not overlap, the largest first. Repeats of one piece stay together."""
    taken: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: (-len(piece.tasks), sorted(piece.tasks))):
        fits = all(piece.tasks == other.tasks or piece.tasks.isdisjoint(other.tasks) for other in taken)
        if fits and 2 * len(piece.tasks & whole) > len(piece.tasks):
            taken.append(piece)
    return taken


def _gather(target: TaskSet, smaller: Sequence[TaskSet]) -> None:
    """Moves to `target` the runs of an agent that are pieces of it, as those of a file cut by hand are."""
    whole = target.tasks

    def loose(agent: str) -> list[Piece]:
        return [p for each in smaller for p in each.pieces if p.agent == agent and not p.shard]

    def take(pieces: list[Piece]) -> list[Piece]:
        for each in smaller:
            rest = ([piece for piece in other.pieces if piece not in pieces] for other in each.rounds)
            each.rounds = [Round(own) for own in rest if own]
        return pieces

    # A piece may be so large that it passed for the whole.
    for each in sorted(target.rounds, key=lambda each: sorted(each.tasks)):
        if each.absent_shards:  # their tasks are counted already
            continue
        gap = whole - each.tasks
        rest = _side_by_side((piece for piece in loose(each.agent) if piece.tasks <= gap), whole)
        each.pieces.extend(take(_distinct(rest)))
    for agent in sorted({piece.agent for each in smaller for piece in each.pieces}):
        while len(_distinct(found := _side_by_side(loose(agent), whole))) > 1:
            covered = _union(found)
            is_whole = len(covered & whole) >= LEAST_COVERAGE * len(whole)
            # Beside a whole round, a part of one would only weigh some tasks more.
            is_extra = not is_whole and any(each.agent == agent for each in target.rounds)
            if is_extra or len(whole) < LEAST_COVERAGE * len(whole | covered):
                break
            target.rounds.append(Round(take(found)))


def _all_as_one(pieces: Sequence[Piece]) -> TaskSet:
    own = defaultdict(list)
    for piece in pieces:
        own[piece.agent].append(piece)
    return TaskSet([Round(each) for each in own.values()])


def task_sets(pieces: Sequence[Piece], as_one: bool) -> list[TaskSet]:
    """Each piece is in exactly one. `as_one` is the user's word that all the tasks are one set."""
    families = defaultdict(list)
    for piece in pieces:
        # Runs under other limits are never compared, so neither may they narrow each other's tasks.
        header = piece.run.header
        families[header.scorer, header.settings.max_steps, header.settings.command_seconds].append(piece)
    found = []
    for family in families.values():
        sets = [_all_as_one(family)] if as_one else _alike_together(_as_declared(family))
        for at, target in enumerate(sets, start=1):
            _gather(target, sets[at:])
        found += [each for each in sets if each.rounds]
    return _in_order(found)
