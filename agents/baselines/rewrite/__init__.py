"""The `rewrite` baseline: the strongest script that the brief alone allows. It is there to attack the score.

It sends every machine its whole plan, whatever is wrong, and never reads what a command prints. `script`
says what one machine gets, with `routing` and `filtering` for the two hard parts, and `Rewrite` the order.
"""

from arena.agents.baselines.rewrite.rewrite import Rewrite

__all__ = ["Rewrite"]
