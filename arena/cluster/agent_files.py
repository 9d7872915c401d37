"""Takes an agent's files to a worker: its code, script or template, and nothing that might hold a key.

The file of a fault plug-in travels in the same way.
"""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.jsonfile import read_bytes
from arena.programs import command
from arena.runner import agent_specs
from arena.runner.python_agent import python_class
from arena.runner.settings import AgentSpec
from arena.topologies.filespec import names_python, split
from arena.usercode.fingerprint import named_beside
from arena.usercode.imports import MAX_BYTES, reach_of


class AgentFiles(NamedTuple):
    written: AgentSpec
    folder: Path | None = None  # of the files, on the run's own machine
    files: tuple[tuple[Path, bytes], ...] = ()  # the first is the one that the spec names
    data: tuple[Path, ...] = ()  # what the code seems to open, which stays behind
    libraries: tuple[str, ...] = ()  # what it imports, perhaps only in the middle of an episode


def _with_modules(written: AgentSpec, path: Path) -> AgentFiles:
    files, data, libraries, *_ = reach_of(path)
    carried = tuple((file.relative_to(path.parent), content) for file, content in files.items())
    return AgentFiles(
        written, path.parent, carried, tuple(sorted(data)), tuple(filter(find_spec, sorted(libraries)))
    )


def _with_scripts(written: AgentSpec) -> AgentFiles:
    """The scripts and other text files that a command names. A compiled program must be on the worker."""
    words = command.words_of(written.argument, written.locate)
    named = [word.path for word in words if word.path]
    sent = [path for path in named if path.is_file() and command.is_script(path)]
    files, data = dict[Path, bytes](), {*named, *command.more_files(written.options, written.locate)}
    data.update(filter(None, [command.local_module(words, written.locate)]))
    for path in sent:
        if path.suffix == ".py":
            _, _, modules, opened, _ = _with_modules(written, path)
            files |= {path.parent / name: content for name, content in modules}
            data.update(opened)
        else:
            files[path] = read_bytes(path, MAX_BYTES)
        data.update(named_beside(path, files[path]))
    carried = tuple((path.relative_to("/"), content) for path, content in files.items())
    here = written.model_copy(
        update={"spec": f"exec:{shlex.join(map(str, words))}", "folder": written.folder.absolute()}
    )
    return AgentFiles(here, Path("/"), carried, tuple(sorted(data - files.keys())))


def _write(files: Iterable[tuple[Path, bytes]], folder: Path) -> None:
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _unpack_scripts(packed: AgentFiles, spare: Path) -> AgentSpec:
    written, _, files, data, _ = packed
    is_in_place = all(_holds("/" / name, content) for name, content in files)
    for path in (path for path in data if not path.exists() or not (is_in_place or _is_a_program(path))):
        raise InputError(
            f"{written.spec:.200} needs {path}, which is not sent to workers; give them its folder"
        )
    if is_in_place:
        return written
    _write(files, spare)
    moved = {f"/{name}": spare / name for name, _ in files}
    for path in moved.values():
        path.chmod(0o755)
    words = (
        word.rpartition("=") if word not in moved else ("", "", word)
        for word in shlex.split(written.argument)
    )
    line = shlex.join(f"{flag}{sign}{moved.get(rest, rest)}" for flag, sign, rest in words)
    return written.model_copy(update={"spec": f"exec:{line}"})


def _is_a_program(path: Path) -> bool:
    return path.is_file() and not command.is_script(path)


def pack(written: AgentSpec) -> AgentFiles:
    agent_specs.vet(written)
    scheme, template = written.spec.partition(":")[0], written.options.get("template")
    if scheme == "python":
        return _with_modules(written, python_class(written)[0].resolve())
    if scheme == "exec":
        return _with_scripts(written)
    if scheme == "script" or (scheme == "llm" and isinstance(template, str)):
        path = written.locate(written.argument if scheme == "script" else str(template)).absolute()
        return AgentFiles(written, path.parent, ((Path(path.name), read_bytes(path, MAX_BYTES)),))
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
    if written.spec.startswith("exec:"):
        return _unpack_scripts(packed, spare)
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
        _write(files, folder)
    scheme, path = written.spec.partition(":")[0], folder / files[0][0]
    if scheme == "llm":
        return written.model_copy(update={"options": written.options | {"template": str(path)}})
    member = f":{written.argument.rpartition(':')[2]}" if scheme == "python" else ""
    return written.model_copy(update={"spec": f"{scheme}:{path}{member}"})
