"""From `--agent` specs to agents."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from arena.agents.agent import Agent, LoadedAgent
from arena.agents.baselines.blunt import Blunt
from arena.agents.baselines.per_stage import Afresh
from arena.agents.baselines.random_commands import Haphazard
from arena.agents.baselines.rewrite import Rewrite
from arena.agents.baselines.scripted import Noop, Scripted
from arena.agents.expert import Expert
from arena.errors import InputError, explain, unknown
from arena.extras import needs_extra
from arena.jsonfile import read_text, read_values
from arena.programs import command
from arena.programs.claude_code import ClaudeCode
from arena.programs.codex import Codex
from arena.programs.kind import Kind
from arena.programs.preset import Preset
from arena.programs.view import Answers
from arena.protocol import Command, Finish
from arena.runner import agent_process, python_agent
from arena.runner.answers import holds_answers
from arena.runner.settings import AgentSpec
from arena.sets import catalogue
from arena.store.digests import digest_of
from arena.task import Task
from arena.usercode.files import shadowed
from arena.usercode.fingerprint import ENVIRONMENT
from arena.usercode.imports import reach_of

Factory = Callable[[Task], Agent]

MAX_AGENTS = 24
_SCRIPT_BYTES = 8 * 2**20
_TEMPLATE_BYTES = 2**20
_NAME_LENGTH = 60
_PRESETS: dict[str, type[Preset[Any]]] = {"claude-code": ClaudeCode, "codex": Codex}
_SCRIPT_LINES = '{"machine": "r1", "command": "ip route"} or {"claim": "fixed", "answer": "..."}'


class Setting(NamedTuple):
    """What a run asks of all its agents."""

    reply_seconds: float
    answers: Sequence[Path]
    is_alone: bool  # no other `python:` agent needs this process


def _script(written: AgentSpec, setting: Setting) -> LoadedAgent:
    path = written.locate(written.argument)
    moves: list[Command | Finish] = []
    for where, value in read_values(path, _SCRIPT_BYTES):
        is_finish = isinstance(value, dict) and not value.keys().isdisjoint(Finish.model_fields)
        try:
            moves.append(Finish.model_validate(value) if is_finish else Command.model_validate(value))
        except (ValidationError, TypeError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{where}: {reason}; a line is {_SCRIPT_LINES}") from None
    if not moves:
        raise InputError(f"{path} holds no commands")
    digest = digest_of([tuple(dict(move).values()) for move in moves])
    return LoadedAgent(path.stem, lambda task: Scripted(moves), digest=digest)


def _python(written: AgentSpec, setting: Setting) -> LoadedAgent:
    if setting.is_alone:
        reach = reach_of(python_agent.python_class(written)[0].resolve())
        if not shadowed(reach):
            return python_agent.load(written, reach, setting.reply_seconds)
    return agent_process.load(written, setting.reply_seconds)


def _minding_its_server(model: LoadedAgent) -> LoadedAgent:
    """A variable such as OPENAI_BASE_URL can put any model behind a provider's name."""
    is_moved = any(re.search("_(BASE|ENDPOINT)_URL", name) for name, value in os.environ.items() if value)
    return model._replace(modules=ENVIRONMENT) if is_moved else model


def _program(written: AgentSpec, setting: Setting) -> LoadedAgent:
    scheme = written.spec.partition(":")[0]
    with needs_extra("mcp", f"the agent {scheme}:"):
        from arena.programs.agent import load
    if scheme == "exec":
        kind: Kind = command.Command(written.argument, written.options, written.locate)
    else:
        kind = _PRESETS[scheme](written.argument, written.options)
    places = [*setting.answers, *catalogue.FOLDER.glob("*/")]  # a cluster's worker has sets of its own
    found = load(kind, Answers(places, holds_answers), setting.reply_seconds)
    return found if scheme == "exec" else _minding_its_server(found)


def _llm(written: AgentSpec, setting: Setting) -> LoadedAgent:
    options = dict(written.options)
    if isinstance(template := options.get("template"), str):
        options["template"] = read_text(written.locate(template), _TEMPLATE_BYTES)
    with needs_extra("llm", "an llm: agent"):
        from arena.agents.llm import connect

        found = connect(written.argument, options, setting.reply_seconds)
    digest = digest_of(options["template"]) if template else None
    return _minding_its_server(found)._replace(digest=digest)


def _a2a(written: AgentSpec, setting: Setting) -> LoadedAgent:
    with needs_extra("a2a", "an a2a: agent"):
        from arena.agents.a2a.agent import connect

        return connect(written.argument, written.options, setting.reply_seconds)


BUILT_IN: dict[str, tuple[str, Factory]] = {
    "noop": ("Quits at once.", lambda task: Noop()),
    "random": ("Runs random commands on random machines.", lambda task: Afresh(Haphazard)),
    "blunt": ("Flushes and resets one machine after another, with no diagnosis.", lambda task: Afresh(Blunt)),
    "rewrite": ("Writes the brief's plan onto every machine, and never looks.", lambda task: Afresh(Rewrite)),
    "expert": (
        "Traces failing flows by rule, from the brief and its commands' output.",
        lambda task: Afresh(Expert),
    ),
    "oracle": ("Is handed the reference solution.", lambda task: Scripted(task.solution())),
}
LOADERS: dict[str, tuple[str, Callable[[AgentSpec, Setting], LoadedAgent]]] = {
    "script:FILE": ('Plays JSON Lines of {"machine", "command"} and {"claim", "answer"}.', _script),
    "python:FILE.py:Class": ("Your own class, with a method act(observation).", _python),
    "llm:PROVIDER/MODEL": ("A model from OpenAI, Anthropic, Google or any OpenAI-compatible server.", _llm),
    "a2a:URL": ("Any A2A agent, NetArena's included.", _a2a),
    "exec:COMMAND": ("Any program, started in a jail for each episode.", _program),
    "claude-code:MODEL": ("Claude Code, with the arena's tools alone.", _program),
    "codex:MODEL": ("Codex, with the arena's tools alone.", _program),
}


def _loader(written: AgentSpec) -> Callable[[AgentSpec, Setting], LoadedAgent] | None:
    scheme = written.spec.partition(":")[0]
    loader = next((load for form, (_, load) in LOADERS.items() if form.startswith(f"{scheme}:")), None)
    if written.spec not in BUILT_IN and not (loader and written.argument):
        raise unknown("agent", written.spec, [*BUILT_IN, *LOADERS])
    if written.options and loader in (None, _script):
        raise InputError(f"{written.spec} takes no options, and was given {next(iter(written.options))}")
    return loader


def is_a_program(written: AgentSpec) -> bool:
    return _loader(written) is _program


def vet(written: AgentSpec) -> None:
    """Without loading the agent. A key that was written into its spec must not leave this machine."""
    loader = _loader(written)
    if preset := _PRESETS.get(written.spec.partition(":")[0]):
        preset.read(written.argument, written.options)
    if loader not in (_llm, _a2a):
        return
    with needs_extra(scheme := written.spec[:3], f"an {scheme}: agent"):
        from arena.agents.http_client import check_url

        if loader is _llm:
            from arena.agents.llm.options import Options

            url = Options.read(written.argument, written.options).base_url
        else:
            from arena.agents.a2a import agent

            url = written.argument
            for key in sorted(written.options.keys() - agent.Options.model_fields.keys()):
                raise unknown("a2a: option", key, agent.Options.model_fields, listed=True)
    if url is not None:
        check_url(url, "base_url" if loader is _llm else "an A2A agent's URL")
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(written.options.get("key_env", "KEY"))):
        raise InputError("key_env must be the name, in capitals, of a variable in the workers' environment")


def _load(written: AgentSpec, setting: Setting) -> LoadedAgent:
    loader = _loader(written)
    found = loader(written, setting) if loader else LoadedAgent(written.spec, BUILT_IN[written.spec][1])
    return found._replace(
        name=check_name(found.name[:_NAME_LENGTH] if written.name is None else written.name)
    )


def check_name(name: str) -> str:
    if not 1 <= len(name) <= _NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"an agent's name must be 1 to {_NAME_LENGTH} printable characters, not {name!r:.99}"
        )
    return name


def check_count(specs: Sequence[AgentSpec]) -> None:
    if len(specs) > MAX_AGENTS:
        raise InputError(f"a run takes at most {MAX_AGENTS} agents")


def load_agents(
    specs: Sequence[AgentSpec], reply_seconds: float, answers: Sequence[Path] = (), are_all: bool = True
) -> list[LoadedAgent]:
    """Each is checked, and a service is tried, before any network is built. No program may read `answers`.

    Unless they `are_all`, others will be loaded beside them.
    """
    is_alone = are_all and sum(_loader(written) is _python for written in specs) < 2
    check_count(specs)
    found: dict[str, LoadedAgent] = {}
    for written in specs:
        agent = _load(written, Setting(reply_seconds, answers, is_alone))
        if found.setdefault(agent.name, agent) is not agent:
            raise InputError(f"two agents are named {agent.name}; label one, as in NAME={written.spec}")
    return list(found.values())
