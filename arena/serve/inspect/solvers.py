"""Two solvers that go on until the episode ends."""

import anyio
import inspect_ai.agent
from inspect_ai.agent import Agent, AgentState, agent
from inspect_ai.event import ModelEvent
from inspect_ai.model import ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver

from arena.protocol import Garbled
from arena.serve.inspect.naming import registered
from arena.serve.inspect.replies import Fate, fate_of, latest_turn
from arena.serve.inspect.rollout import Rollout
from arena.serve.inspect.toolset import is_over, tools

_NO_CALL = Garbled("The reply has no tool call. Call run or finish.")
_BAD_CALL = Garbled("The server could not read the tool call. Call run or finish, with JSON arguments.")
_PAUSES = (1.0, 2.0, 4.0)  # seconds before each new request for a reply that broke off


async def _ask(state: TaskState, generate: Generate) -> tuple[TaskState, ModelEvent | None]:
    """One reply, with its calls run. One that broke off is dropped from the history and asked for again."""
    for pause in (0, *_PAUSES):
        await anyio.sleep(pause)
        history, earlier = list(state.messages), latest_turn()
        try:
            state = await generate(state, tool_calls="single")
        except Exception:
            failed = latest_turn()
            if (
                not failed
                or (earlier and failed.uuid == earlier.uuid)
                or fate_of(failed) is not Fate.BAD_CALL
            ):
                raise
        if not (request := latest_turn()) or fate_of(request) is not Fate.BROKE_OFF:
            break
        state.messages = history
    return state, request


@registered(solver)
def until_done() -> Solver:
    """The default. A reply without a tool call costs a step, as it does an `llm:` agent."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        rollout = Rollout.current()
        while not is_over():
            state, request = await _ask(state, generate)
            if not request or (fate := fate_of(request)).is_the_providers_fault:
                break  # the scorer finds out why
            if fate is Fate.BAD_CALL:
                told = await rollout.step(_BAD_CALL)
            elif state.output.stop_reason == "model_length":
                break
            elif fate is Fate.CUT_OFF and not rollout.is_spent(request):  # none of its calls reached a tool
                told = await rollout.charge_cut_off(request)
            elif not state.output.message.tool_calls:
                told = await rollout.step(_NO_CALL)
            else:
                continue
            state.messages.append(ChatMessageUser(content=told))
        return state

    return solve


@registered(agent)
def react() -> Agent:
    """Inspect's `react` agent with the arena's tools, where `finish` takes the place of `submit`."""

    async def goes_on(state: AgentState) -> bool:
        return not is_over()

    return inspect_ai.agent.react(tools=tools(), submit=False, on_continue=goes_on)
