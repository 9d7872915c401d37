"""Asks `arena serve a2a` to assess an agent, and prints the progress and then the summary.

python examples/a2a_client.py http://127.0.0.1:9999 http://127.0.0.1:8000 '{"seed": 7}'
"""

import asyncio
import json
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_message_text, new_text_message
from a2a.types import Role, SendMessageRequest, TaskState


async def assess(arena: str, agent: str, config: str = "{}") -> None:
    request = {"participants": {"route_operator": agent}, "config": json.loads(config)}
    message = new_text_message(json.dumps(request), role=Role.ROLE_USER)
    parts = []
    async with httpx.AsyncClient(timeout=60) as http:
        client = await create_client(arena, ClientConfig(httpx_client=http))
        async for event in client.send_message(SendMessageRequest(message=message)):
            parts += get_data_parts(event.artifact_update.artifact.parts)
            if progress := get_message_text(event.status_update.status.message):
                print(progress, file=sys.stderr)
    if event.status_update.status.state != TaskState.TASK_STATE_COMPLETED:
        sys.exit("the assessment was not completed")
    print(json.dumps(parts[-1], indent=2, sort_keys=True))


if __name__ == "__main__":
    asyncio.run(assess(*sys.argv[1:]))
