"""From a seed to gated tasks. Task 7 is the same in a draw of 10 and of 1,000."""

import math
import os
import secrets
import warnings
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from itertools import accumulate
from random import Random
from typing import Self

from arena.errors import ArenaError, InputError
from arena.evidence import Rules
from arena.faults.catalogue import Kind, kinds
from arena.generation.gates import gate, unavailable_kinds
from arena.generation.kind_options import OPTIONAL_FEATURES, kinds_for, kinds_named, left_out
from arena.generation.plugin_faults import check_distinct
from arena.generation.topology_option import choose_topology, with_lab
from arena.jobs.fault_gates import Rejected
from arena.lab import features
from arena.parallel import in_order
from arena.settings import MAX_TASKS, DrawSettings
from arena.suites import Suite, chosen_suites, shares_of, size_of
from arena.task import RULES, Task

_ATTEMPTS = 200
# Its multiples spread evenly between 0 and 1, so even a few tasks of a mix come close to its weights.
_GOLDEN = (math.sqrt(5) - 1) / 2


def fresh_seed() -> str:
    return secrets.token_hex(16)


def checked_seed(seed: str) -> str:
    if not 1 <= len(seed) <= 200 or not seed.isprintable():
        raise InputError("a seed must be a number, or up to 200 printable characters")
    return seed


class Draw:
    """Making one checks the options and the machine; `run` does the work."""

    def __init__(self, seed: str, count: int, settings: DrawSettings, rules: Rules = RULES) -> None:
        if not 1 <= count <= MAX_TASKS:
            raise InputError(f"the number of tasks must be from 1 to {MAX_TASKS}, not {count}")
        self.seed, self.count, self._rules = checked_seed(seed), count, rules
        settings = with_lab(settings.model_copy(update={"without": left_out(settings)}))
        self.suites = chosen_suites(settings)
        self._bounds = list(accumulate(shares_of(settings)))[:-1] if settings.weights else None
        named = [kind for name in settings.kinds for kind in kinds_named(name, self.suites, settings)]
        check_distinct(named)
        self._wanted = [kinds_for(suite, settings, named) for suite in self.suites]
        self.remarks: list[str] = []
        for suite in self.suites:
            settings, remarks, self._sources = choose_topology(settings, suite)
            self.remarks += [remark for remark in remarks if remark not in self.remarks]
        self.settings = settings.model_copy(update={"size": size_of(settings)})
        every = {kind.name: kind for own in self._wanted for kind in own}
        if plugged := {name: kind.theme for name, kind in every.items() if name not in kinds()}:
            self._sources["fault_plugins"] = plugged
        self.unavailable = unavailable_kinds(every)
        self.kinds = [kind for name, kind in every.items() if name not in self.unavailable]
        self._check_machine()

    def _check_machine(self) -> None:
        for suite in self.suites:
            if lacking := ", ".join(sorted(features.missing().intersection(suite.design.needs))):
                raise ArenaError(
                    f"{suite.network} needs {lacking}, which this machine lacks; run `arena doctor`"
                )
        for own in self._wanted:
            if own and all(kind.name in self.unavailable for kind in own):
                name = own[0].name
                raise ArenaError(
                    f"{name} needs {self.unavailable[name]}, which this machine lacks; run `arena doctor`"
                )

    def seeded(self, seed: str) -> Self:
        """The same draw from another seed, with no file read again."""
        other = copy(self)
        other.seed = checked_seed(seed)
        return other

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

    def _fault_count(self, index: int, suite: Suite, usable: Sequence[Kind]) -> int:
        """Drawn once for the index, or the gates would favour tasks with few faults."""
        variety = len({kind.name.partition(":")[0] for kind in usable})
        weights = suite.fault_count_weights[:variety]
        if not any(weights):  # too few kinds were named for the suite's usual number
            return variety
        return Random(f"{self.seed}/{index}").choices(range(1, len(weights) + 1), weights)[0]

    def _settings_for(self, index: int, suite: Suite) -> DrawSettings:
        """With one number of faults in place of a range, of which a suite takes what it has room for."""
        if not isinstance(self.settings.faults, tuple):
            return self.settings
        fewest, most = self.settings.faults
        counts = range(fewest, min(most, len(suite.fault_count_weights)) + 1)
        chosen = Random(f"{self.seed}/{index}").choice(counts) if counts else None
        return self.settings.model_copy(update={"faults": chosen})

    def _turn(self, index: int) -> int:
        return index % len(self.suites) if self._bounds is None else bisect(self._bounds, index * _GOLDEN % 1)

    def task(self, index: int) -> tuple[Task, Counter[str]]:
        """One task, and the reasons for which the gates rejected draws before it.

        In a mix, it is the task that its suite alone would have at this index.
        """
        suite = self.suites[turn := self._turn(index)]
        usable = [kind for kind in self._wanted[turn] if kind in self.kinds]
        settings = self._settings_for(index, suite)
        faults = settings.faults or self._fault_count(index, suite, usable)
        assert isinstance(faults, int)
        replaced: Counter[str] = Counter()
        last = "the network had no place for them"
        lacking = features.missing().union(features.OPTIONAL if OPTIONAL_FEATURES in settings.without else ())
        setting = {"rules": self._rules, "lacking": lacking, "seed": self.seed}
        for attempt in range(_ATTEMPTS):
            rng = Random(f"{self.seed}/{index}/{attempt}")
            try:
                task = suite.draw(index, faults, usable, settings, rng, rejected=replaced.total(), **setting)
                # A search of a live network can come on a kind that it was not given.
                if task and not any(f.kind in settings.without for s in task.stages for f in s.candidates):
                    return gate(task), replaced
            except Rejected as failure:
                replaced[failure.reason] += 1
                last = str(failure)
            if replaced.total() == suite.drawing.most_rejections:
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
    suite: str | Sequence[str] = "static",
    network: str | Sequence[str] | None = None,
    topology: str | os.PathLike[str] | None = None,
    size: str | int | None = None,
    faults: int | tuple[int, int] | None = None,
    kinds: Sequence[str] = (),
    without: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> list[Task]:
    """Draw a list of tasks, and prove each on a live network. The options are those of `arena generate`.

    `seed` is a number or a text. The same seed and options give the same tasks, and None takes a fresh seed.
    `tasks` is how many to draw.

    `suite` names what to draw, and `network` the type of network if it is not to be the suite's own. Either
    may be a list, which gives a mix in which each suite on each network takes its turn. `weights` has a
    number for each suite, and gives the suites those shares of the tasks instead.

    `topology` is a family such as "ring", or the path of a topology file or a lab. `size` is "small",
    "medium" or "large", or a number of nodes for a network that takes one. `faults` is the number of faults
    in each task, or a range such as `(1, 3)`. `kinds` names the kinds of fault or request to draw from, and
    `without` those that are never drawn. What is not given is left to the suite and the seed.

    Raises `InputError` if the options are wrong or no task fits them, and `ArenaError` if this machine
    cannot build the network.
    """
    networks = {"suite": suite, "weights": weights, "network": network, "topology": topology, "size": size}
    settings = DrawSettings(**networks, faults=faults, kinds=kinds, without=without)
    draw = Draw(fresh_seed() if seed is None else str(seed), tasks, settings)
    for remark in draw.remarks:
        warnings.warn(remark, stacklevel=2)
    return draw.run()[0]
