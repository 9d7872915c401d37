"""Plays the sessions on standard input with OpenEnv's own client, all at once and in step."""

import asyncio
import json
import sys
from dataclasses import asdict

from openenv.core import GenericEnvClient


async def call(client, name, given):
    try:
        if name == "state":
            return await client.state()
        return asdict(await (client.reset(**given) if name == "reset" else client.step(given)))
    except Exception as error:
        return {"error": str(error)}


async def main(url, token, sessions):
    headers = {"Authorization": f"Bearer {token}"} if token else None
    clients = [GenericEnvClient(url, message_timeout_s=200, headers=headers) for _ in sessions]
    results = [[] for _ in sessions]

    async def take(number, turn):
        results[number].append(await call(clients[number], *sessions[number][turn]))

    for turn in range(max(map(len, sessions))):
        await asyncio.gather(*(take(at, turn) for at, calls in enumerate(sessions) if turn < len(calls)))
    await asyncio.gather(*(client.close() for client in clients))
    print(json.dumps(results))


asyncio.run(main(**json.load(sys.stdin)))
