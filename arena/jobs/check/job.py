"""Write a regression test, which is then run on copies of the network that the agent has not seen."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import starmap
from typing import NamedTuple

from arena.errors import ArenaError, TaskError
from arena.evidence import Evidence
from arena.jobs import fault_gates
from arena.jobs.base import Job, StageSoFar, check_unless, what_changed
from arena.jobs.check.data import PATH, UNRELATED, CheckStage, Variant
from arena.jobs.check.draw import DRAWING
from arena.lab import features
from arena.lab.client import Lab, Reading
from arena.lab.limits import FILE_BYTES
from arena.protocol import Command
from arena.scoring.record import Check
from arena.settings import EpisodeSettings
from arena.task import Stage, Task

MOST_SCRIPTS = 3
_TRIES = 5
_COPIES_AT_ONCE = 6
_HARMLESS = "harmless"


class _Run(NamedTuple):
    """Of a test on one copy."""

    passes: bool
    change: str | None
    is_sure: bool


class Regression(Job[CheckStage]):
    stage_type, drawing = CheckStage, DRAWING

    def __init__(self, task: Task, settings: EpisodeSettings) -> None:
        super().__init__(task, settings)
        self._outage = self.stages[0].outage
        self._last: tuple[Mapping[str, bytes], tuple[Check, ...]] | None = None

    def _copy(self, variant: Variant) -> Lab:
        return fault_gates.lab_after(self.task, variant.commands, "a variant's command failed")

    def _is_as_claimed(self, variant: Variant, reading: Reading, start: Evidence) -> bool:
        failing = set(reading.evidence.failing)
        if not variant.passes:
            return not failing.isdisjoint(self._outage.covered)
        if variant.check != UNRELATED:
            return reading.evidence.meets_intent
        flow = self.stages[0].flow
        assert flow
        # Judged by all that fails at the start, since a test may try more than a plain one can.
        own = {str(each) for each in reading.violations if each.src == flow.src}
        return own.isdisjoint(start.failing) and not own.isdisjoint(reading.evidence.lost)

    def gate(self) -> tuple[Stage, ...]:
        if not features.is_installed("ping"):
            raise ArenaError("the reference tests of `check` need ping; install iputils-ping")
        stage = fault_gates.gate(self.task)
        assert stage.proof
        if not set(self._outage.covered) <= set(stage.proof.start.failing):
            raise fault_gates.Rejected("the fault does not cause the outage")
        for variant in self._outage.variants:
            with self._copy(variant) as lab:
                if not self._is_as_claimed(variant, lab.probe(), stage.proof.start):
                    raise fault_gates.Rejected("a variant is not what it should be", variant.text)
        return (stage,)

    def facts(self, number: int) -> dict[str, object]:
        return {
            "flow": self.stages[0].flow,
            "is_named": not self._outage.flows,
            "path": PATH,
            "most": MOST_SCRIPTS,
            "checks": [each.check for each in self._outage.variants],
        }

    def _run(self, lab: Lab, machines: Iterable[str]) -> _Run:
        """Each script, even after one has failed, since it might do harm only then."""
        state, passes, change = lab.probe().evidence, True, None  # settled, and with cold caches
        shortages = lab.shortages()
        for machine in machines:
            command = Command(machine, PATH)
            result = lab.run(command, self.settings.command_seconds, watched=True)
            passes &= not (result.exit_code or result.timed_out or result.over_caps)
            change = change or what_changed(command, result, state, state)
        # A real ping, unlike the probe's, fails when another network has filled a shared buffer.
        is_sure = passes or lab.shortages() == shortages
        return _Run(passes, change or what_changed(command, result, state, lab.probe().evidence), is_sure)

    def _tried(self, scripts: Mapping[str, bytes], variant: Variant) -> _Run:
        for _ in range(_TRIES):
            try:
                with self._copy(variant) as lab:
                    for machine, script in scripts.items():  # before any of them can plant a link
                        lab.write(machine, PATH, script)
                    run = self._run(lab, scripts)
            except fault_gates.Rejected as failure:
                raise TaskError(f"task {self.task.id} cannot be checked: {failure}") from None
            if run.is_sure:
                break
        return run

    def _problems(self, scripts: Mapping[str, bytes]) -> dict[str, str | None]:
        """For each check, the first."""
        variants = self._outage.variants
        found: dict[str, str | None] = dict.fromkeys([*(each.check for each in variants), _HARMLESS])
        if not 1 <= len(scripts) <= MOST_SCRIPTS:
            return dict.fromkeys(found, f"{len(scripts) or 'no'} machines have a {PATH}")
        if max(map(len, scripts.values())) >= FILE_BYTES:
            return dict.fromkeys(found, f"{PATH} is too large")
        with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:  # a test that fails mostly waits
            runs = list(pool.map(partial(self._tried, scripts), variants))
        for variant, run in reversed(list(zip(variants, runs, strict=True))):
            if run.passes != variant.passes:
                found[variant.check] = f"it {'passes' if run.passes else 'fails'} where {variant.text}"
            if run.change:
                found[_HARMLESS] = f"it {run.change} where {variant.text}"
        return found

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        left = lab.read(PATH)
        scripts = {node.name: left[node.name] for node in self.task.network.nodes if node.name in left}
        if not self._last or self._last[0] != scripts:  # or --stop-on-fix would give a flaky test many tries
            self._last = scripts, tuple(starmap(check_unless, self._problems(scripts).items()))
        return self._last[1]
