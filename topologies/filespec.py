"""Tells a file from a name in `--topology` and `--kind`, without looking at the disk."""

import re
from collections.abc import Callable
from pathlib import Path

_CLASS = re.compile(r"(.*?\.py):([^/]*|\w+,.*)", re.DOTALL | re.IGNORECASE)


def names_a_file(topology: str) -> bool:
    """No family has a dot or a slash in its name."""
    return "." in topology or "/" in topology


def split(topology: str) -> tuple[str, str]:
    """The path, and what follows the colon in `FILE.py:Class`."""
    found = _CLASS.fullmatch(topology)
    return (found[1], found[2]) if found else (topology, "")


def names_python(kind: str) -> bool:
    return split(kind)[0].lower().endswith(".py")


def relocated(topology: str, locate: Callable[[str], Path]) -> str:
    if not names_a_file(topology):
        return topology
    file, member = split(topology)
    return f"{locate(file).absolute()}{':' * bool(member)}{member}"


def relocated_kind(kind: str, locate: Callable[[str], Path]) -> str:
    return relocated(kind, locate) if names_python(kind) else kind
