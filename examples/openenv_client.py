"""Plays three tasks at once on `arena serve openenv`, turning forwarding on in every router.

The server's URL is the one argument (default http://127.0.0.1:8000).
"""

import asyncio
import re
import sys

from openenv.core import GenericEnvClient

URL = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"


async def play(task: int) -> str:
    async with GenericEnvClient(URL, message_timeout_s=300) as env:
        result, total = await env.reset(seed=7, task=task), 0.0
        routers = re.findall(r"^- (\S+) \(router", result.observation["text"], re.MULTILINE)
        while not result.done:
            if "The whole intent holds" in result.observation["text"]:
                action = {"claim": "fixed"}
            elif routers:
                action = {"machine": routers.pop(), "command": "sysctl net.ipv4.ip_forward=1"}
            else:
                action = {"claim": "unresolved"}
            result = await env.step(action)
            total += result.reward or 0
        return f"task {task}: {result.observation['verdict']['outcome']}, return {total:.3f}"


async def main() -> None:
    print(*await asyncio.gather(*map(play, range(3))), sep="\n")


asyncio.run(main())
