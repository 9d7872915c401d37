"""An A2A agent in NetArena's manner: it remembers nothing, and answers each message with one command.

python examples/a2a_agent.py 8000
"""

import json
import sys

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

GUESSES = [
    "sysctl -w net.ipv4.ip_forward=1",
    "iptables -P FORWARD ACCEPT; iptables -F",
    "for port in $(ls /sys/class/net | grep eth); do ip link set $port up mtu 1500; done",
    "ip rule del pref 0 prohibit",
]


def decide(message: str) -> dict[str, str]:
    """A real agent would ask its model here."""
    steps = message.count("\nCommand: ")
    return {"machine": "r0", "command": GUESSES[steps % len(GUESSES)]}


class Guesser(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_text_message(json.dumps(decide(context.get_user_input()))))

    async def cancel(self, context, event_queue):
        """It answers at once, so nothing is ever under way."""


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8000
    card = AgentCard(
        name="guesser",
        description="Tries the usual repairs on r0.",
        version="1",
        supported_interfaces=[
            AgentInterface(
                url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0"
            )
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="repair", name="Repair", description="Gives the next step.", tags=["network"])],
    )
    handler = DefaultRequestHandler(Guesser(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    uvicorn.run(app, port=port, access_log=False)
