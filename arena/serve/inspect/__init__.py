"""The Inspect AI interface. Inspect imports this through an entry point, which registers `arena/...`.

It does so whatever it is asked to run, so the arena itself is imported only once a task is made.
"""

from arena.extras import needs_extra

with needs_extra("inspect", "the Inspect AI task"):
    from arena.serve.inspect.solvers import react, until_done
    from arena.serve.inspect.task import troubleshoot
    from arena.serve.inspect.toolset import is_over, tools

__all__ = ["is_over", "react", "tools", "troubleshoot", "until_done"]
