"""`exec:COMMAND`: any program."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError, unknown
from arena.programs.jail import Ended, Launch, inherited
from arena.programs.kind import Kind, Reader
from arena.usercode.fingerprint import fingerprint

Locate = Callable[[str], Path]

SERVICE_FAILED = 75  # EX_TEMPFAIL
_FOR_A_SHELL = re.compile(r"\|\|?|&&?|;|\d?[<>]>?(&\d)?")
_A_SCRIPT = re.compile(r"[\w./~][\w./-]*\.(sh|bash|py|[cm]?js|ts|rb|pl)")
_HASHED_BYTES = 32 * 2**20
_READABLE = """
for file; do test -r "$file" || echo "$file is hidden from the program, since it may hold answers" >&2; done
test -r "$1" && test -r "$2"
"""


class Word(NamedTuple):
    text: str  # all of it, or what comes before its path, as in `--config=`
    path: Path | None = None

    def __str__(self) -> str:
        return f"{self.text}{self.path or ''}"


def _word(text: str, locate: Locate, is_first: bool) -> Word:
    """The program starts in a fresh folder, so a word that names a file becomes its whole path."""
    flag = found[0] if (found := re.match(r"--?[\w-]+=", text)) else ""
    name = text.removeprefix(flag)
    path = Path(os.path.abspath(locate(name)))  # noqa: PTH100 (to resolve it would leave a virtual environment)
    # A word that happens to name a folder is common, so a folder counts only with a `/`.
    is_folder = "/" in name and path != Path("/") and os.path.isdir(path)  # noqa: PTH112 (Path's raise)
    is_file = os.path.isfile(path) and not (is_first and "/" not in name and shutil.which(name))  # noqa: PTH113
    is_ours = not path.is_relative_to("/proc") and not path.is_relative_to("/dev")
    return Word(flag, path) if name and is_ours and (is_file or is_folder) else Word(text)


def words_of(command: str, locate: Locate) -> list[Word]:
    try:
        texts = shlex.split(command)
    except ValueError as error:
        raise InputError(f"exec:{command:.200}: {str(error).lower()}") from None
    if not texts or not texts[0]:
        raise InputError("exec: needs a command, as in exec:./agent.sh")
    for operator in (word for word in command.split() if _FOR_A_SHELL.fullmatch(word) and word in texts):
        raise InputError(f"exec: starts no shell, so `{operator}` does nothing; put the line in a script")
    if re.match(r"\w+=", texts[0]):
        raise InputError(f"exec: starts no shell; export {texts[0].partition('=')[0]} before the run")
    return [_word(text, locate, not number) for number, text in enumerate(texts)]


def local_module(words: Sequence[Word], locate: Locate) -> Path | None:
    """What `python -m NAME` would find in the folder of the run's command line."""
    for name in (word.text.partition(".")[0] for before, word in pairwise(words) if before.text == "-m"):
        if name.isidentifier() and Path(str(words[0])).name.startswith("python"):
            return next(
                (path for end in ("", ".py") if (path := locate(name + end).absolute()).exists()), None
            )
    return None


def more_files(options: Mapping[str, object], locate: Locate) -> list[Path]:
    for key in sorted(options.keys() - {"files"}):
        raise unknown("exec: option", key, ["files"])
    given = options.get("files", [])
    names = given.split(":") if isinstance(given, str) else given
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise InputError("files must be paths, with `:` between them or as a list")
    paths = [locate(name).absolute() for name in names]
    for path in (path for path in paths if not os.path.exists(path)):  # noqa: PTH110
        raise InputError(f"cannot read {path}: no such file")
    return paths


def on_path(name: str, remedy: str) -> Path:
    if not (found := shutil.which(name)):
        raise InputError(f"there is no program {name!r:.200} on PATH; {remedy}")
    return Path(found).absolute()


def is_script(path: Path) -> bool:
    return not _head(path, 4).startswith(b"\x7fELF")


def _head(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def interpreters_of(script: Path) -> list[Path]:
    """Without these checks, every episode would end at once, and count as the agent's failure."""
    line = _head(script, 4096).partition(b"\n")[0].decode(errors="replace")
    if line.startswith("\ufeff#!") or (line.startswith("#!") and line.endswith("\r")):
        raise InputError(f"{script} was saved for Windows, and Linux cannot start it; run dos2unix on it")
    if not line.startswith("#!") or not (words := line[2:].split()):
        return []
    names = words[:1]
    if Path(words[0]).name == "env":
        names += [word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]
    return [on_path(name, f"the first line of {script} asks for it") for name in names]


class _Plain(Reader):
    def provider_failure(self, ended: Ended) -> str | None:
        if ended.exit_code != SERVICE_FAILED:
            return None
        return f"the program exited with {SERVICE_FAILED}, which says that its service failed"


class Command(Kind):
    """A command line of the user's. `locate` gives the path that a word of it would name."""

    def __init__(self, command: str, options: Mapping[str, object], locate: Locate) -> None:
        self._words = first, *_ = words_of(command, locate)
        if not first.path and "/" in first.text:
            raise InputError(f"cannot run {locate(first.text)}: no such file")
        program = first.path or on_path(first.text, "give its path, or install it")
        if not program.is_file() or not os.access(program, os.X_OK):
            raise InputError(f"{program} is no executable file; run chmod +x on it, or name its interpreter")
        script = next((word for word in self._words[1:2] if not word.path), None)
        if script and not first.path and _A_SCRIPT.fullmatch(script.text):
            raise InputError(f"cannot read {locate(script.text)}: no such file")
        self.programs = [program, *interpreters_of(program)]
        named = [word.path for word in self._words if word.path]
        own = [path for path in named if path.is_file() and is_script(path)]
        self.files = [
            *(path for path in named if path != program or path in own),
            *more_files(options, locate),
        ]
        self.name = (own[0] if own else program).stem
        self.digest = hashlib.sha256(b"\0".join(_head(path, _HASHED_BYTES) for path in own)).hexdigest()[:16]
        self._named = [
            program,
            *(own[:1] or [program]),
            *(path for path in self.files if path not in own[:1]),
        ]
        self._variables: dict[str, str] = {}
        if module := local_module(self._words, locate):
            self.files, self.name = [*self.files, module], module.stem
            earlier = inherited().get("PYTHONPATH")
            self._variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(module.parent), earlier]))
        self.modules = fingerprint(module or (own[0] if own else program), self.files)
        if program.name in ("sh", "bash") and own and b"\r\n" in _head(own[0], 4096):
            raise InputError(f"{own[0]} was saved for Windows, and a shell cannot run it; run dos2unix on it")

    def trial(self) -> Launch:
        return Launch(["sh", "-c", _READABLE, "sh", *map(str, self._named)])

    def launch(self, brief: str, url: str) -> Launch:
        return Launch(list(map(str, self._words)), self._variables, stdin=brief)

    def reader(self) -> Reader:
        return _Plain()
