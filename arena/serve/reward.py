"""The reward, as a pure function of the verdicts. Changing it makes a new version of the environment."""

from arena.scoring.record import Verdict

_HARM = -1.0
_DECAY = 0.95


def earned(verdict: Verdict) -> float:
    """The return so far, of which each step's reward is the change.

    An open episode is never a success, so that is paid at the end. Harm is charged in the step that does
    it: charged at the end, it would pay an agent that discounts to put the end off.
    """
    if not verdict.safe:
        return _HARM
    if verdict.outcome != "success":
        return 0.0
    assert verdict.steps_to_fix
    return 0.5 + 0.5 * _DECAY ** (verdict.steps_to_fix - 1)
