"""A fault plug-in that is a file, named as `FILE.py:function`."""

import hashlib
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from arena import jsonfile
from arena.entrypoints import Plugin
from arena.errors import InputError
from arena.escape import visible_line
from arena.plugins import MARK
from arena.topologies import filespec
from arena.usercode.files import PythonFile

_MAX_BYTES = 2 * 2**20


@lru_cache(maxsize=64)
def _run(path: Path, place: Path, source: bytes) -> PythonFile:
    """Once for all of its kinds and draws, until it changes. `place` tells apart two of one name."""
    return PythonFile(path, source)


def plugin_in(spec: str) -> tuple[Plugin, Callable[..., Any]]:
    """Its origin, which run.json keeps, is the file's name and SHA-256."""
    written, name = filespec.split(spec)
    if "\0" in written:
        raise InputError(f"a path cannot hold a NUL character: {written!r:.100}")
    path = Path(os.path.expanduser(written))  # noqa: PTH111 (Path's raises on an unknown user)
    source = jsonfile.read_bytes(path, _MAX_BYTES)
    file = _run(path, path.resolve(), source)
    functions = {key: value for key, value in vars(file.module).items() if callable(value)}
    if name not in functions:
        problem = f"has no function {name!r:.60}" if name else "needs the name of a function"
        marked = [f"{path.name}:{key}" for key, value in functions.items() if hasattr(value, MARK)]
        remedy = f"give {' or '.join(marked):.300}" if marked else "mark one with @arena.plugins.fault"
        raise InputError(f"{path} {problem}; {remedy}")
    title = visible_line(path.name)
    origin = f"{title} sha256:{hashlib.sha256(source).hexdigest()}"
    return Plugin(name, title, origin, file.module.__name__, file.folder), functions[name]
