"""From `--agent` specs to agents."""

import hashlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from pydantic import ValidationError

from arena.agents.agent import Agent, Remote, Voice
from arena.agents.baselines.blunt import Blunt
from arena.agents.baselines.per_stage import Afresh
from arena.agents.baselines.random_commands import Haphazard
from arena.agents.baselines.scripted import Noop, Scripted
from arena.agents.expert import Expert
from arena.agents.timeout import Supervised, describe_crash
from arena.errors import InputError, explain, unknown
from arena.extras import needs_extra
from arena.jsonfile import read_text, read_values
from arena.protocol import Command, Finish
from arena.runner.settings import AgentSpec
from arena.task import Task

Factory = Callable[[Task], Agent]

MAX_AGENTS = 24
_SCRIPT_BYTES = 8 * 2**20
_TEMPLATE_BYTES = 2**20
_NAME_LENGTH = 60
_SCRIPT_LINES = '{"machine": "r1", "command": "ip route"} or {"claim": "fixed", "answer": "..."}'


class LoadedAgent(NamedTuple):
    name: str
    make: Factory
    waits: bool = False  # on a service, so that many episodes can run at once
    stop_on_fix: bool = False  # since it never finishes by itself
    priced: bool = False
    digest: str | None = None  # of the user's file, so that a run is not resumed with another
    voice: Callable[[], Voice] | None = None  # for a debate


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def _script(entry: AgentSpec, reply_seconds: float) -> LoadedAgent:
    path = entry.locate(entry.argument)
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
    digest = _digest([tuple(dict(move).values()) for move in moves])
    return LoadedAgent(path.stem, lambda task: Scripted(moves), digest=digest)


def python_class(entry: AgentSpec) -> tuple[Path, str]:
    file, _, name = entry.argument.rpartition(":")
    path = entry.locate(file)
    if not file.endswith(".py") or not name:
        raise InputError(f"{entry.spec} must have the form python:FILE.py:Class")
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    return path, name


def _python(entry: AgentSpec, reply_seconds: float) -> LoadedAgent:
    path, name = python_class(entry)
    source = importlib.util.spec_from_file_location(f"arena_agent_{len(sys.modules)}", path)
    assert source
    assert source.loader
    module = sys.modules[source.name] = importlib.util.module_from_spec(source)
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        source.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {path}: {describe_crash(error)}") from None
    agent = getattr(module, name, None)
    if not inspect.isclass(agent):
        raise InputError(f"{path} has no class {name}")
    if not callable(act := getattr(agent, "act", None)) or inspect.iscoroutinefunction(act):
        raise InputError(f"{name} in {path} needs a plain method act(self, observation)")
    try:
        inspect.signature(agent).bind()
    except TypeError:
        raise InputError(f"{name} in {path} must be constructible without arguments") from None
    start = partial(Supervised, cast(type[Agent], agent), reply_seconds)
    return LoadedAgent(
        name, lambda task: start(), digest=_digest(path.read_bytes()), voice=lambda: start().act
    )


def _of_remote(remote: Remote) -> LoadedAgent:
    found = LoadedAgent(remote.name, lambda task: remote.make(), True, remote.stop_on_fix, remote.priced)
    return found._replace(voice=lambda: remote.voice)


def _llm(entry: AgentSpec, reply_seconds: float) -> LoadedAgent:
    options = dict(entry.options)
    if isinstance(template := options.get("template"), str):
        options["template"] = read_text(entry.locate(template), _TEMPLATE_BYTES)
    with needs_extra("llm", "an llm: agent"):
        from arena.agents.llm import connect

        found = _of_remote(connect(entry.argument, options, reply_seconds))
    return found._replace(digest=_digest(options["template"]) if template else None)


def _a2a(entry: AgentSpec, reply_seconds: float) -> LoadedAgent:
    with needs_extra("a2a", "an a2a: agent"):
        from arena.agents.a2a.agent import connect

        return _of_remote(connect(entry.argument, entry.options, reply_seconds))


BUILT_IN: dict[str, tuple[str, Factory]] = {
    "noop": ("Quits at once.", lambda task: Noop()),
    "random": ("Runs random commands on random machines.", lambda task: Afresh(Haphazard)),
    "blunt": ("Flushes and resets one machine after another, with no diagnosis.", lambda task: Afresh(Blunt)),
    "expert": (
        "Traces failing flows by rule, from the brief and its commands' output.",
        lambda task: Afresh(Expert),
    ),
    "oracle": ("Is handed the reference solution.", lambda task: Scripted(task.solution())),
}
LOADERS: dict[str, tuple[str, Callable[[AgentSpec, float], LoadedAgent]]] = {
    "script:FILE": ('Plays JSON Lines of {"machine", "command"} and {"claim", "answer"}.', _script),
    "python:FILE.py:Class": ("Your own class, with a method act(observation).", _python),
    "llm:PROVIDER/MODEL": ("A model from OpenAI, Anthropic, Google or any OpenAI-compatible server.", _llm),
    "a2a:URL": ("Any A2A agent, NetArena's included.", _a2a),
}


def _loader(entry: AgentSpec) -> Callable[[AgentSpec, float], LoadedAgent] | None:
    scheme = entry.spec.partition(":")[0]
    loader = next((load for form, (_, load) in LOADERS.items() if form.startswith(f"{scheme}:")), None)
    if entry.spec not in BUILT_IN and not (loader and entry.argument):
        raise unknown("agent", entry.spec, [*BUILT_IN, *LOADERS])
    if entry.options and loader not in (_llm, _a2a):
        raise InputError(f"{entry.spec} takes no options, and was given {next(iter(entry.options))}")
    return loader


def vet(entry: AgentSpec) -> None:
    """Without loading the agent. A key that was written into its spec must not leave this machine."""
    if (loader := _loader(entry)) not in (_llm, _a2a):
        return
    with needs_extra(scheme := entry.spec[:3], f"an {scheme}: agent"):
        from arena.agents.http_client import check_url

        if loader is _llm:
            from arena.agents.llm.options import Options

            url = Options.read(entry.argument, entry.options).base_url
        else:
            from arena.agents.a2a import agent as a2a

            url = entry.argument
            for key in sorted(entry.options.keys() - a2a.Options.model_fields.keys()):
                raise unknown("a2a: option", key, a2a.Options.model_fields, listed=True)
    if url is not None:
        check_url(url, "base_url" if loader is _llm else "an A2A agent's URL")
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(entry.options.get("key_env", "KEY"))):
        raise InputError("key_env must be the name, in capitals, of a variable in the workers' environment")


def _contestant(entry: AgentSpec, reply_seconds: float) -> LoadedAgent:
    loader = _loader(entry)
    found = loader(entry, reply_seconds) if loader else LoadedAgent(entry.spec, BUILT_IN[entry.spec][1])
    return found._replace(name=check_name(found.name[:_NAME_LENGTH] if entry.name is None else entry.name))


def check_name(name: str) -> str:
    if not 1 <= len(name) <= _NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"an agent's name must be 1 to {_NAME_LENGTH} printable characters, not {name!r:.99}"
        )
    return name


def check_count(entries: Sequence[AgentSpec]) -> None:
    if len(entries) > MAX_AGENTS:
        raise InputError(f"a run takes at most {MAX_AGENTS} agents")


def contestants(entries: Sequence[AgentSpec], reply_seconds: float) -> list[LoadedAgent]:
    """Each is checked, and a service is tried, before any network is built."""
    check_count(entries)
    found: dict[str, LoadedAgent] = {}
    for entry in entries:
        contestant = _contestant(entry, reply_seconds)
        if found.setdefault(contestant.name, contestant) is not contestant:
            raise InputError(f"two agents are named {contestant.name}; label one, as in NAME={entry.spec}")
    return list(found.values())
