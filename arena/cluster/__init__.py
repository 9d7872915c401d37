"""A run's episodes and gates on the workers of a dask.distributed scheduler.

Only the machine that started the run writes its folder, and it decides who does what: the `executor` turns a
run into orders (`messages`), and the `pool` gives each to a worker that `compatibility` has passed.
An order whose worker is lost goes to another, and only the answer of its latest holder counts.

On a worker, the `relay` hands orders to its player (`worker_process`), which lives for one run. It has the
agents, whose code came as `agent_files`, and the labs.
"""

from arena.errors import ArenaError


class ClusterError(ArenaError):
    """The scheduler or its workers failed, and the run can go on once they are back."""
