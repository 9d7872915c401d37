"""Loads the class of a `python:` agent into this process."""

import inspect
import os
from copy import deepcopy
from functools import partial
from pathlib import Path

from arena.agents.agent import LoadedAgent
from arena.agents.timeout import Supervised
from arena.errors import InputError
from arena.runner.settings import AgentSpec
from arena.store.digests import digest_of
from arena.usercode.arguments import arguments_for
from arena.usercode.files import PythonFile
from arena.usercode.fingerprint import fingerprint
from arena.usercode.imports import Reach


def python_class(written: AgentSpec) -> tuple[Path, str]:
    file, _, name = written.argument.rpartition(":")
    path = written.locate(file)
    if not file.endswith(".py") or not name:
        raise InputError(f"{written.spec} must have the form python:FILE.py:Class")
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    return path, name


def load(written: AgentSpec, reach: Reach, reply_seconds: float) -> LoadedAgent:
    """`reach` is that of its file, by the resolved path."""
    path, name = python_class(written)
    source = reach.files[reach.main]
    named = (written.locate(value) for value in written.options.values() if isinstance(value, str) and value)
    more = (each.resolve() for each in named if os.path.exists(each))  # noqa: PTH110 (Path's raises)
    modules = fingerprint(reach.main, more, reach)
    agent = getattr(PythonFile(path, source, reach).module, name, None)
    if not inspect.isclass(agent):
        raise InputError(f"{path} has no class {name}")
    if not callable(act := getattr(agent, "act", None)):
        raise InputError(f"{name} in {path} needs a method act(self, observation)")
    given, is_async = (
        arguments_for(agent, written.options, f"{name} in {path}"),
        inspect.iscoroutinefunction(act),
    )
    # A copy, or one episode could change a list for the next.
    start = partial(Supervised, lambda: agent(**deepcopy(given)), reply_seconds, is_async)
    return LoadedAgent(
        name,
        lambda task: start(),
        waits=is_async,
        digest=digest_of(source),
        voice=lambda: start().act,
        modules=modules,
    )
