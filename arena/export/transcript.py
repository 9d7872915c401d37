"""What an agent was shown, made anew by the code that showed it. A record does not repeat the brief."""

from typing import NamedTuple

from arena.evidence import Evidence
from arena.jobs import JOBS
from arena.protocol import Finish, Observation
from arena.protocol.render import narrate, under_brief
from arena.scoring.record import Account, Step, Turn
from arena.scoring.verdicts import split, states
from arena.store.collection import Played
from arena.store.reader import StoredAgent


class Move(NamedTuple):
    """One reply of the agent's."""

    stage: int  # from 1
    number: int | None  # if it was a step
    turn: Turn
    finish: Finish | None
    seen: str | None  # what it was shown next


def stored_agent(played: Played) -> StoredAgent:
    return next(each for each in played.run.header.agents if each.name == played.record.agent)


class _Screen:
    def __init__(self, played: Played) -> None:
        self._task, self._settings = played.task, played.record.settings
        self._job = JOBS[self._task.job](self._task, self._settings)
        self._flows = [
            {str(flow): flow for flow in (*stage.intent.flows, *stage.intent.way_flows)}
            for stage in self._task.stages
        ]

    def after(
        self, stage: int, taken: int, step: Turn | None, state: Evidence, notice: str | None = None
    ) -> str:
        wrong = set(state.failing)
        # In the lab's order.
        violations = tuple(flow for name, flow in self._flows[stage].items() if name in wrong)
        result = step.model_dump(include={"output", "exit_code", "timed_out", "error"}) if step else {}
        shown = violations if self._settings.observe == "matrix" else None
        return narrate(Observation(brief="", step=taken, violations=shown, notice=notice, **result))

    def opening(self, stage: int, taken: int, step: Turn | None, state: Evidence) -> str:
        """`step` is the one that closed the stage before, if no finish did."""
        seen = self.after(stage, taken, step, state, self._job.notice(stage) if stage else None)
        brief = self._job.brief(stage)
        return under_brief(brief, seen) if stage else f"{brief.strip()}\n\n{seen}"


def _has_opened(stage: Account) -> bool:
    """A stage is on record even if the arena failed to set it up."""
    return bool(stage.steps or stage.closing or stage.ending != "arena_error")


def shown(played: Played) -> tuple[str, list[Move]]:
    """The brief with the first observation, and all that followed. Each later stage brings its own brief."""
    screen, taken = _Screen(played), 0
    moves: list[Move] = []
    for at, stage in enumerate(split(played.record)):
        if moves and _has_opened(stage):
            last = moves[-1].turn if isinstance(moves[-1].turn, Step) else None
            moves[-1] = moves[-1]._replace(seen=screen.opening(at, taken, last, stage.start))
        for step, state in zip(stage.steps, states(stage)[1:], strict=True):
            taken += 1
            moves.append(Move(at + 1, taken, step, None, screen.after(at, taken, step, state)))
        if stage.claim or stage.closing:  # where the arena closed it, no last word is made up
            finish = Finish(stage.claim, stage.answer) if stage.claim else None
            moves.append(Move(at + 1, None, stage.closing or Turn(), finish, None))
    return screen.opening(0, 0, None, played.record.start), moves
