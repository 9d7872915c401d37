"""A persist task's stage. Each of its faults says whether it is in the files, the running state or both."""

from arena.task import Stage


class PersistStage(Stage):
    job = "persist"
    checks_of_the_fault = ("intent", "restart")
