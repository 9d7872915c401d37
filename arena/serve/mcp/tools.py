"""What the MCP tools do and say. It knows nothing of the protocol."""

import threading
from importlib import import_module

from arena.episode import Episode
from arena.protocol.render import narrate, narrate_all
from arena.runner.session import Session
from arena.scoring.verdict_text import verdict
from arena.transport.mcp import GET_BRIEF, NEXT_TASK, Answer, Arguments

_GRACE_SECONDS = 0.25  # enough for most steps, and less than a client waits before it kills


class McpTools:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._turn = threading.Lock()
        self._has_started = self._is_leaving = False

    def call(self, tool: str, arguments: Arguments) -> Answer:
        with self._turn:
            if self._is_leaving:
                return Answer("The server is stopping.", is_error=True)
            if tool == NEXT_TASK.name:
                return self._next_task()
            return self._get_brief() if tool == GET_BRIEF.name else self._step(arguments)

    def leave(self, why: str) -> None:
        self._is_leaving = True
        idle = self._turn.acquire(timeout=_GRACE_SECONDS)
        try:
            self._session.close(why)
        finally:
            if idle:
                self._turn.release()

    def _what_next(self) -> str:
        session = self._session
        if not session.is_over:
            again = " again, on a fresh network" if session.task else ""
            return f"Call next_task to start task {session.position}{again}."
        session.close()
        if session.failure:
            return f"The run cannot go on: {session.failure}"
        return f"The run is over: {session.tally}. There is nothing more to do."

    def _none_is_open(self) -> Answer:
        return Answer(f"No task is open, so nothing was done. {self._what_next()}", is_error=True)

    def _briefing(self, episode: Episode) -> Answer:
        return Answer(f"Task {self._session.position}.\n\n{narrate_all(episode.observation)}")

    def _next_task(self) -> Answer:
        if self._session.episode:  # never a finish by itself, or a call that is repeated would forfeit a task
            return Answer(
                f"Task {self._session.position} is still open, and get_brief shows it. To move on, call "
                "finish, once for each stage that is left: the work is then judged as it stands.",
                is_error=True,
            )
        episode = self._session.take_next()
        if not self._has_started:
            self._has_started = True
            # While the agent thinks: when it leaves, there may be no time to load the plotting library.
            threading.Thread(target=import_module, args=["arena.report.publish"], daemon=True).start()
        if episode:
            return self._briefing(episode)
        return Answer(self._what_next(), is_error=self._session.failure is not None)

    def _get_brief(self) -> Answer:
        if not self._has_started:
            return self._next_task()
        return self._briefing(episode) if (episode := self._session.episode) else self._none_is_open()

    def _step(self, action: Arguments) -> Answer:
        if not (episode := self._session.episode):
            return self._none_is_open()
        before = episode.observation.step
        seen = self._session.step(action)
        stepped = seen.step > before
        parts = [narrate_all(seen)] if seen.notice else [narrate(seen)] if stepped else []
        failed = stepped and seen.exit_code is None
        if record := episode.record:
            parts += [verdict(record), self._what_next()]
            failed |= record.error is not None or self._session.failure is not None
        return Answer("\n\n".join(parts), failed)
