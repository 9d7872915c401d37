"""Runs a user's agent on a thread of its own, so that one which never answers costs only its episode."""

import ctypes
import queue
import threading
import traceback
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from arena.agents.agent import Agent
from arena.errors import AgentError
from arena.protocol import Observation

Questions = queue.SimpleQueue[Any]  # an observation, or in a debate a message; None ends it
Answers = queue.SimpleQueue[tuple[object, str | None]]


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


def _serve(make: Callable[[], Agent], questions: Questions, answers: Answers) -> None:
    try:
        agent = make()
        while observation := questions.get():
            answers.put((agent.act(observation), None))
    except BaseException as error:  # even sys.exit(); Ctrl-C goes to the main thread, not here
        answers.put((None, describe_crash(error)))


class Supervised:
    def __init__(self, make: Callable[[], Agent], seconds: float) -> None:
        self._seconds = seconds
        self._questions, self._answers = Questions(), Answers()
        self._thread = threading.Thread(
            target=_serve, args=(make, self._questions, self._answers), daemon=True
        )
        self._thread.start()
        weakref.finalize(self, self._questions.put, None)

    def act(self, observation: Observation | str) -> object:
        self._questions.put(observation)
        try:
            reply, crash = self._answers.get(timeout=self._seconds)
        except queue.Empty:
            # A loop that spins on would slow every other episode.
            thread = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
            raise AgentError(f"no reply within {self._seconds:g} s") from None
        if crash:
            raise AgentError(crash)
        return reply
