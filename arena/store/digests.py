"""Short digests, by which runs and machines tell whether they have the same thing."""

import hashlib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

_PACKAGES = ("arena", "arena.agents", "arena.faults", "arena.scoring", "arena.topologies")
_CODE_SUFFIXES = (".py", ".jinja", ".c")
_SCRIPT_FOLDERS = ("system", "commands")  # whose files have no suffix


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def digest_of(content: object) -> str:
    """Of plain data, whose `repr` is the same on every machine."""
    return _short(repr(content))


def task_set_digest(digests: Iterable[str]) -> str:
    """Of the tasks that have these digests, in any order."""
    return _short("".join(sorted(digests)))


def code_digest() -> str:
    """Of the arena's own code, since two checkouts share a version number.

    It is the same in a clone, where the packages lie apart, and in an installation, where they nest.
    """
    files = {}
    for package in _PACKAGES:
        folder = Path(str(import_module(package).__file__)).parent
        for path in folder.rglob("[!.]*"):
            if path.is_file() and (path.suffix in _CODE_SUFFIXES or path.parent.name in _SCRIPT_FOLDERS):
                files[(*package.split("."), *path.relative_to(folder).parts)] = path.read_bytes()
    return digest_of(sorted(files.items()))
