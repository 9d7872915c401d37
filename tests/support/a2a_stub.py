"""A scripted A2A agent on a loopback port, served by the real SDK.

    with A2aStub([{"machine": "r0", "command": "ip route"}]) as agent:
        arena("run", "--agent", f"a2a:{agent.url}")

A script is a list with a reply for each step, whose last one repeats, or a function of the message.
A reply is text, a dict or a Command, an exception to raise, or one of the mishaps below.
"""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import NamedTuple

from a2a.helpers import new_data_part, new_message, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Task
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from arena.protocol import Command, Finish
from arena.transport import http

SHAPES = ("message", "data_message", "artifact", "data_artifact", "chunks", "status", "input_required")
HANG, DROP, FAILED_TASK, RPC_ERROR, FLOOD, FLOOD_OF_EVENTS = (object() for _ in range(6))


class Status(NamedTuple):
    code: int
    headers: dict | None = None


def steps_in(message):
    return len(re.findall(r"^(?:Command|Finish|Your reply): ", message, re.MULTILINE))


class _Executor(AgentExecutor):
    def __init__(self, shape, replies, script):
        self._shape, self._replies, self._script = shape, replies, script

    async def execute(self, context, event_queue):
        reply, shape = self._replies.pop(context.message.message_id, None), self._shape
        if reply is None:  # it came by HTTP+JSON, which has no mishaps
            reply = self._script(context.get_user_input())
        if isinstance(reply, Exception):
            raise reply
        if reply is not FAILED_TASK:
            reply = dict(reply) if isinstance(reply, Command | Finish) else reply
            text = reply if isinstance(reply, str) else json.dumps(reply)
            parts = [new_data_part(reply) if shape.startswith("data") else new_text_part(text)]
            if shape.endswith("message"):
                return await event_queue.enqueue_event(new_message(parts))
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        musing = 'Perhaps {"machine": "r0", "command": "echo only a thought"}'
        await task.start_work(task.new_agent_message([new_text_part(musing)]))
        if reply is FAILED_TASK:
            return await task.failed(task.new_agent_message([new_text_part("out of\nideas")]))
        if shape == "status":
            return await task.complete(task.new_agent_message(parts))
        if shape == "input_required":
            return await task.requires_input(task.new_agent_message(parts))
        if shape == "chunks":
            parts = [new_text_part(text[at : at + 7]) for at in range(0, len(text), 7)]
        for number, part in enumerate(parts):
            await task.add_artifact([part], artifact_id="answer", append=number > 0)
        return await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


class _Handler(DefaultRequestHandler):
    polled = False

    async def on_message_send(self, params, context):
        answer = await super().on_message_send(params, context)
        if self.polled and isinstance(answer, Task):
            return Task(id=answer.id, context_id=answer.context_id, status={"state": "TASK_STATE_WORKING"})
        return answer


class _Dropped(Response):
    async def __call__(self, scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"99")]})


class A2aStub:
    """`delivery` is "stream", "block" or "poll". `card` overrides keys of its card, at `card_path`."""

    def __init__(
        self,
        script,
        *,
        version="1.0",
        shape="message",
        delivery="stream",
        finishes=False,
        token=None,
        card=None,
        card_path="/.well-known/agent-card.json",
    ):
        self._script = (
            script if callable(script) else lambda text: script[min(steps_in(text), len(script) - 1)]
        )
        self._listener, self._stop, self._replies = http.Listener(), threading.Event(), {}
        self.url = self._listener.url
        self.messages, self.methods, self.authorizations = [], [], []
        self.hanging = 0
        self._pool = ThreadPoolExecutor(64)  # so that a script may sleep in many episodes at once
        modes = {"defaultInputModes": ["text"], "defaultOutputModes": ["text"]}
        extensions = [{"uri": "urn:netfault-arena:finish:1"}] * finishes
        way = {"url": f"{self.url}/", "protocolVersion": version}
        self._card = {
            "name": "stub",
            "description": "Plays a script.",
            "version": "1",
            "skills": [],
            "capabilities": {"streaming": delivery == "stream", "extensions": extensions},
            **modes,
            **(way if version == "0.3" else {"supportedInterfaces": [{**way, "protocolBinding": "JSONRPC"}]}),
            **(card or {}),
        }
        inner = AgentCard(
            **dict.fromkeys(("name", "description", "version"), "stub"),
            supported_interfaces=[
                AgentInterface(url=self.url, protocol_binding="JSONRPC", protocol_version="1.0")
            ],
            capabilities=AgentCapabilities(streaming=True),
            default_input_modes=["text"],
            default_output_modes=["text"],
            skills=[AgentSkill(id="stub", name="stub", description="stub", tags=["stub"])],
        )
        handler = _Handler(_Executor(shape, self._replies, self._script), InMemoryTaskStore(), inner)
        handler.polled = delivery == "poll"
        self._sdk = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=version == "0.3")[0].endpoint
        routes = [Route(card_path, self._show_card), Route("/", self._call, methods=["POST"])]
        routes += create_rest_routes(handler, path_prefix="/rest")
        app = http.Guard(Starlette(routes=routes), self._listener, token, public=[card_path])
        self._thread = threading.Thread(
            target=http.serve, args=(app, self._listener, self._stop), daemon=True
        )

    async def _show_card(self, request):
        return JSONResponse(self._card)

    async def _call(self, request):
        body = await request.json()
        self.methods.append(body["method"])
        self.authorizations.append(request.headers.get("authorization"))
        if not (message := body["params"].get("message")):
            return await self._sdk(request)
        [part] = message["parts"]
        self.messages.append(part["text"])
        reply = await asyncio.get_running_loop().run_in_executor(self._pool, self._script, part["text"])
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, Status):
            return Response(status_code=reply.code, headers=reply.headers)
        if reply is HANG:
            self.hanging += 1
            while not self._stop.is_set() and not await request.is_disconnected():
                await asyncio.sleep(0.02)
            self.hanging -= 1
            return Response(status_code=503)
        if reply is DROP:
            return _Dropped()
        if reply is RPC_ERROR:
            return JSONResponse(
                {"jsonrpc": "2.0", "id": body["id"], "error": {"code": -32603, "message": "oops"}}
            )
        if reply is FLOOD:
            return StreamingResponse(repeat(b" " * 10**6, 100), media_type="application/json")
        if reply is FLOOD_OF_EVENTS:
            artifact = {"artifactId": "a", "parts": [{"text": "x" * 10**5}]}
            update = {"taskId": "t", "contextId": "c", "append": True, "artifact": artifact}
            result = {"artifactUpdate": update} if "/" not in body["method"] else update
            event = f"data: {json.dumps({'jsonrpc': '2.0', 'id': body['id'], 'result': result})}\n\n"
            return StreamingResponse(repeat(event, 1000), media_type="text/event-stream")
        self._replies[message["messageId"]] = reply
        return await self._sdk(request)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._thread.join()
        self._pool.shutdown()
        self._listener.socket.close()
