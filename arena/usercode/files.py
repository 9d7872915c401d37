"""Runs a user's Python file as a module of its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import ModuleType

from arena.errors import InputError
from arena.usercode.crashes import crash_place, crash_reason
from arena.usercode.imports import Reach, reach_of
from arena.usercode.python2 import python2_advice

_numbers = count()
_folders: set[Path] = set()  # of the files that have run


def shadowed(reach: Reach) -> tuple[Path, Path] | None:
    """A module beside a file that it imports, and the different one which this process would give it."""
    path = reach.main
    for own, source in reach.files.items():
        top, *below = own.relative_to(path.parent).parts
        name = top.removesuffix(".py")
        if own == path or name in sys.stdlib_module_names:
            continue
        with suppress(ValueError, OSError):  # a module without a spec, or a folder that only shares a name
            if spec := find_spec(name):
                places = spec.submodule_search_locations if below else [spec.origin]
                others = (Path(place, *below) for place in places or () if place)
                if (other := next(filter(Path.is_file, others), None)) and other.read_bytes() != source:
                    return own, other
    return None


class PythonFile:
    """Making one runs `source`, which was read from `path`. The caller's digest is thus of what ran."""

    def __init__(self, path: Path, source: bytes, reach: Reach | None = None) -> None:
        """`reach` is that of the resolved path, if the caller has it already."""
        self.path, self.folder = path, path.resolve().parent
        clash = shadowed(reach or reach_of(path.resolve()))
        if clash and any(map(clash[1].is_relative_to, _folders - {self.folder})):
            raise InputError(
                f"{path} imports {clash[0]}, and would get {clash[1]} instead; rename one of the two"
            )
        _folders.add(self.folder)
        self.module = ModuleType(f"arena_file_{next(_numbers)}")
        self.module.__file__ = str(path.absolute())
        sys.modules[self.module.__name__] = self.module  # where dataclasses and pydantic look for it
        if str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))  # for the modules beside it
        with self.running():
            exec(compile(source, str(path), "exec"), vars(self.module))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a call of its code. A crash becomes one line, with the file and the line."""
        try:
            with redirect_stdout(sys.stderr):  # standard output may be carrying JSON or MCP
                yield
        except (Exception, SystemExit) as error:
            place = crash_place(error, self.module.__name__, self.folder) or self.path
            raise InputError(f"{place}: {python2_advice(error) or crash_reason(error)}") from None
