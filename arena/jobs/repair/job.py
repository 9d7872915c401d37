"""Make a broken network meet its intent again."""

from collections.abc import Sequence

from arena.job_data import Shortcut
from arena.jobs.base import Job, StageSoFar
from arena.lab.client import Lab
from arena.scoring.record import Check
from arena.task import Stage


class Repair(Job):
    """It has no checks of its own: the evidence after each step says all."""

    unmade = ()

    def shortcuts(self, stage: Stage) -> Sequence[Shortcut]:
        return stage.shortcuts  # `gate` has shown that doing nothing fails

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        return ()
