"""Digests of all that a user's agent is made of, by which two runs are known to have played the same one."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution, packages_distributions
from importlib.util import find_spec
from pathlib import Path

from arena.usercode.imports import Reach, reach_of

ENVIRONMENT = {"the environment": "unknown"}  # whose values may be keys, and so are never recorded
_MOST_BYTES = 256 * 2**20
_MOST_FILES = 2000
SCRIPTS = (".sh", ".bash", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl")


class _Unknown(Exception):
    pass


def named_beside(script: Path, text: bytes) -> Iterator[Path]:
    """A file by its whole name. Next to a `/`, also a folder, or a file without its suffix."""
    words = set(map(os.fsdecode, re.findall(rb"[\w.-]+", text)))
    in_paths = set(map(os.fsdecode, re.findall(rb"(?<=/)[\w.-]+|[\w.-]+(?=/)", text)))
    for each in script.parent.iterdir():
        if {each.name, each.stem} & in_paths or (each.name in words and each.is_file()):
            yield each
    if ".." in in_paths:
        yield script.parent.parent


def _releases(libraries: set[str]) -> dict[str, str]:
    """One that was installed from a folder or a repository can change under one version."""
    names = sorted(
        name for name in libraries - sys.stdlib_module_names if name in sys.modules or find_spec(name)
    )
    owners, found = packages_distributions() if names else {}, {}
    for name in names:
        releases = [distribution(owner) for owner in sorted(set(owners.get(name, ())))]
        if not releases or any(each.read_text("direct_url.json") for each in releases):
            raise _Unknown
        found[f"the library {name}"] = " ".join(each.version for each in releases)
    return found


def _digests(paths: Iterable[Path], folder: Path, known: Reach | None) -> dict[str, str]:
    waiting, seen, found, libraries, size = list(paths), set(), {}, set(), 0
    while waiting:
        if (path := waiting.pop()) in seen or path.name in ("__pycache__", ".git"):
            continue
        seen.add(path)
        if len(seen) > _MOST_FILES or (size := size + path.stat().st_size) > _MOST_BYTES:
            raise _Unknown
        if path.is_dir() and path not in folder.parents:
            waiting += path.iterdir()
            continue
        if not path.is_file():
            raise _Unknown
        content = path.read_bytes()
        found[os.path.relpath(path, folder)] = hashlib.sha256(content).hexdigest()[:16]
        if path.suffix == ".py":
            reach = known if known and path == known.main else reach_of(path)
            if not reach.is_whole:
                raise _Unknown
            seen.update(reach.files)
            found |= {
                os.path.relpath(file, folder): hashlib.sha256(source).hexdigest()[:16]
                for file, source in reach.files.items()
            }
            found |= ENVIRONMENT if reach.reads_environment else {}
            waiting += reach.data | reach.hinted
            libraries |= reach.libraries
        elif path.suffix in SCRIPTS or content.startswith(b"#!"):
            waiting += named_beside(path, content)
    return found | _releases(libraries)


def fingerprint(main: Path, more: Iterable[Path] = (), known: Reach | None = None) -> dict[str, str] | None:
    """For each file, by its path from `main`'s folder, and each library. None if not all can be told.

    `known` is the reach of `main`, if the caller has it already.
    """
    try:
        found = _digests([*more, main], main.parent, known)
    except (_Unknown, OSError, ValueError):
        return None
    return {"." if name == main.name else name: digest for name, digest in sorted(found.items())}
