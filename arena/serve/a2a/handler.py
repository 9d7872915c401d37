"""A2A's methods, over a bounded number of tickets. The SDK's own handler keeps every task for ever."""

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
from arena.serve.a2a.folder import Home
from arena.serve.a2a.request import Request
from arena.serve.a2a.task import RunningTask, Update, Work

AT_ONCE = 8
KEPT_TASKS = 100
KEPT_BYTES = 256 * 2**20


class Handler(RequestHandler):
    """`prepare` picks the skill for a request, and raises InputError for a bad one."""

    def __init__(self, prepare: Callable[[Request, Home], Work], home: Home) -> None:
        self._prepare, self._home = prepare, home
        self._tickets: dict[str, RunningTask] = {}
        self._preparing = 0

    def _find(self, task_id: str) -> RunningTask:
        if task_id not in self._tickets:
            raise TaskNotFoundError
        return self._tickets[task_id]

    def _forget_the_oldest(self) -> None:
        for task_id, ticket in list(self._tickets.items()):
            if len(self._tickets) <= KEPT_TASKS and sum(t.size for t in self._tickets.values()) <= KEPT_BYTES:
                return
            if ticket.is_over and not ticket.is_busy:
                del self._tickets[task_id]

    async def _start(self, params: SendMessageRequest) -> RunningTask:
        if params.message.task_id:
            self._find(params.message.task_id)
            raise InvalidParamsError("an assessment takes no further messages; send one without a task id")
        if self._preparing + sum(ticket.is_busy for ticket in self._tickets.values()) >= AT_ONCE:
            raise InternalError(f"the server is busy with {AT_ONCE} assessments; try again later")
        self._preparing += 1
        try:
            work = await asyncio.to_thread(self._prepare, Request.of(params.message), self._home)
        except ArenaError as error:
            reason = self._home.hide(str(error)).encode(errors="replace").decode()
            raise (InvalidParamsError if isinstance(error, InputError) else InternalError)(reason) from None
        except OSError as error:
            raise InvalidParamsError(f"a path in the config cannot be used: {error.strerror}") from None
        finally:
            self._preparing -= 1
        ticket = RunningTask(work, params.message, self._home.hide)
        self._tickets[ticket.task.id] = ticket
        self._forget_the_oldest()
        return ticket

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        ticket = await self._start(params)
        if not params.configuration.return_immediately:
            async for _ in ticket.follow():
                pass
        return apply_history_length(ticket.task, params.configuration)

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Task | Update]:
        async with aclosing((await self._start(params)).follow()) as events:
            async for event in events:
                yield event

    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Task | Update]:
        if (ticket := self._find(params.id)).is_over:
            raise UnsupportedOperationError("the assessment is over; get its task instead")
        async with aclosing(ticket.follow()) as events:
            async for event in events:
                yield event

    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        return apply_history_length(self._find(params.id).task, params)

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        if (ticket := self._find(params.id)).is_over:
            raise TaskNotCancelableError
        await ticket.cancel()
        return ticket.task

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
        for ticket in self._tickets.values():
            ticket.stop()
        for ticket in self._tickets.values():
            ticket.wait()
