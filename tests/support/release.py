"""What a release promises, as plain data. It asks only through interfaces that every release has."""

import asyncio
import dataclasses
import inspect
import json
import re
import subprocess
import sys
from importlib import import_module
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer
from mcp import Client, StdioServerParameters
from places import FIXTURES

import arena
from arena.cli import app
from arena.lab import features

RELEASES = FIXTURES / "releases"
SEEDS = ("1", "2", "released")
TASKS_OF_A_SEED = 2
# The heading of each part of a brief whose lines programs read.
_READ_BY_PROGRAMS = re.compile(r"^# (?:Machines and address plan|Cables|Intent)\n(?:.+\n)+", re.MULTILINE)


def command_output(*words, **options):
    command = [sys.executable, "-P", "-m", "arena", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _calls(name, function):
    """Each way to pass an argument. A position is a promise too."""
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}({position}: {each.name})"
        elif each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name}=)"


def _members(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from _calls(name, thing)
    if not inspect.isclass(thing):
        return
    fields = [*getattr(thing, "model_fields", ()), *getattr(thing, "_fields", ())]
    fields += [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    yield from (f"{name}.{field}" for field in fields)
    for base in (base for base in thing.__mro__ if base.__module__.startswith("arena")):
        for key, member in vars(base).items():
            if key == "__init__" or not key.startswith(("_", "model_")):
                yield from _members(f"{name}.{key}", member)


def python_names():
    for module in map(import_module, ("arena", "arena.gym", "arena.training", "arena.plugins")):
        for name in module.__all__:
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))


def flags(command=None, name="arena"):
    command = command or typer.main.get_command(app)
    yield name
    yield from (f"{name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{name} {word}")


def listed_names():
    for what in ("faults", "topologies", "suites", "agents"):
        yield from (f"{what} {row['name']}" for row in json.loads(command_output("list", what, "--json")))


def mcp_tools():
    async def ask(folder):
        words = ["-P", "-m", "arena", "serve", "mcp"]
        async with Client(StdioServerParameters(command=sys.executable, args=words, cwd=folder)) as client:
            return (await client.list_tools()).tools

    with TemporaryDirectory() as folder:
        for tool in asyncio.run(ask(folder)):
            yield f"{tool.name} needs {tool.input_schema['required']}"
            yield from (f"{tool.name} takes {name}" for name in tool.input_schema["properties"])


SURFACE = {"python": python_names, "flags": flags, "listed": listed_names, "mcp": mcp_tools}


def leaves(value, path=""):
    """Each plain value of a JSON document, by its path."""
    if isinstance(value, dict | list) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, item in items for key, leaf in leaves(item, f"{path}/{name}").items()}
    return {path: "empty" if value in ([], {}) else value}


def lines_read_by_programs(brief):
    parts = _READ_BY_PROGRAMS.findall(brief + "\n")
    return [line for part in parts for line in part.splitlines() if line.startswith(("- ", "# "))]


def task_ids(suite, seed, gated):
    """As on a kernel without netem, since which kinds a machine can inject decides what a seed gives.

    Unless `gated`, each task is its first draw, and no network is built.
    """
    gates = arena.generate.__globals__
    with (
        patch.object(features, "missing", lambda: frozenset(["netem"])),
        patch.dict(gates, {} if gated else {name: lambda task: task for name in ("prove", "gate")}),
    ):
        size = {"size": "small"} if suite == "hard" and gated else {}
        return [task.id for task in arena.generate(seed, TASKS_OF_A_SEED, suite=suite, **size)]
