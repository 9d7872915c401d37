"""Which of this machine's files a program may read: the system's, its installation and its own."""

# ruff: noqa: PTH110, PTH113, PTH114 (Path's methods raise where they may not look)

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError

MOST_FILES = 100_000  # that are searched for answers
MOST_MOUNTS = 2000  # bwrap takes 9,000 arguments
_FEW = 200  # entries of a folder

_PREFIXES = Path("/"), Path("/usr"), Path("/usr/local")
_PARTS = "bin", "sbin", "lib", "lib32", "lib64", "libexec", "include"
_LIBRARIES = *_PARTS, "share", "versions", "envs", "pkgs", "Cellar"
_PROJECT_MARKS = ".git .venv venv node_modules package.json pyproject.toml requirements.txt"
# Named one by one, since /etc may hold a cluster's keys and a coding agent's settings.
_ETC = """
    alternatives ca-certificates crypto-policies gai.conf group host.conf hosts java* ld.so.cache localtime
    mime.types nsswitch.conf os-release passwd pki/ca-trust pki/tls/cert* pki/tls/openssl.cnf protocols
    python3* resolv.conf services ssl/cert* ssl/openssl.cnf
"""
_NAMING_FILES = """
    AWS_CA_BUNDLE CURL_CA_BUNDLE GOOGLE_APPLICATION_CREDENTIALS LD_LIBRARY_PATH NODE_EXTRA_CA_CERTS NODE_PATH
    REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE
"""


class Answers(NamedTuple):
    """What must stay out of view."""

    places: Collection[Path]  # of this run, wherever they lie
    are_in: Callable[[Path], bool]  # asked of each of the program's own files and folders


def _is_shared(folder: Path) -> bool:
    """Whether it holds far more than any one program's files."""
    home = Path.home().resolve()
    return home.is_relative_to(folder) or folder in (*_PREFIXES, home / ".local", Path("/tmp"), Path("/opt"))


def _is_a_project(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS.split())


def _installation(folder: Path) -> Iterator[Path]:
    """What the programs in a folder may need beside them, as in a virtual environment."""
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif _is_shared(prefix):
        yield from (prefix / part for part in _PARTS if folder.name in _PARTS)
    elif folder.name in ("bin", "shims") and any(map(os.path.isdir, (prefix / "lib", prefix / "libexec"))):
        yield prefix
    if not _is_shared(folder):
        yield folder


def _links(path: Path) -> Iterator[Path]:
    """Each symbolic link on the way to it."""
    for number, part in enumerate(reversed([path, *path.parents])):
        if number and os.path.islink(part):
            yield part
            if os.path.exists(path):
                yield from _links(
                    Path(os.path.normpath(part.parent / part.readlink() / path.relative_to(part)))
                )
            return


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path's raises on a loop


def _listed(text: str) -> list[Path]:
    return [Path(each) for each in text.split(os.pathsep) if each.startswith("/")]


def _system() -> Iterator[Path]:
    yield from (prefix / part for prefix in _PREFIXES for part in (*_PARTS, "share"))
    yield from (found for name in _ETC.split() for found in Path("/etc").glob(name))


def _installed(programs: Iterable[Path], environment: Mapping[str, str]) -> Iterator[Path]:
    yield from (path for name in _NAMING_FILES.split() for path in _listed(environment.get(name, "")))
    folders = _listed(environment.get("PATH", ""))
    others = (folder for folder in folders if _real(folder).parent not in _PREFIXES[:2])
    for program in (*programs, *(entry for folder in others for entry in _entries(folder))):
        if os.path.isfile(program) and os.access(program, os.X_OK):
            yield program
            folders += program.parent, _real(program).parent
    yield from (each for folder in set(folders) for each in _installation(folder))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    known = set(paths)
    return sorted(path for path in known if known.isdisjoint(path.parents))


def _own(files: Collection[Path], environment: Mapping[str, str]) -> list[Path]:
    """With the folder and the project of each file, and whatever is linked from there."""
    folders = {each.parent for file in files if file.is_file() for each in (file, _real(file))}
    for start in [*folders, *filter(os.path.isdir, files)]:
        above = takewhile(lambda folder: not _is_shared(_real(folder)), [start, *start.parents])
        folders.update(islice(filter(_is_a_project, above), 1))
    folders = {folder for folder in folders if not _is_shared(_real(folder))}
    linked = (entry for folder in folders for entry in _entries(folder) if os.path.islink(entry))
    return [
        *files,
        *folders,
        *(entry for entry in linked if not _is_shared(_real(entry))),
        *_listed(environment.get("PYTHONPATH", "")),
    ]


def _search(top: Path, answers: Answers, skipped: Collection[str] = ()) -> Iterator[Path]:
    yield from filter(answers.are_in, top.parents)
    waiting, count = [top], 0
    while waiting:
        if os.path.islink(path := waiting.pop()):
            continue
        is_library = path.name in ("node_modules", *skipped) or os.path.exists(path / "pyvenv.cfg")
        if path.name == ".git" or answers.are_in(path):  # a repository may have held task files
            yield path
        elif not is_library:
            waiting += (entries := _entries(path))
            if (count := count + len(entries)) > MOST_FILES:
                raise InputError(f"{top} has over {MOST_FILES:,} files; give the program a folder of its own")


def _mounts(path: Path, hidden: Collection[Path], piecemeal: bool = False) -> Iterator[tuple[str, ...]]:
    """A folder with something hidden is rebuilt from the rest, so that there is no cover to lift."""
    if os.path.islink(path):
        yield "--symlink", str(path.readlink()), str(path)
    elif any(map(path.is_relative_to, hidden)):
        return
    elif piecemeal or any(each.is_relative_to(path) for each in hidden):
        yield "--dir", str(path)
        yield from (mount for entry in _entries(path) for mount in _mounts(entry, hidden))
    else:
        yield "--ro-bind-try", str(path), str(path)


def view(
    programs: Collection[Path], files: Collection[Path], environment: Mapping[str, str], answers: Answers
) -> list[str]:
    """As bwrap's arguments. `programs` come with their installations, and `files` with their folders."""
    own = _own(files, environment)
    pythons = (entry / "bin/python" for top in own for entry in _entries(top))  # of virtual environments
    programs = [*programs, *pythons]
    system, installed, own = (
        list(filter(os.path.exists, paths))
        for paths in (_system(), set(_installed(programs, environment)), own)
    )
    wanted = {*system, *installed, *own}
    shown = _outermost([*map(_real, wanted), *(link for path in wanted for link in _links(path))])
    hidden, searched = set(map(_real, answers.places)), _outermost(map(_real, own))
    hidden.update(found for top in searched for found in _search(top, answers))
    # What looks like an installation can be a project, with runs in it.
    others = set(_outermost(map(_real, [*system, *installed]))).difference(map(_real, system))
    hidden.update(found for top in others for found in _search(top, answers, _LIBRARIES))
    # Entry by entry, what is made there later stays out of view too, as the folder of another run.
    small = {path for path in searched if 0 < len(_entries(path)) <= _FEW}
    mounts = [mount for path in shown for mount in _mounts(path, hidden, path in small)]
    if len(mounts) > MOST_MOUNTS:
        raise InputError(
            f"over {MOST_MOUNTS:,} of the program's files lie beside runs or task files; "
            "give it a folder of its own"
        )
    return [word for mount in mounts for word in mount]
