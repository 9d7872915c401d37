"""A run's episodes and gates on the workers of a dask.distributed scheduler.

Only the machine that started the run writes its folder, and it decides who does what: `work` turns a run
into `orders`, and the `pool` gives each to one worker that `fitness` has passed, over the `link`. An order
whose worker is lost goes to another, and only the answer of its latest holder counts.

On a worker, the `relay` hands orders to the `player`, a process that lives for one run. It has the agents,
whose files came as `parcels`, and the labs.
"""

from arena.errors import ArenaError


class ClusterError(ArenaError):
    """The scheduler or its workers failed, and the run can go on once they are back."""
