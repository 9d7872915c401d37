"""A program in one episode. The runner asks for a reply, and gets the program's next call."""

import logging
import queue
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial

from arena.agents.agent import Gone, LoadedAgent
from arena.errors import ArenaError, InputError, Unreachable
from arena.programs.endpoint import Call, Endpoint, Result
from arena.programs.jail import BIN, Jail, NoJail, inherited
from arena.programs.kind import Kind
from arena.programs.view import Answers, view
from arena.protocol import Observation
from arena.protocol.render import narrate_all
from arena.scoring.record import EpisodeRecord, ProgramRun

_POLL_SECONDS = 0.02
_TRIAL_SECONDS = 60


class ProgramAgent:
    def __init__(
        self, kind: Kind, mounts: Callable[[], Sequence[str]], version: str | None, reply_seconds: float
    ) -> None:
        self._kind, self._mounts, self._version, self._seconds = kind, mounts, version, reply_seconds
        self._reader = kind.reader()
        self._running: tuple[Endpoint, Jail] | None = None
        self._open: tuple[Call, Observation] | None = None  # and what was known when it came

    def _start(self, observation: Observation) -> tuple[Endpoint, Jail]:
        try:
            mounts, endpoint = self._mounts(), Endpoint()
        except (ArenaError, OSError) as error:
            raise NoJail(str(error)) from None
        launch = self._kind.launch(narrate_all(observation) + "\n", endpoint.url)
        variables = {"PATH": f"{BIN}:{inherited()['PATH']}", **endpoint.variables, **launch.variables}
        launch = launch._replace(variables=variables, files={**endpoint.files, **launch.files})
        hear = (self._reader.hear, self._reader.overhear) if self._kind.is_followed else (None, None)
        try:
            return endpoint, Jail(launch, mounts, hear)
        except NoJail:
            endpoint.close()
            raise

    def _answer(self, observation: Observation) -> None:
        if self._open:
            (call, before), self._open = self._open, None
            call.result.set_result(Result(before, observation))

    def _exit(self, jail: Jail) -> Exception:
        ended = jail.end()
        if ended.exit_code is None:
            return NoJail(f"the program's jail failed: {ended.last_line}")
        failure = self._reader.provider_failure(ended)
        return Unreachable(jail.without_keys(failure)[:1000]) if failure else Gone()

    def act(self, observation: Observation) -> object:
        endpoint, jail = self._running = self._running or self._start(observation)
        while observation.notice and not endpoint.calls.empty():  # they were meant for the stage before
            endpoint.calls.get().result.set_result(Result(observation, observation, is_late=True))
        self._answer(observation)
        deadline, turns = time.monotonic() + self._seconds, self._reader.turns
        while time.monotonic() < deadline:
            has_exited = jail.has_exited  # asked first, so that its last call is not missed
            try:
                call = endpoint.calls.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if has_exited:
                    raise self._exit(jail) from None
                continue
            self._open = call, observation
            if call.action is not None:
                return call.action
            self._answer(observation)
        raise self._reader.silence(self._seconds, self._reader.turns - turns)

    def end(self, last: Observation, record: EpisodeRecord) -> EpisodeRecord:
        if not self._running:
            return record
        endpoint, jail = self._running
        deadline = time.monotonic() + (self._kind.grace_seconds if self._open else 0)
        self._answer(last)
        while not jail.has_exited and time.monotonic() < deadline:
            with suppress(queue.Empty):
                endpoint.calls.get(timeout=_POLL_SECONDS).result.set_result(None)
        ended = jail.end()
        while not endpoint.calls.empty():
            endpoint.calls.get().result.set_result(None)
        endpoint.close()
        program = ProgramRun(version=self._version, **ended._asdict())
        return record.model_copy(update={"program": program, "usage": self._reader.usage})


def load(kind: Kind, answers: Answers, reply_seconds: float) -> LoadedAgent:
    """It tries the program in a jail."""
    look = partial(view, kind.programs, kind.files, inherited(), answers)
    tried = Jail(kind.trial(), look()).end(_TRIAL_SECONDS)
    if tried.exit_code is None:
        raise ArenaError(f"cannot make a jail for {kind.name}: {tried.last_line}; run `arena doctor`")
    if tried.exit_code:
        raise InputError(f"{kind.name} cannot start in its jail: {tried.last_line}")
    for line in tried.stderr.splitlines() if kind.files else ():
        logging.getLogger(__name__).warning("warning: %s", line)
    version = found[0] if (found := re.search(r"\d+\.\d+\S{0,40}", tried.stdout)) else None
    mounts = cache(look)  # once more, when the run's folder exists
    return LoadedAgent(
        kind.name,
        lambda task: ProgramAgent(kind, mounts, version, reply_seconds),
        priced=kind.priced,
        digest=kind.digest,
        modules=kind.modules,
    )
