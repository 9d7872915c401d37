"""Runs items on threads. The labs are processes of their own, so the threads mostly wait."""

import ctypes
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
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


def _give_memory_back() -> None:
    """glibc keeps a heap for each thread, at the largest size that it ever had."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))


def as_completed(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None,
    waits: Callable[[Item], bool] = lambda item: False,
) -> Iterator[tuple[int, Result]]:
    """Each item's position and result, as it ends. The first exception is raised here and stops the rest.

    Unless `workers` is given, items that mostly wait for a service have many threads of their own.
    Unlike an executor's, these threads cannot hold up Ctrl-C behind an agent that never returns.
    """
    lanes: dict[int, list[tuple[int, Item]]] = {}
    usual = default_workers()
    for position, item in reversed(list(enumerate(items))):
        lanes.setdefault(workers or (WAITING_WORKERS if waits(item) else usual), []).append((position, item))
    ended: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()

    def serve(waiting: list[tuple[int, Item]]) -> None:
        while True:
            try:
                position, item = waiting.pop()
            except IndexError:
                return
            try:
                ended.put((position, work(item)))
            except BaseException as error:
                ended.put(error)

    for width, waiting in lanes.items():
        for _ in range(min(width, len(waiting))):
            threading.Thread(target=serve, args=(waiting,), name=_THREAD_NAME, daemon=True).start()
    try:
        for _ in items:
            outcome = take(ended)
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        for waiting in lanes.values():
            waiting.clear()
        _give_memory_back()


def in_order(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int | None, tick: Callable[[], None]
) -> list[Result]:
    results = {}
    for position, result in as_completed(work, items, workers):
        results[position] = result
        tick()
    return [results[position] for position in range(len(items))]
