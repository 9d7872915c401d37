"""Write a regression test, which is then run on copies of the network that the agent has not seen."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from arena.errors import ArenaError, TaskError
from arena.jobs import fault_gates
from arena.jobs.base import Job, StageSoFar, check_unless
from arena.jobs.check.data import PATH, CheckStage, Variant
from arena.jobs.check.draw import DRAWING
from arena.lab import features
from arena.lab.client import Lab
from arena.lab.limits import FILE_BYTES
from arena.protocol import Command
from arena.scoring.record import Check
from arena.settings import EpisodeSettings
from arena.task import Stage, Task

MOST_SCRIPTS = 3
_TRIES = 5


class Regression(Job[CheckStage]):
    stage_type, drawing = CheckStage, DRAWING

    def __init__(self, task: Task, settings: EpisodeSettings) -> None:
        super().__init__(task, settings)
        self._outage = self.stages[0].outage
        self._last: tuple[Mapping[str, bytes], tuple[Check, ...]] | None = None

    def _copy(self, variant: Variant) -> Lab:
        return fault_gates.lab_after(self.task, variant.commands, "a variant's command failed")

    def gate(self) -> tuple[Stage, ...]:
        if not features.is_installed("ping"):
            raise ArenaError("the reference tests of `check` need ping; install iputils-ping")
        stage = fault_gates.gate(self.task)
        for variant in self._outage.variants:
            with self._copy(variant) as lab:
                state = lab.probe().evidence
            if not (state.meets_intent if variant.passes else self._outage.flow in state.failing):
                raise fault_gates.Rejected("a variant is not what it should be", variant.text)
        return (stage,)

    def facts(self, number: int) -> dict[str, object]:
        return {
            "flow": self.stages[0].flow,
            "path": PATH,
            "most": MOST_SCRIPTS,
            "checks": [each.check for each in self._outage.variants],
        }

    def _passes(self, lab: Lab, machine: str) -> bool:
        result = lab.run(Command(machine, PATH), self.settings.command_seconds)
        return not (result.exit_code or result.timed_out or result.over_caps)

    def _problem(self, scripts: Mapping[str, bytes], variant: Variant) -> str | None:
        for _ in range(_TRIES):
            try:
                with self._copy(variant) as lab:
                    for machine, script in scripts.items():  # before any of them can plant a link
                        lab.write(machine, PATH, script)
                    lab.probe()  # settled, and with cold caches
                    shortages = lab.shortages()
                    passes = all(self._passes(lab, machine) for machine in scripts)
                    # A real ping, unlike the probe's, fails when another network has filled a shared buffer.
                    if passes or lab.shortages() == shortages:
                        break
            except fault_gates.Rejected as failure:
                raise TaskError(f"task {self.task.id} cannot be checked: {failure}") from None
        return (
            None if passes == variant.passes else f"it {'passes' if passes else 'fails'} where {variant.text}"
        )

    def _try(self, scripts: Mapping[str, bytes]) -> list[str | None]:
        variants = self._outage.variants
        if not 1 <= len(scripts) <= MOST_SCRIPTS:
            return [f"{len(scripts) or 'no'} machines have a {PATH}"] * len(variants)
        if max(map(len, scripts.values())) >= FILE_BYTES:
            return [f"{PATH} is too large"] * len(variants)
        with ThreadPoolExecutor(len(variants)) as pool:  # a test that fails mostly waits
            return list(pool.map(partial(self._problem, scripts), variants))

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        scripts = lab.read(PATH)
        if not self._last or self._last[0] != scripts:  # or --stop-on-fix would give a flaky test many tries
            problems: dict[str, str | None] = {}
            for variant, problem in zip(self._outage.variants, self._try(scripts), strict=True):
                problems[variant.check] = problems.get(variant.check) or problem
            self._last = scripts, tuple(check_unless(name, why) for name, why in problems.items())
        return self._last[1]
