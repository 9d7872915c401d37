"""What the server needs of a skill, and the A2A task that shows one piece of work to clients."""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from typing import Any, Protocol
from uuid import uuid4

from a2a.helpers import new_data_part, new_text_message
from a2a.types import (
    Artifact,
    Message,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)

from arena.errors import ArenaError

News = str | dict[str, Any]  # a line of progress, or the next part of the result
Update = TaskStatusUpdateEvent | TaskArtifactUpdateEvent

_GOING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class Work(Protocol):
    def run(self) -> Iterator[News]:
        """On a thread of its own. An ArenaError fails the task."""

    def stop(self) -> None:
        """From another thread. `run` then ends soon."""


class RunningTask:
    """The work goes on whether or not a client listens. Only the event loop touches `task`."""

    def __init__(self, work: Work, message: Message, hide: Callable[[str], str]) -> None:
        self.task = Task(id=str(uuid4()), context_id=message.context_id or str(uuid4()), history=[message])
        self.task.history[0].task_id, self.task.history[0].context_id = self.task.id, self.task.context_id
        self.task.status.state = TaskState.TASK_STATE_SUBMITTED
        self.size = message.ByteSize()
        self._work: Work | None = work
        self._hide, self._loop = hide, asyncio.get_running_loop()
        self._listeners: set[asyncio.Queue[Update | None]] = set()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return self.task.status.state not in _GOING

    @property
    def is_busy(self) -> bool:
        """Cancelled work still is, until its networks are closed."""
        return self._work is not None

    def _run(self, work: Work) -> None:
        state, reason = TaskState.TASK_STATE_FAILED, None
        try:
            for news in work.run():
                self._post(self._tell, news)
            state = TaskState.TASK_STATE_COMPLETED
        except ArenaError as error:
            reason = self._hide(str(error))
        except Exception:
            logging.getLogger(__name__).exception("an assessment failed")
            reason = "the arena failed; its standard error says how"
        self._work = None
        self._post(self._set_status, state, reason)

    def _post(self, change: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the server has stopped, and the run folder is still to be completed
            self._loop.call_soon_threadsafe(change, *arguments)

    def _tell(self, news: News) -> None:
        if isinstance(news, str):
            self._set_status(TaskState.TASK_STATE_WORKING, self._hide(news))
        elif not self.is_over:
            try:
                part = new_data_part(news)
            except Exception:  # a result that is silently missing would read as a smaller assessment
                self._set_status(TaskState.TASK_STATE_FAILED, "a result could not be put into a data part")
                threading.Thread(target=self.stop, daemon=True).start()
                raise
            append = bool(self.task.artifacts)
            artifact = self.task.artifacts[0] if append else self.task.artifacts.add(artifact_id=str(uuid4()))
            artifact.parts.append(part)
            self.size += part.ByteSize()
            added = Artifact(artifact_id=artifact.artifact_id, parts=[part])
            self._publish(TaskArtifactUpdateEvent(**self._ids, artifact=added, append=append))

    @property
    def _ids(self) -> dict[str, Any]:
        return {"task_id": self.task.id, "context_id": self.task.context_id}

    def _set_status(self, state: TaskState, text: str | None) -> None:
        if self.is_over:
            return
        said = new_text_message(text.encode(errors="replace").decode(), **self._ids) if text else None
        status = TaskStatus(state=state, message=said)
        status.timestamp.GetCurrentTime()
        self.task.status.CopyFrom(status)
        self._publish(TaskStatusUpdateEvent(**self._ids, status=status))
        if self.is_over:
            self._publish(None)

    def _publish(self, update: Update | None) -> None:
        for listener in self._listeners:
            listener.put_nowait(update)

    async def follow(self) -> AsyncGenerator[Task | Update]:
        """The task as it stands, and every change from then to its end."""
        now, updates = Task(), asyncio.Queue[Update | None]()
        now.CopyFrom(self.task)
        self._listeners.add(updates)
        try:
            yield now
            while now.status.state in _GOING and (update := await updates.get()) is not None:
                yield update
        finally:
            self._listeners.discard(updates)

    async def cancel(self) -> None:
        self._set_status(TaskState.TASK_STATE_CANCELED, None)
        await asyncio.to_thread(self.stop)

    def stop(self) -> None:
        if work := self._work:
            work.stop()

    def wait(self) -> None:
        self._thread.join()
