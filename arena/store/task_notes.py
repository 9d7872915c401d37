"""Says in words which tasks were added up, left out or never played."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations

from arena.scoring.statistics.rows import Traits
from arena.scoring.statistics.summary import LEAST_COVERAGE
from arena.scoring.wording import counted, listed
from arena.store.task_sets import Piece, Round, TaskSet


def _agents(rounds: Iterable[Round | Piece]) -> list[str]:
    return sorted({each.agent for each in rounds})


def _of_a_round(each: Round, size: int, left_out: frozenset[str]) -> Iterator[str]:
    """Each goes on from the names of the agents of which it is true."""
    tasks, pieces = counted(size, "task"), len({piece.tasks for piece in each.pieces})
    if pieces > 1:
        yield f"{pieces} runs on different tasks are added up as parts of one set of {tasks}."
    if absent := each.absent_shards:
        some = f"shard {absent[0]} is" if len(absent) == 1 else f"shards {listed(absent)} are"
        yield f"{some} missing, so this is no score on all {tasks}. `arena report DIR...` adds shards up."
    elif (lacking := size - len(each.tasks | left_out)) and each.pieces[0].size + len(left_out) < size:
        yield f"{lacking:,} of the set's {tasks} are in none of these runs, and count as not played."
    if len(set(each.tries.values())) > 1:
        yield "some tasks are in more runs than others, and weigh more in the rates, though not in the rank."


def _of_a_set(found: TaskSet, traits: Mapping[str, Traits]) -> Iterator[str]:
    left_out, size, said = found.left_out(), found.size, defaultdict(list)
    gaps = defaultdict(list)
    for each in found.rounds:
        for words in _of_a_round(each, size, left_out):
            said[words].append(each)
        if gap := left_out - each.tasks:
            gaps[tuple(sorted(traits[digest].id for digest in gap))].append(each)
    yield from sorted(f"For {listed(_agents(rounds))}, {words}" for words, rounds in said.items())
    if left_out:
        lacks = (
            f"a run of {listed(_agents(rounds))} lacks {counted(len(ids), 'task')} ({listed(ids)})"
            for ids, rounds in sorted(gaps.items())
        )
        yield (
            f"The figures of {listed(_agents(found.rounds))} are on {size - len(left_out):,} of "
            f"{counted(size, 'task')}, since {'; '.join(lacks)}. "
            f"The rank is on all {size:,}, with a task that an agent lacks counted as unsolved."
        )


def _of_a_part(whole: TaskSet, part: TaskSet) -> Iterator[str]:
    outsiders = sorted({*_agents(part.rounds)} - {*_agents(whole.rounds)})
    if outsiders and part.tasks and part.size < LEAST_COVERAGE * whole.size and part.tasks < whole.tasks:
        yield (
            f"The {counted(len(part.tasks), 'task')} of {listed(outsiders)} are too few of the "
            f"{whole.size:,} of {listed(_agents(whole.rounds))} to share a cohort. "
            "Add the runs that have the rest, or use `arena compare` on the tasks that they share."
        )


def _may_be_halves(one: TaskSet, other: TaskSet, traits: Mapping[str, Traits]) -> bool:
    """Nothing in two pieces of a task file shows that they were once one."""
    pieces = [*one.pieces, *other.pieces]
    suites, others = ({traits[digest].suite for digest in each.tasks} for each in (one, other))
    return (
        all(getattr(piece.run.header, "task_file", None) and not piece.shard for piece in pieces)
        and len({piece.run.header.settings for piece in pieces}) == 1
        and not {piece.seat for piece in one.pieces}.isdisjoint(piece.seat for piece in other.pieces)
        and one.tasks.isdisjoint(other.tasks)
        and not suites.isdisjoint(others)
    )


def task_notes(sets: Sequence[TaskSet], traits: Mapping[str, Traits]) -> Iterator[str]:
    """`traits` has every task, by its digest."""
    for found in sets:
        yield from _of_a_set(found, traits)
    for whole, part in permutations(sets, 2):
        yield from _of_a_part(whole, part)
    if any(_may_be_halves(one, other, traits) for one, other in combinations(sets, 2)):
        yield (
            "Runs on different task files are in different cohorts. If the files are parts of one set, "
            "`arena report --one-set DIR...` adds them up."
        )
