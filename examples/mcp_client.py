"""Starts `arena serve mcp` and works through three tasks, turning forwarding on wherever it can."""

import asyncio
import re
import sys

from mcp import Client, StdioServerParameters

ARGUMENTS = ["-m", "arena", "serve", "mcp", "--tasks", "3", "--name", "forwarder"]


async def main() -> None:
    async with Client(StdioServerParameters(command=sys.executable, args=ARGUMENTS)) as client:

        async def call(tool: str, **arguments: str) -> str:
            return (await client.call_tool(tool, arguments)).content[0].text

        while (seen := await call("next_task")).startswith("Task"):
            for router in re.findall(r"^- (\S+) \(router", seen, re.MULTILINE):
                seen = await call("run_command", machine=router, command="sysctl net.ipv4.ip_forward=1")
            print(await call("finish", claim="fixed" if "The whole intent holds" in seen else "unresolved"))


asyncio.run(main())
