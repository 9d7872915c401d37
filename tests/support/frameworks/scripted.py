"""Scripted tool calls through Inspect and through the environment for TRL, and labs to watch meanwhile."""

import asyncio
import logging
from unittest.mock import patch

from arena.lab.client import Lab
from arena.protocol import Command
from arena.scoring.record import EpisodeRecord

CRASH = Command("h1", "echo the lab dies here")


def as_call(move):
    return "run" if isinstance(move, Command) else "finish", move.model_dump(exclude_none=True)


def watch_labs(monkeypatch):
    """The set of those that are open. CRASH cuts the line to its lab."""
    labs, build, run, close = set(), Lab.__init__, Lab.run, Lab.close

    def run_or_crash(lab, command, *more, **options):
        if command == CRASH:
            close(lab)
        return run(lab, command, *more, **options)

    monkeypatch.setattr(
        Lab, "__init__", lambda lab, *given, **more: labs.add(lab) or build(lab, *given, **more)
    )
    monkeypatch.setattr(Lab, "close", lambda lab: close(lab) or labs.discard(lab))
    monkeypatch.setattr(Lab, "run", run_or_crash)
    return labs


def call_together(*calls):
    """As TRL runs a batch's calls. Each is an environment and a move."""

    async def gathered():
        named = ((environment, *as_call(move)) for environment, move in calls)
        return await asyncio.gather(*(getattr(each, name)(**given) for each, name, given in named))

    return asyncio.run(gathered())


def inspect_model(*replies):
    """Every sample gets these in turn, and then text. One is a move, a call, a list of calls, text,
    an output, an error to raise, or a function that gives one of those."""
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def respond(messages, *rest):
        turn = sum(message.role == "assistant" for message in messages)
        reply = replies[turn] if turn < len(replies) else "That is all."
        reply = reply() if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, str):
            reply = ModelOutput.from_content("mock", reply)
        elif not isinstance(reply, ModelOutput):
            calls = (
                c if isinstance(c, tuple) else as_call(c)
                for c in (reply if isinstance(reply, list) else [reply])
            )
            reply, *others = (ModelOutput.for_tool_call("mock", *call) for call in calls)
            reply.message.tool_calls += [other.message.tool_calls[0] for other in others]
        reply.usage = ModelUsage(
            input_tokens=90, output_tokens=10, total_tokens=100
        )  # or it fetches a tokenizer
        return reply

    return get_model("mockllm/model", custom_outputs=respond, memoize=False)


def inspect_log(task, folder, replies, task_options=None, **options):
    import inspect_ai

    (folder / "tasks").write_text(task.to_json())
    with patch.object(logging.root, "handlers", []):  # Inspect would leave its own there for other tests
        [log] = inspect_ai.eval(
            "arena/troubleshoot",
            task_args={"task_file": str(folder / "tasks"), **(task_options or {})},
            model=inspect_model(*replies),
            log_dir=str(folder / "logs"),
            display="none",
            log_realtime=False,
            ctl_server=False,
            **options,
        )
    return log


def record_in(sample):
    return EpisodeRecord.model_validate(sample.store["arena:record"])
