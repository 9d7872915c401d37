"""Make a broken network meet its intent again."""

from collections.abc import Sequence

from arena.jobs.base import Job, StageSoFar
from arena.jobs.repair.draw import DRAWING
from arena.lab.client import Lab
from arena.scoring.record import Check
from arena.task import Shortcut, Stage


class Repair(Job[Stage]):
    """It has no checks of its own: the evidence after each step says all."""

    stage_type, drawing = Stage, DRAWING
    restores, unmade = True, ()

    def shortcuts(self, stage: Stage) -> Sequence[Shortcut]:
        return stage.shortcuts  # `gate` has shown that doing nothing fails

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        return ()
