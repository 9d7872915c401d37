"""Runs jobs on threads. The labs are processes of their own, so the threads mostly wait."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

WAITING_WORKERS = 32
_THREAD_NAME = "arena-worker"


def default_workers() -> int:
    """More than the cores, since a lab spends part of its time waiting for the kernel."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    return min(2 * cores, 16)


def is_busy() -> bool:
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


def take(results: "queue.SimpleQueue[Result]") -> Result:
    """The kernel may give a signal to another thread. Its handler then runs only when this one wakes."""
    while True:
        with suppress(queue.Empty):
            return results.get(timeout=0.2)


def as_completed(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int | None,
    waits: Callable[[Job], bool] = lambda job: False,
) -> Iterator[tuple[int, Result]]:
    """Each job's position and result, as it ends. The first exception is raised here and stops the rest.

    Unless `workers` is given, jobs that mostly wait for a service have many threads of their own.
    Unlike an executor's, these threads cannot hold up Ctrl-C behind an agent that never returns.
    """
    lanes: dict[int, list[tuple[int, Job]]] = {}
    usual = default_workers()
    for position, job in reversed(list(enumerate(jobs))):
        lanes.setdefault(workers or (WAITING_WORKERS if waits(job) else usual), []).append((position, job))
    ended: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()

    def serve(waiting: list[tuple[int, Job]]) -> None:
        while True:
            try:
                position, job = waiting.pop()
            except IndexError:
                return
            try:
                ended.put((position, work(job)))
            except BaseException as error:
                ended.put(error)

    for width, waiting in lanes.items():
        for _ in range(min(width, len(waiting))):
            threading.Thread(target=serve, args=(waiting,), name=_THREAD_NAME, daemon=True).start()
    try:
        for _ in jobs:
            outcome = take(ended)
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        for waiting in lanes.values():
            waiting.clear()


def in_order(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, tick: Callable[[], None]
) -> list[Result]:
    results = {}
    for position, result in as_completed(work, jobs, workers):
        results[position] = result
        tick()
    return [results[position] for position in range(len(jobs))]
