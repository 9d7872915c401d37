"""Takes an agent's files to a worker: its code, script or template, and nothing that might hold a key.

The file of a fault plug-in travels in the same way.
"""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.jsonfile import read_bytes
from arena.runner import agent_specs
from arena.runner.settings import AgentSpec
from arena.topologies.filespec import names_python, split

_MAX_BYTES = 32 * 2**20


class AgentFiles(NamedTuple):
    written: AgentSpec
    folder: Path | None = None  # of the files, on the run's own machine
    files: tuple[tuple[Path, bytes], ...] = ()  # the first is the one that the spec names
    data: tuple[Path, ...] = ()  # what the code seems to open, which stays behind
    libraries: tuple[str, ...] = ()  # what it imports, perhaps only in the middle of an episode


def _nodes(source: bytes) -> list[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError):  # importing it will say what is wrong
        return list(ast.walk(ast.parse(source)))
    return []


def _imported(nodes: list[ast.AST]) -> set[str]:
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    return {name.partition(".")[0] for name in names} - {"arena", "__main__"}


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


def _with_modules(written: AgentSpec, path: Path) -> AgentFiles:
    folder, files, data, names = path.parent, {}, set(), set[str]()
    waiting = [path]
    while waiting:
        if (file := waiting.pop()) not in files:
            files[file] = read_bytes(file, _MAX_BYTES)
            nodes = _nodes(files[file])
            waiting += _modules(_imported(nodes) - names, folder)
            names |= _imported(nodes)
            data |= set(_mentioned(nodes, file.parent, Path.cwd()))
        if sum(map(len, files.values())) > _MAX_BYTES:
            raise InputError(f"{path} and the modules beside it pass {_MAX_BYTES // 2**20} MiB")
    carried = tuple((file.relative_to(folder), content) for file, content in files.items())
    libraries = tuple(name for name in sorted(names) if find_spec(name) and not any(_modules({name}, folder)))
    return AgentFiles(written, folder, carried, tuple(sorted(data - files.keys())), libraries)


def pack(written: AgentSpec) -> AgentFiles:
    agent_specs.vet(written)
    scheme, template = written.spec.partition(":")[0], written.options.get("template")
    if scheme == "python":
        return _with_modules(written, agent_specs.python_class(written)[0].resolve())
    if scheme == "script" or isinstance(template, str):
        path = written.locate(written.argument if scheme == "script" else str(template)).absolute()
        return AgentFiles(written, path.parent, ((Path(path.name), read_bytes(path, _MAX_BYTES)),))
    return AgentFiles(written)


def pack_kinds(kinds: Iterable[str]) -> dict[str, AgentFiles]:
    """Those that are files. What `unpack` gives for one has the kind as its `argument`."""
    specs = {kind: AgentSpec(spec=f"python:{kind}") for kind in kinds if names_python(kind)}
    return {kind: _with_modules(spec, spec.locate(split(kind)[0]).absolute()) for kind, spec in specs.items()}


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.is_file() and path.read_bytes() == content
    return False


def unpack(packed: AgentFiles, spare: Path) -> AgentSpec:
    """The spec as it reads here. Files that are not in their own place already go into `spare`."""
    written, folder, files, data, libraries = packed
    if folder is None:
        return written
    # Without one of these the agent would crash, and that would be scored as its failure.
    if absent := [library for library in libraries if not find_spec(library)]:
        raise InputError(f"{files[0][0]} imports {absent[0]}, which is not installed there")
    is_in_place = all(_holds(folder / name, content) for name, content in files)
    if data:
        lacking = [path for path in data if not path.exists()]
        if lacking or not is_in_place:
            raise InputError(
                f"{files[0][0]} names {(lacking or data)[0]}, and only code is sent to workers; "
                f"give them the same {folder}"
            )
    if not is_in_place:
        folder = spare
        for name, content in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    scheme, path = written.spec.partition(":")[0], folder / files[0][0]
    if scheme == "llm":
        return written.model_copy(update={"options": written.options | {"template": str(path)}})
    member = f":{written.argument.rpartition(':')[2]}" if scheme == "python" else ""
    return written.model_copy(update={"spec": f"{scheme}:{path}{member}"})
