"""One message to an A2A agent, and the text of its answer in whichever shape that comes."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import cast

from a2a.client import Client
from a2a.helpers import new_text_message
from a2a.types import (
    GetTaskRequest,
    Part,
    Role,
    SendMessageRequest,
    StreamResponse,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
)
from google.protobuf.json_format import MessageToDict

from arena.agents.http_client import Transient
from arena.errors import AgentError, Unreachable

_ANSWERED = (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_INPUT_REQUIRED)
_BUSY = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def _text(parts: Iterable[Part], between: str = "\n") -> str:
    pieces = (
        f"\n{json.dumps(MessageToDict(part.data))}\n" if part.HasField("data") else part.text
        for part in parts
    )
    return between.join(pieces).strip()


def _answer(task: Task) -> str:
    # An artifact's parts may be chunks that end in the middle of a command.
    found = [_text(artifact.parts, "") for artifact in reversed(task.artifacts)]
    found.append(_text(task.status.message.parts))
    found += [_text(message.parts) for message in reversed(task.history) if message.role == Role.ROLE_AGENT]
    return next(filter(None, found), "")


def _add_artifact(task: Task, update: TaskArtifactUpdateEvent) -> None:
    """The SDK's own refuses a first chunk that is marked `append`, and agents do send those."""
    earlier = next(
        (a for a in reversed(task.artifacts) if a.artifact_id == update.artifact.artifact_id), None
    )
    if earlier is None:
        task.artifacts.append(update.artifact)
    elif update.append:
        earlier.parts.extend(update.artifact.parts)
    else:
        earlier.CopyFrom(update.artifact)


def _apply(task: Task, event: StreamResponse) -> None:
    if event.HasField("task"):
        task.CopyFrom(event.task)
    elif event.HasField("artifact_update"):
        task.id = event.artifact_update.task_id
        _add_artifact(task, event.artifact_update)
    elif event.HasField("status_update"):
        task.id = event.status_update.task_id
        if task.status.HasField("message"):
            task.history.append(task.status.message)
        task.status.CopyFrom(event.status_update.status)


async def exchange(client: Client, text: str, streams: bool) -> str:
    task = Task()
    request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))
    async with aclosing(cast(AsyncGenerator[StreamResponse], client.send_message(request))) as events:
        async for event in events:
            if event.HasField("message"):
                return _text(event.message.parts)
            _apply(task, event)
            if task.status.state not in _BUSY:
                break
    if not task.id:
        raise Transient("the stream ended without an answer")
    pause = _FIRST_PAUSE
    while task.status.state in _BUSY:
        await asyncio.sleep(pause)
        before, task = task, await client.get_task(GetTaskRequest(id=task.id))
        # NetArena takes the artifact once the stream ends, so some agents never complete their task.
        is_idle = task.status.state in _BUSY and task.artifacts and task.artifacts == before.artifacts
        if streams and is_idle and pause == _LONGEST_PAUSE:
            return _answer(task)
        pause = min(2 * pause, _LONGEST_PAUSE)
    if task.status.state in _ANSWERED:
        return _answer(task)
    if task.status.state == TaskState.TASK_STATE_AUTH_REQUIRED:
        raise Unreachable("the agent asks for credentials")
    state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()
    raise AgentError(f"its task ended as {state}: {_text(task.status.message.parts) or 'no reason given'}")
