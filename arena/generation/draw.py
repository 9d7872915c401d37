"""From a seed to gated tasks. Task 7 is the same in a draw of 10 and of 1,000."""

import os
import secrets
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

from arena import entrypoints
from arena.errors import ArenaError, InputError, unknown
from arena.faults.catalogue import Kind, kinds
from arena.generation.gates import gate
from arena.generation.plugin_faults import find_kind
from arena.generation.topology_option import choose_topology
from arena.jobs.fault_gates import Rejected
from arena.lab import features
from arena.parallel import in_order
from arena.settings import MAX_TASKS, DrawSettings
from arena.suites import SUITES
from arena.task import Task

_ATTEMPTS = 200
_REJECTIONS = 40


def fresh_seed() -> str:
    return secrets.token_hex(16)


def _wanted_kinds(settings: DrawSettings) -> list[Kind]:
    """Checks the options against each other, before any network is built."""
    if settings.suite not in SUITES:
        raise unknown("suite", settings.suite, SUITES)
    suite = SUITES[settings.suite]
    if (settings.faults or 0) > (most := len(suite.fault_count_weights)):
        limit = f"at most {most} fault{'s' * (most > 1)}" if most else "no faults"
        raise InputError(f"a {settings.suite} task has {limit}")

    if isinstance(settings.size, int) and not suite.design.takes_any_size:
        raise InputError(f"the network {suite.network} takes --size small, medium or large, and no number")

    named = []
    for name in (name for name in settings.kinds if name not in suite.drawing.requests):
        for other in (other for other in SUITES.values() if name in other.drawing.requests):
            raise InputError(f"{name} is a request; add --suite {other.name}")
        # NetArena's type stands for all of its methods.
        matches = [kind for kind in kinds().values() if name in (kind.name, kind.name.partition(":")[0])]
        if plugged := find_kind(name):
            matches = [plugged]
        if not matches:
            raise unknown(
                "fault", name, [*kinds(), *suite.drawing.requests, *entrypoints.installed(entrypoints.FAULTS)]
            )
        if not suite.takes(matches[0]):
            raise InputError(f"the fault {name} belongs to another suite; add --suite {matches[0].suite}")
        named += matches
    # A plug-in's kind is drawn only by name, so that installing one changes no seed's tasks.
    known = kinds() | {kind.name: kind for kind in sorted(named, key=lambda kind: kind.name)}
    return [kind for kind in known.values() if suite.takes(kind) and (kind in named or not named)]


class Draw:
    """Making one checks the options and the machine; `run` does the work."""

    def __init__(self, seed: str, count: int, settings: DrawSettings) -> None:
        if not 1 <= count <= MAX_TASKS:
            raise InputError(f"the number of tasks must be from 1 to {MAX_TASKS}, not {count}")
        if not 1 <= len(seed) <= 200 or not seed.isprintable():
            raise InputError("a seed must be a number, or up to 200 printable characters")
        self.seed, self.count = seed, count
        wanted = _wanted_kinds(settings)
        self.settings, self.remarks, self._sources = choose_topology(settings)
        if plugged := {kind.name: kind.theme for kind in wanted if kind.name not in kinds()}:
            self._sources["fault_plugins"] = plugged
        needs = {kind.name: sorted(features.missing().intersection(kind.needs)) for kind in wanted}
        self.unavailable = {name: ", ".join(lacking) for name, lacking in needs.items() if lacking}
        self.kinds = [kind for kind in wanted if kind.name not in self.unavailable]
        if wanted and not self.kinds:
            name, lacking = next(iter(self.unavailable.items()))
            raise ArenaError(f"{name} needs {lacking}, which this machine lacks; run `arena doctor`")

    @property
    def origin(self) -> dict[str, object]:
        """For run.json. It gives the tasks away."""
        return {
            "seed": self.seed,
            "draw": self.settings.model_dump(),
            **self._sources,
            "kinds": [kind.name for kind in self.kinds],
            "unavailable": self.unavailable,
        }

    def run(
        self, workers: int | None = None, tick: Callable[[], None] = lambda: None
    ) -> tuple[list[Task], dict[str, int]]:
        """The tasks, and how many draws the gates rejected for each reason."""
        results = in_order(self.task, range(self.count), workers, tick)
        replaced = sum((reasons for _, reasons in results), Counter[str]())
        return [task for task, _ in results], dict(replaced.most_common())

    def _fault_count(self, index: int) -> int:
        """Drawn once for the index, or the gates would favour tasks with few faults."""
        variety = len({kind.name.partition(":")[0] for kind in self.kinds})
        weights = SUITES[self.settings.suite].fault_count_weights[:variety]
        if not any(weights):  # too few kinds were named for the suite's usual number
            return variety
        return Random(f"{self.seed}/{index}").choices(range(1, len(weights) + 1), weights)[0]

    def task(self, index: int) -> tuple[Task, Counter[str]]:
        """One task, and the reasons for which the gates rejected draws before it."""
        faults = self.settings.faults or self._fault_count(index)
        replaced: Counter[str] = Counter()
        last = "the network had no place for them"
        for attempt in range(_ATTEMPTS):
            rng = Random(f"{self.seed}/{index}/{attempt}")
            if task := SUITES[self.settings.suite].draw(index, faults, self.kinds, self.settings, rng):
                try:
                    return gate(task), replaced
                except Rejected as failure:
                    replaced[failure.reason] += 1
                    last = str(failure)
            if replaced.total() == _REJECTIONS:
                break
        wanted = f"{faults} of these faults" if faults else "these requests"
        raise InputError(
            f"no task with {wanted} could be drawn ({last}); "
            "try another --topology, --size, --kind or --faults"
        )


def generate(
    seed: int | str | None = None,
    tasks: int = 1,
    *,
    suite: str = "static",
    topology: str | os.PathLike[str] | None = None,
    size: str | int | None = None,
    faults: int | None = None,
    kinds: Sequence[str] = (),
) -> list[Task]:
    """Draw tasks and prove each on a live network. The options are those of `arena generate`."""
    settings = DrawSettings(suite=suite, topology=topology, faults=faults, kinds=kinds, size=size)
    draw = Draw(fresh_seed() if seed is None else str(seed), tasks, settings)
    for remark in draw.remarks:
        warnings.warn(remark, stacklevel=2)
    return draw.run()[0]
