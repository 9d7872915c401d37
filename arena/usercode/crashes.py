"""Finds the line of the user's own code at which an error arose."""

import traceback
from pathlib import Path


def crash_place(error: BaseException, module: str, folder: Path | None = None) -> str | None:
    """The last line that ran in `module`'s package or in a file of `folder`, not in a library below it."""
    if isinstance(error, SyntaxError) and error.lineno and (error.filename or "").endswith(".py"):
        return f"{error.filename}, line {error.lineno}"
    package, place = module.partition(".")[0], None
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, owner = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
        if not file.startswith("<") and (owner == package or Path(file).parent == folder):
            place = f"{file}, line {line}"
    return place


def definition_place(function: object) -> str | None:
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}" if code else None


def crash_reason(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else error  # or it would repeat its place
    return f"{type(error).__name__}: {text!s:.200}".removesuffix(": ")
