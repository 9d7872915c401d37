"""Keeps a `python:` agent in a process of its own, since one process has one module of each name.

Each episode has a socket to it. The process ends when the socket over which those are handed to it closes.
"""

import atexit
import inspect
import io
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

from arena.agents.agent import LoadedAgent
from arena.errors import ArenaError, InputError, Unreachable
from arena.protocol import Command, Finish, Observation, Reply
from arena.protocol.chat import as_reply, read_message
from arena.runner import python_agent
from arena.runner.settings import AgentSpec
from arena.scoring.record import EpisodeRecord
from arena.usercode.imports import reach_of

_EXIT_SECONDS = 10
_SHARED = ("builtins.", "copyreg.", "arena.protocol.", "arena.errors.")  # modules that both processes have


class _Shown:
    """Stands for an object that only the agent's process could rebuild. No such object is an action."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
        is_shared = f"{kind.__module__}.".startswith(_SHARED)
        if kind is _Shown or (is_shared and not isinstance(value, Mapping)):
            return NotImplemented
        if isinstance(value, Command | Finish | Mapping):
            return dict, (dict(value),)
        if isinstance(value, Reply):
            return Reply, tuple(getattr(value, field.name) for field in fields(Reply))
        return (str, (str.__str__(value),)) if isinstance(value, str) else (_Shown, (repr(value),))


def _answer(connection: Connection, reply: object, error: ArenaError | None = None) -> None:
    try:
        # An SDK's message can be read only here, where its class is.
        if read_message(reply.action if isinstance(reply, Reply) else reply):
            reply = as_reply(reply)
        _Pickler(packed := io.BytesIO()).dump((reply, error))
    except Exception:  # a generator, say
        _Pickler(packed := io.BytesIO()).dump((_Shown(f"<{type(reply).__name__}>"), None))
    connection.send_bytes(packed.getvalue())


def _serve_episode(connection: Connection, loaded: LoadedAgent) -> None:
    agent: Any = loaded.make(None)
    with connection, suppress(EOFError, OSError):
        while True:
            method, *arguments = connection.recv()
            try:
                reply = getattr(agent, method)(*arguments)
            except ArenaError as error:
                _answer(connection, None, error)
            else:
                _answer(connection, reply if method == "act" else None)


def main() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # the run decides. Unlike SIG_IGN, this is not inherited
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    with Connection(os.dup(control.fileno())) as first:
        written, reply_seconds, sys.path[:], sys.argv[:] = first.recv()
        try:
            path = python_agent.python_class(written)[0].resolve()
            # As under `python FILE`, unless a file that is named for a library would import itself.
            sys.path.insert(len(sys.path) if find_spec(path.stem.partition(".")[0]) else 0, str(path.parent))
            loaded = python_agent.load(written, reach_of(path), reply_seconds)
        except InputError as error:
            first.send(error)
            return
        first.send({key: value for key, value in loaded._asdict().items() if not callable(value)})
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        os.set_inheritable(descriptors[0], False)
        threading.Thread(
            target=_serve_episode, args=(Connection(descriptors[0]), loaded), daemon=True
        ).start()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)  # a thread of the agent's must not keep it alive


class _Remote:
    """One episode's agent."""

    def __init__(self, control: socket.socket) -> None:
        ours, theirs = socket.socketpair()
        self._connection = Connection(ours.detach())
        with theirs, suppress(OSError):  # the first question will tell
            socket.send_fds(control, [b"."], [theirs.fileno()])

    def _ask(self, *question: object) -> object:
        try:
            self._connection.send(question)
            reply, error = self._connection.recv()
        except (EOFError, OSError):
            # It took other episodes with it, and nothing says which one was to blame.
            raise Unreachable("the agent's process has died") from None
        if error:
            raise error
        return reply

    def act(self, observation: Observation | str) -> object:
        return self._ask("act", observation)

    def end(self, last: Observation, record: EpisodeRecord) -> EpisodeRecord:
        with self._connection, suppress(Unreachable):
            self._ask("end", last, record)
        return record


def _stop(control: socket.socket, process: subprocess.Popen[bytes]) -> None:
    control.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_SECONDS)
    process.kill()


def load(written: AgentSpec, reply_seconds: float) -> LoadedAgent:
    control, theirs = socket.socketpair()
    start = f"from {__name__} import main; main()"
    with theirs:
        # What it prints goes to standard error, since standard output may be carrying JSON.
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", start, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdout=2,
        )
    atexit.register(_stop, control, process)
    with Connection(os.dup(control.fileno())) as first:
        first.send((written, reply_seconds, sys.path, sys.argv))
        try:
            loaded: dict[str, Any] | InputError = first.recv()
        except (EOFError, OSError):
            raise InputError(
                f"{written.spec} ended its process as it loaded, with {process.wait()}"
            ) from None
    if isinstance(loaded, InputError):
        raise loaded
    return LoadedAgent(**loaded, make=lambda task: _Remote(control), voice=lambda: _Remote(control).act)
