"""Reads a user's Python file, without running it, for the modules and data that it takes from beside it."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.jsonfile import read_bytes

MAX_BYTES = 32 * 2**20
_BY_NAME = {"importlib", "__import__", "runpy", "site", "sys.path"}
_OF_THE_ENVIRONMENT = {"os.environ", "os.getenv"}


class Reach(NamedTuple):
    files: dict[Path, bytes]  # the file itself, and then the modules beside it
    data: set[Path]  # what they seem to open
    libraries: set[str]  # what else they import, perhaps only in the middle of an episode
    is_whole: bool  # False if they choose code as they run
    reads_environment: bool


def _nodes(source: bytes) -> list[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError):  # importing it will say what is wrong
        return list(ast.walk(ast.parse(source)))
    return []


def _imported(nodes: list[ast.AST]) -> set[str]:
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    return {name.partition(".")[0] for name in names} - {"arena", "__main__"}


def _used(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield f"{node.value.id}.{node.attr}"
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Name) and node.id == "__import__":
            yield node.id


def _modules(names: set[str], folder: Path) -> Iterator[Path]:
    for name in sorted(names):
        yield from folder.glob(f"{name}.py")
        yield from sorted(path for path in (folder / name).rglob("*.py") if path.is_file())


def _mentioned(nodes: list[ast.AST], *folders: Path) -> Iterator[Path]:
    """A word that happens to name a folder is common, so a folder counts only after a `/`."""
    joined = {node.right for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and not os.path.isabs(node.value):  # noqa: PTH117
            exists = os.path.exists if node in joined else os.path.isfile  # Path's raise on a long text
            yield from (path for folder in folders if exists(path := folder / node.value))


def reach_of(path: Path) -> Reach:
    folder, files, data, names, used = path.parent, {}, set(), set[str](), set[str]()
    waiting = [path]
    while waiting:
        if (file := waiting.pop()) not in files:
            files[file] = read_bytes(file, MAX_BYTES)
            nodes = _nodes(files[file])
            waiting += _modules(_imported(nodes) - names, folder)
            names |= _imported(nodes)
            used.update(_used(nodes))
            data |= set(_mentioned(nodes, file.parent, Path.cwd()))
        if sum(map(len, files.values())) > MAX_BYTES:
            raise InputError(f"{path} and the modules beside it pass {MAX_BYTES // 2**20} MiB")
    libraries = {name for name in names if not any(_modules({name}, folder))}
    is_whole = _BY_NAME.isdisjoint(names | used)
    return Reach(files, data - files.keys(), libraries, is_whole, bool(used & _OF_THE_ENVIRONMENT))
