"""Runs a user's Python file as a module of its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import count
from pathlib import Path
from types import ModuleType

from arena.errors import InputError
from arena.usercode.crashes import crash_place, crash_reason
from arena.usercode.python2 import python2_advice

_numbers = count()


class PythonFile:
    """Making one runs `source`, which was read from `path`. The caller's digest is thus of what ran."""

    def __init__(self, path: Path, source: bytes) -> None:
        self.path, self.folder = path, path.resolve().parent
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
