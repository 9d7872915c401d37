"""Runs a user's agent away from its episode's thread, so that one which never answers costs only that."""

import asyncio
import copy
import ctypes
import inspect
import logging
import queue
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from arena.errors import AgentError
from arena.protocol import Observation

Record = TypeVar("Record")
Outcome = tuple[Any, str | None]  # what was returned, or else how it crashed
Work = queue.SimpleQueue[tuple[Callable[[], object], Future[Outcome]] | None]

END_HOOK = "episode_ended"
_POLL_SECONDS = 0.05


def describe_crash(error: BaseException) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")
    ]
    place = (
        ""
        if isinstance(error, SyntaxError)
        else f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    )
    return f"{type(error).__name__}: {error!s:.1000}{place}"


def _interrupt(thread: threading.Thread, error: type[BaseException]) -> None:
    """A loop that spins on would slow every other episode."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(error))


def _serve(work: Work) -> None:
    with suppress(SystemExit):
        while item := work.get():
            call, outcome = item
            try:
                outcome.set_result((call(), None))
            except BaseException as error:  # even sys.exit(); Ctrl-C goes to the main thread, not here
                outcome.set_result((None, describe_crash(error)))
            del item, call  # they hold the agent's supervisor, whose end is what ends this thread


class _OwnThread:
    def __init__(self) -> None:
        self._work = Work()
        self._thread = threading.Thread(target=_serve, args=(self._work,), daemon=True)
        self._thread.start()
        weakref.finalize(self, self._work.put, None)

    def run(self, call: Callable[[], object], seconds: float) -> Outcome:
        self._work.put((call, outcome := Future[Outcome]()))
        try:
            return outcome.result(seconds)
        except TimeoutError:
            _interrupt(self._thread, SystemExit)
            raise


class _SharedLoop:
    """One event loop for all episodes, since an async client that they share belongs to one."""

    _only: "_SharedLoop | None" = None
    _making = threading.Lock()

    @classmethod
    def get(cls) -> "_SharedLoop":
        with cls._making:
            cls._only = cls._only or cls()
            return cls._only

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._owners: weakref.WeakKeyDictionary[asyncio.Future[Any], object] = weakref.WeakKeyDictionary()
        self._loop.set_task_factory(self._task)
        self._thread = threading.Thread(target=self._turn, daemon=True)
        self._thread.start()

    def _turn(self) -> None:
        while True:
            with suppress(asyncio.CancelledError, SystemExit):  # meant for one task
                self._loop.run_forever()

    def _task(self, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        """It belongs to the call that started it, however indirectly."""
        task, parent = asyncio.Task(work, loop=loop, **options), asyncio.current_task(loop)
        self._owners[task] = parent and self._owners.get(parent)
        return task

    async def _attend(self, call: Callable[[], object]) -> Outcome:
        task = asyncio.current_task()
        assert task
        self._owners[task] = call
        try:
            result = call()
            return await result if inspect.isawaitable(result) else result, None
        except BaseException as error:
            return None, describe_crash(error)

    def _cancel(self, call: object) -> None:
        for task in [task for task, owner in self._owners.items() if owner is call]:
            task.cancel()

    def run(self, call: Callable[[], object], seconds: float) -> Outcome:
        """The time for which another episode's code holds the loop does not count."""
        outcome = asyncio.run_coroutine_threadsafe(self._attend(call), self._loop)
        left, holder, held_since = seconds, None, 0.0
        while left > 0:
            began = time.monotonic()
            with suppress(TimeoutError):
                return outcome.result(min(left, _POLL_SECONDS))
            if (task := asyncio.current_task(self._loop)) is not holder:
                holder, held_since = task, began
            if holder is None or self._owners.get(holder) is call:
                left -= time.monotonic() - began
            elif began - held_since > 2 * seconds:  # its own episode has ended, or would have stopped it
                _interrupt(self._thread, asyncio.CancelledError)
                holder = None
        self._loop.call_soon_threadsafe(self._cancel, call)
        if holder and self._owners.get(holder) is call:
            _interrupt(self._thread, asyncio.CancelledError)
        raise TimeoutError


class Supervised:
    def __init__(self, make: Callable[[], Any], seconds: float, is_async: bool = False) -> None:
        self._make, self._seconds, self._agent = make, seconds, None
        self._runner = _SharedLoop.get() if is_async else _OwnThread()
        self._is_stuck = False

    def _ask(self, method: str, argument: object) -> object:
        def call() -> object:
            self._agent = self._make() if self._agent is None else self._agent
            return getattr(self._agent, method)(argument)

        try:
            reply, crash = self._runner.run(call, self._seconds)
            if inspect.isawaitable(reply):  # from an async method of a class that is otherwise plain
                reply, crash = _SharedLoop.get().run(lambda: reply, self._seconds)
        except TimeoutError:
            self._is_stuck = isinstance(self._runner, _OwnThread)
            raise AgentError(f"no reply within {self._seconds:g} s") from None
        if crash:
            raise AgentError(crash)
        return reply

    def act(self, observation: Observation | str) -> object:
        """In a debate, it is given a message."""
        return self._ask("act", observation)

    def end(self, last: Observation, record: Record) -> Record:
        """The episode has been judged, so a crash here changes nothing."""
        if callable(getattr(type(self._agent), END_HOOK, None)):
            self._runner = _OwnThread() if self._is_stuck else self._runner
            try:
                self._ask(END_HOOK, copy.deepcopy(record))
            except AgentError as error:
                logging.getLogger(__name__).warning("%s failed: %s", END_HOOK, error)
        return record
