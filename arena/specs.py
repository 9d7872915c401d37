"""From `--agent` specs to agents."""

import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from pydantic import ValidationError

from arena.agents.agent import Agent
from arena.agents.blunt import Blunt
from arena.agents.expert import Expert
from arena.agents.haphazard import Haphazard
from arena.agents.scripted import Noop, Scripted
from arena.errors import InputError, explain, unknown
from arena.jsonfile import read_values
from arena.protocol import Command
from arena.task import Task

Factory = Callable[[Task], Agent]

MAX_AGENTS = 24
_SCRIPT_BYTES = 8 * 2**20
_NAME_LENGTH = 60


class Contestant(NamedTuple):
    name: str
    spec: str
    make: Factory


def _script(argument: str) -> tuple[str, Factory]:
    path, commands = Path(argument).expanduser(), []
    for where, value in read_values(path, _SCRIPT_BYTES):
        try:
            commands.append(Command.model_validate(value))
        except (ValidationError, TypeError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else error
            raise InputError(
                f'{where}: {reason}; a line is {{"machine": "r1", "command": "ip route"}}'
            ) from None
    if not commands:
        raise InputError(f"{path} holds no commands")
    return path.stem, lambda task: Scripted(commands)


def describe_crash(error: BaseException) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")
    ]
    place = (
        ""
        if isinstance(error, SyntaxError)
        else f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    )
    return f"{type(error).__name__}: {error!s:.1000}{place}"


def _python(argument: str) -> tuple[str, Factory]:
    file, _, name = argument.rpartition(":")
    path = Path(file).expanduser()
    if not file.endswith(".py") or not name:
        raise InputError(f"python:{argument} must have the form python:FILE.py:Class")
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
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
    return name, lambda task: cast(Agent, agent())


BUILT_IN: dict[str, tuple[str, Factory]] = {
    "noop": ("Quits at once.", lambda task: Noop()),
    "random": ("Runs random commands on random machines.", lambda task: Haphazard()),
    "blunt": ("Flushes and resets one machine after another, with no diagnosis.", lambda task: Blunt()),
    "expert": (
        "Traces failing flows by rule, from the brief and its commands' output.",
        lambda task: Expert(),
    ),
    "oracle": ("Is handed the reference repair.", lambda task: Scripted(task.stage.reference)),
}
LOADERS: dict[str, tuple[str, Callable[[str], tuple[str, Factory]]]] = {
    "script:FILE": ('Plays JSON Lines of {"machine", "command"}.', _script),
    "python:FILE.py:Class": ("Your own class, with a method act(observation).", _python),
}


def _contestant(text: str) -> Contestant:
    labelled = re.fullmatch(r"([^:=]*)=(.*)", text, re.DOTALL)
    spec = labelled[2] if labelled else text
    scheme, _, argument = spec.partition(":")
    loader = next((load for form, (_, load) in LOADERS.items() if form.startswith(f"{scheme}:")), None)
    if spec in BUILT_IN:
        name, make = spec, BUILT_IN[spec][1]
    elif loader and argument:
        name, make = loader(argument)
    else:
        raise unknown("agent", spec, [*BUILT_IN, *LOADERS])
    name = labelled[1].strip() if labelled else name[:_NAME_LENGTH]
    if not 1 <= len(name) <= _NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"the NAME in NAME=SPEC must be 1 to {_NAME_LENGTH} printable characters: {text!r:.99}"
        )
    return Contestant(name, spec, make)


def contestants(specs: Sequence[str]) -> list[Contestant]:
    if len(specs) > MAX_AGENTS:
        raise InputError(f"a run takes at most {MAX_AGENTS} agents")
    found: dict[str, Contestant] = {}
    for contestant in map(_contestant, specs or BUILT_IN):
        if found.setdefault(contestant.name, contestant) is not contestant:
            raise InputError(
                f"two agents are named {contestant.name}; label one, as in NAME={contestant.spec}"
            )
    return list(found.values())
