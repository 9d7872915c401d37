"""The `expert` baseline: a rule-based troubleshooter that knows only the brief and what its commands print.

It reads one machine a step into a `State`, and takes the rest to be as planned. `Model.trace` walks a flow
through those states to its first obstacle, which comes with the `Repair`s that would clear it. `Expert`
tries them on the model before it runs them, and otherwise reads the machine that is most suspect. Where the
brief states more than flows, `Policy` adds flows that stand for whole classes, and `backups` the failover.
"""

from arena.agents.expert.expert import Expert

__all__ = ["Expert"]
