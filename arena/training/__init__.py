"""Episodes for a trainer: text in, text out, and a reward from the verdicts. It needs no extra."""

from arena.training.environment import Environment, Transition

__all__ = ["Environment", "Transition"]
