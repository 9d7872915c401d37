"""An agent on a2a-sdk 0.3, which reads the matrix. It answers as a message and as an artifact in turn."""

import json
import re
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Part, TextPart
from a2a.utils import new_agent_text_message, new_task

COMMANDS = [
    "sysctl -w net.ipv4.ip_forward=1",
    "iptables -P FORWARD ACCEPT; iptables -F",
    "for n in 1 2; do ip link set r0-eth$n up mtu 1500; done",
]


class Operator(AgentExecutor):
    async def execute(self, context, event_queue):
        *earlier, latest = context.get_user_input().split("Pingall result:\n")
        assert re.fullmatch(r"(\w+ -> (\w+ ){2}\n){3}\*{3} Results: \d+% dropped \(\d/6 received\)\n", latest)
        reply = json.dumps({"machine": "r0", "command": COMMANDS[len(earlier) - 1]})
        if len(earlier) % 2:
            await event_queue.enqueue_event(new_agent_text_message(reply))
            return
        await event_queue.enqueue_event(task := new_task(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.add_artifact([Part(root=TextPart(text=reply))])
        await updater.complete()

    async def cancel(self, context, event_queue):
        """Nothing is ever under way."""


card = AgentCard(
    name="operator",
    description="Tries three repairs.",
    url=f"http://0.0.0.0:{sys.argv[1]}/",
    version="1",
    default_input_modes=["text"],
    default_output_modes=["text"],
    capabilities=AgentCapabilities(streaming=True),
    skills=[],
)
app = A2AStarletteApplication(card, DefaultRequestHandler(Operator(), InMemoryTaskStore())).build()
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
