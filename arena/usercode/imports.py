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
_JOINING = {"join", "joinpath", "with_name", "Path", "from_pretrained"}
# An agent names these for the network's machines, and not for this one.
_SYSTEM = {"bin", "boot", "dev", "etc", "lib", "proc", "run", "sbin", "sys", "usr", "var"}
_OF_THE_ENVIRONMENT = {"os.environ", "os.getenv"}


class Reach(NamedTuple):
    files: dict[Path, bytes]  # the file itself, and then the modules beside it
    data: set[Path]  # what they seem to open
    libraries: set[str]  # what else they import, perhaps only in the middle of an episode
    is_whole: bool  # False if they choose code as they run
    reads_environment: bool
    hinted: set[Path]  # what else they may open, such as a checkpoint

    @property
    def main(self) -> Path:
        return next(iter(self.files))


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


def _hinted(nodes: list[ast.AST], *folders: Path) -> Iterator[Path]:
    """What is written as a path: with a `/` in it, or as the argument of a function that takes one."""
    calls = (node for node in nodes if isinstance(node, ast.Call))
    joins = (call for call in calls if getattr(call.func, "attr", getattr(call.func, "id", "")) in _JOINING)
    joined = {argument for call in joins for argument in call.args}
    tails = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values[1:]}
    for node in nodes:
        if not (isinstance(node, ast.Constant) and isinstance(text := node.value, str)):
            continue
        if not text.strip("./~") or not text.isprintable() or not ("/" in text or node in joined):
            continue
        path = Path(os.path.expanduser(text.lstrip("/") if node in tails else text))  # noqa: PTH111
        if not path.is_absolute() or (path.parts[2:] and path.parts[1] not in _SYSTEM):
            yield from filter(os.path.exists, (folder / path for folder in folders))


def reach_of(path: Path) -> Reach:
    folder, files, data, names, used = path.parent, {}, set(), set[str](), set[str]()
    waiting, hinted = [path], set[Path]()
    while waiting:
        if (file := waiting.pop()) not in files:
            files[file] = read_bytes(file, MAX_BYTES)
            nodes = _nodes(files[file])
            imported = _imported(nodes)
            waiting += _modules(imported - names, folder)
            names |= imported
            used.update(_used(nodes))
            data |= set(_mentioned(nodes, file.parent, Path.cwd()))
            hinted.update(_hinted(nodes, file.parent, Path.cwd()))
        if sum(map(len, files.values())) > MAX_BYTES:
            raise InputError(f"{path} and the modules beside it pass {MAX_BYTES // 2**20} MiB")
    libraries = {name for name in names if not any(_modules({name}, folder))}
    is_whole = _BY_NAME.isdisjoint(names | used)
    return Reach(files, data - files.keys(), libraries, is_whole, bool(used & _OF_THE_ENVIRONMENT), hinted)
