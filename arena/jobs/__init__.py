"""What is asked of an agent. Each job is a folder: its `data`, `draw` and brief, and the `job` itself."""

from arena.jobs.base import JOBS

__all__ = ["JOBS"]
