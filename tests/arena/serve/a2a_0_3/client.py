"""A client on a2a-sdk 0.3. As AgentBeats does, it keeps the artifact that the events add up to."""

import asyncio
import json
import sys
from importlib.metadata import version

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory, create_text_message_object
from a2a.client.errors import A2AClientJSONRPCError


async def main(arena, agent):
    async with httpx.AsyncClient(timeout=120) as http:
        card = await A2ACardResolver(http, arena).get_agent_card()
        client = ClientFactory(ClientConfig(httpx_client=http, streaming=True)).create(card)

        async def assess(**config):
            text = json.dumps({"participants": {"route_operator": agent}, "config": config})
            return [task async for task, _ in client.send_message(create_text_message_object(content=text))][
                -1
            ]

        task = await assess(max_iterations=3, seed=1, benchmark_path="set.json", regenerate_benchmark=True)
        seen = {"sdk": version("a2a-sdk"), "state": task.status.state.value}
        try:
            await assess(num_queries="many")
        except A2AClientJSONRPCError as refusal:
            seen["bad_request"] = refusal.error.code
    [artifact] = task.artifacts
    print(json.dumps({**seen, "parts": [part.root.data for part in artifact.parts]}))


asyncio.run(main(*sys.argv[1:]))
