"""A solver of one's own for Inspect AI. It needs no model: it turns forwarding on in every router.

inspect eval arena/troubleshoot -T tasks=3 --solver examples/inspect_solver.py --model none
"""

import re

from inspect_ai.solver import solver

from arena.serve.inspect import tools


@solver
def forwarder():
    run, finish = tools()

    async def solve(state, generate):
        seen = state.user_prompt.text
        for router in re.findall(r"^- (\S+) \(router", seen, re.MULTILINE):
            seen = await run(machine=router, command="sysctl net.ipv4.ip_forward=1")
        await finish(claim="fixed" if "The whole intent holds" in seen else "unresolved")
        return state

    return solve
