"""Two solvers that go on until the episode ends."""

import inspect_ai.agent
from inspect_ai.agent import Agent, AgentState, agent
from inspect_ai.model import ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver

from arena.protocol import Garbled
from arena.serve.inspect.naming import registered
from arena.serve.inspect.rollout import Rollout
from arena.serve.inspect.toolset import is_over, tools

_NO_CALL = Garbled("The reply has no tool call. Call run or finish.")


@registered(solver)
def until_done() -> Solver:
    """The default. A reply without a tool call costs a step, as it does an `llm:` agent."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        while not is_over():
            state = await generate(state, tool_calls="single")
            if state.output.stop_reason == "model_length":
                break
            if not state.output.message.tool_calls:
                state.messages.append(ChatMessageUser(content=await Rollout.current().step(_NO_CALL)))
        return state

    return solve


@registered(agent)
def react() -> Agent:
    """Inspect's `react` agent with the arena's tools, where `finish` takes the place of `submit`."""

    async def goes_on(state: AgentState) -> bool:
        return not is_over()

    return inspect_ai.agent.react(tools=tools(), submit=False, on_continue=goes_on)
