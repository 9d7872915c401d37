"""A2A's methods, over a bounded number of tasks. The SDK's own handler keeps every task for ever."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.types import CancelTaskRequest, GetTaskRequest, SendMessageRequest, SubscribeToTaskRequest, Task
from a2a.utils.errors import (
    InternalError,
    InvalidParamsError,
    PushNotificationNotSupportedError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)
from a2a.utils.task import apply_history_length

from arena.errors import ArenaError, InputError
from arena.serve.a2a.folder import ServerFolder
from arena.serve.a2a.request import SkillRequest
from arena.serve.a2a.task import RunningTask, Update, Work

AT_ONCE = 8
KEPT_TASKS = 100
KEPT_BYTES = 256 * 2**20


class Handler(RequestHandler):
    """`prepare` picks the skill for a request, and raises InputError for a bad one."""

    def __init__(self, prepare: Callable[[SkillRequest, ServerFolder], Work], folder: ServerFolder) -> None:
        self._prepare, self._folder = prepare, folder
        self._tasks: dict[str, RunningTask] = {}
        self._preparing = 0

    def _find(self, task_id: str) -> RunningTask:
        if task_id not in self._tasks:
            raise TaskNotFoundError
        return self._tasks[task_id]

    def _forget_the_oldest(self) -> None:
        for task_id, running in list(self._tasks.items()):
            if len(self._tasks) <= KEPT_TASKS and sum(t.size for t in self._tasks.values()) <= KEPT_BYTES:
                return
            if running.is_over and not running.is_busy:
                del self._tasks[task_id]

    async def _start(self, params: SendMessageRequest) -> RunningTask:
        if params.message.task_id:
            self._find(params.message.task_id)
            raise InvalidParamsError("an assessment takes no further messages; send one without a task id")
        if self._preparing + sum(running.is_busy for running in self._tasks.values()) >= AT_ONCE:
            raise InternalError(f"the server is busy with {AT_ONCE} assessments; try again later")
        self._preparing += 1
        try:
            work = await asyncio.to_thread(self._prepare, SkillRequest.of(params.message), self._folder)
        except ArenaError as error:
            reason = self._folder.hide(str(error)).encode(errors="replace").decode()
            raise (InvalidParamsError if isinstance(error, InputError) else InternalError)(reason) from None
        except OSError as error:
            raise InvalidParamsError(f"a path in the config cannot be used: {error.strerror}") from None
        finally:
            self._preparing -= 1
        running = RunningTask(work, params.message, self._folder.hide)
        self._tasks[running.task.id] = running
        self._forget_the_oldest()
        return running

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        running = await self._start(params)
        if not params.configuration.return_immediately:
            async for _ in running.follow():
                pass
        return apply_history_length(running.task, params.configuration)

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Task | Update]:
        async with aclosing((await self._start(params)).follow()) as events:
            async for event in events:
                yield event

    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Task | Update]:
        if (running := self._find(params.id)).is_over:
            raise UnsupportedOperationError("the assessment is over; get its task instead")
        async with aclosing(running.follow()) as events:
            async for event in events:
                yield event

    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        return apply_history_length(self._find(params.id).task, params)

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        if (running := self._find(params.id)).is_over:
            raise TaskNotCancelableError
        await running.cancel()
        return running.task

    async def on_list_tasks(self, params: object, context: ServerCallContext) -> NoReturn:
        # A task holds its request, and so the seed. A participant can reach this port too.
        raise UnsupportedOperationError("tasks are not listed; ask for one by its id")

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> NoReturn:
        raise UnsupportedOperationError("there is no extended card")

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    def close(self) -> None:
        """Once the server has stopped. Each run folder is left whole."""
        for running in self._tasks.values():
            running.stop()
        for running in self._tasks.values():
            running.wait()
