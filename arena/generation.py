"""From a seed to gated tasks. Task 7 is the same in a draw of 10 and of 1,000."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from arena.errors import ArenaError, InputError, unknown
from arena.faults.catalogue import Kind, kinds
from arena.gates import prove, unavailable_kinds
from arena.jobs.repair import Rejected
from arena.parallel import default_workers, in_order
from arena.settings import MAX_TASKS, DrawSettings
from arena.suites import SUITES
from arena.task import Task

_ATTEMPTS = 200
_NO_PLACE = "the network had no place for the faults"


class Drawn(NamedTuple):
    tasks: list[Task]
    replaced: dict[str, int]  # why draws failed the gates, and how many did
    unavailable: dict[str, str]  # the kinds that could not be drawn here, and what each lacks


def fresh_seed() -> str:
    return secrets.token_hex(16)


def _wanted_kinds(settings: DrawSettings) -> list[Kind]:
    """Checks the options against each other, before any network is built."""
    if settings.suite not in SUITES:
        raise unknown("suite", settings.suite, SUITES)
    suite = SUITES[settings.suite]
    if settings.topology is not None and settings.topology not in suite.topologies:
        raise unknown(f"{settings.suite} topology", settings.topology, suite.topologies)
    if (settings.faults or 1) > len(suite.fault_count_weights):
        raise InputError(f"a {settings.suite} task has at most {len(suite.fault_count_weights)} faults")
    named = []
    for name in settings.kinds:
        # NetArena's type stands for all of its methods.
        matches = [kind for kind in kinds().values() if name in (kind.name, kind.name.partition(":")[0])]
        if not matches:
            raise unknown("fault", name, kinds())
        if matches[0].suite != settings.suite:
            raise InputError(f"the fault {name} belongs to another suite; add --suite {matches[0].suite}")
        named += matches
    return [
        kind for kind in kinds().values() if kind.suite == settings.suite and (kind in named or not named)
    ]


def _draw_one(
    seed: str, index: int, allowed: Sequence[Kind], settings: DrawSettings
) -> tuple[Task, Counter[str]]:
    suite = SUITES[settings.suite]
    # Drawn once for the index, or the gates would favour tasks with few faults.
    weights = suite.fault_count_weights[: len({kind.name.partition(":")[0] for kind in allowed})]
    count = settings.faults or Random(f"{seed}/{index}").choices(range(1, len(weights) + 1), weights)[0]
    replaced: Counter[str] = Counter()
    last = _NO_PLACE
    for attempt in range(_ATTEMPTS):
        if task := suite.draw(index, count, allowed, settings, Random(f"{seed}/{index}/{attempt}")):
            try:
                return prove(task), replaced
            except Rejected as failure:
                replaced[failure.reason] += 1
                last = str(failure)
    raise InputError(
        f"no task with {count} of these faults was found in {_ATTEMPTS} draws ({last}); "
        "try another --topology, --size, --kind or --faults"
    )


def draw(
    seed: str, count: int, settings: DrawSettings, workers: int, tick: Callable[[], None] = lambda: None
) -> Drawn:
    if not 1 <= count <= MAX_TASKS:
        raise InputError(f"the number of tasks must be from 1 to {MAX_TASKS}, not {count}")
    if not 1 <= len(seed) <= 200 or not seed.isprintable():
        raise InputError("a seed must be a number, or up to 200 printable characters")
    wanted = _wanted_kinds(settings)
    unavailable = {name: why for name, why in unavailable_kinds().items() if kinds()[name] in wanted}
    allowed = [kind for kind in wanted if kind.name not in unavailable]
    if not allowed:
        name, lacking = next(iter(unavailable.items()))
        raise ArenaError(f"{name} needs {lacking}, which this kernel lacks; run `arena doctor`")
    results = in_order(lambda index: _draw_one(seed, index, allowed, settings), range(count), workers, tick)
    replaced = sum((reasons for _, reasons in results), Counter[str]())
    return Drawn([task for task, _ in results], dict(replaced.most_common()), unavailable)


def generate(
    seed: int | str | None = None,
    tasks: int = 1,
    *,
    suite: str = "static",
    topology: str | None = None,
    size: str = "small",
    faults: int | None = None,
    kinds: Sequence[str] = (),
) -> list[Task]:
    """Draw tasks and prove each on a live network. The options are those of `arena generate`."""
    settings = DrawSettings(suite=suite, topology=topology, size=size, faults=faults, kinds=kinds)
    return draw(fresh_seed() if seed is None else str(seed), tasks, settings, default_workers()).tasks
