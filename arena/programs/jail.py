"""One run of a program, in namespaces of its own. It shares only the network, for its model's service."""

import os
import re
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from arena.agents.redaction import redact
from arena.errors import ArenaError
from arena.lab.kernel import linux

Hear = Callable[[bytes], None] | None

TOP = "/run/arena"
HOME, WORK, BIN, CONFIG = (f"{TOP}/{name}" for name in ("home", "work", "bin", "mcp.json"))
KEPT_BYTES = 2**19  # of each stream: its head and its tail
_DISK_BYTES = 2**30
_LINE_BYTES = 16 * 2**20
_NOT_PASSED = re.compile(
    r"(ARENA|DASK|XDG|DBUS|SSH|SUDO)_.*|(OLD)?PWD|TMP(DIR)?|TEMP|DISPLAY|BASH_ENV|_"
    r"|CLAUDECODE|CLAUDE_CONFIG_DIR|CODEX_HOME|CODEX_SANDBOX.*"  # of a coding agent that started the arena
)
_SECRET = re.compile(r"KEY|TOKEN(?!S)|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST_SECRET = 8


class NoJail(ArenaError):
    """The program never started, through no fault of its own."""


class Launch(NamedTuple):
    words: Sequence[str]
    variables: Mapping[str, str] = {}
    files: Mapping[str, str] = {}  # by their paths in the jail
    stdin: str = ""


def inherited() -> dict[str, str]:
    """The user's variables, keys included, but none that leads to the arena or to the user's desktop."""
    kept = {name: value for name, value in os.environ.items() if not _NOT_PASSED.fullmatch(name)}
    for name in kept.keys() & {"PATH", "PYTHONPATH"}:  # the program starts in another folder
        kept[name] = os.pathsep.join(
            str(Path(each).absolute()) for each in kept[name].split(os.pathsep) if each
        )
    kept.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))  # where `pip install --user` puts it
    if any(name.lower() in ("http_proxy", "all_proxy") for name in kept):  # which cannot reach the endpoint
        direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
        kept |= {"no_proxy": direct, "NO_PROXY": direct}
    return kept | {"HOME": HOME, "PATH": kept.get("PATH", os.defpath)}


class _Stream:
    """Reads a pipe to its end on a thread, so that the program never waits to write."""

    def __init__(self, pipe: IO[bytes], hear: Hear = None) -> None:
        self._head, self._tail, self._count = bytearray(), bytearray(), 0
        self._thread = threading.Thread(target=self._read, args=(pipe, hear), daemon=True)
        self._thread.start()

    def _read(self, pipe: IO[bytes], hear: Hear) -> None:
        read = partial(pipe.readline, _LINE_BYTES) if hear else partial(os.read, pipe.fileno(), 2**16)
        with pipe:
            for piece in iter(read, b""):
                self._count += len(piece)
                if hear:
                    hear(piece)
                room = KEPT_BYTES // 2 - len(self._head)
                self._head += piece[:room]
                self._tail += piece[room:]
                del self._tail[: -KEPT_BYTES // 2]

    def text(self) -> str:
        """Waits until the last process that could write has ended."""
        self._thread.join()
        lost = self._count - len(self._head) - len(self._tail)
        gap = f"\n[... {lost:,} bytes left out ...]\n".encode() if lost else b""
        return (self._head + gap + self._tail).decode(errors="replace")


class Ended(NamedTuple):
    exit_code: int | None  # None if it was ended, or never started
    stdout: str
    stderr: str

    @property
    def last_line(self) -> str:
        return (self.stderr.strip().splitlines() or ["it gave no reason"])[-1][:300]


def _holding(text: str, stack: ExitStack) -> int:
    stack.callback(os.close, descriptor := linux.memory_file("program"))
    os.pwrite(descriptor, text.encode(errors="replace"), 0)
    return descriptor


class Jail:
    """Making one starts the program. It dies with the thread that made it, and so with the arena."""

    def __init__(self, launch: Launch, view: Sequence[str], hear: Sequence[Hear] = (None, None)) -> None:
        """`view` is from `view.view`. `hear` are given the lines of standard output and error."""
        self._environment = inherited() | dict(launch.variables)
        words = ["bwrap", "--unshare-all", "--unshare-user", "--share-net", "--cap-drop", "ALL"]
        words += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
        words += ["--size", str(_DISK_BYTES), "--tmpfs", "/tmp", *view]
        words += ["--size", str(_DISK_BYTES), "--tmpfs", TOP, "--dir", HOME, "--dir", WORK, "--chdir", WORK]
        with ExitStack() as stack:
            files = {path: _holding(text, stack) for path, text in launch.files.items()}
            for path, descriptor in files.items():
                words += ["--perms", "0755", "--file", str(descriptor), path]
            reading, writing = os.pipe()
            self._status = _Stream(os.fdopen(reading, "rb"))
            stack.callback(os.close, writing)
            # With a shell between, a program that cannot start is told from a jail that cannot.
            words += ["--remount-ro", "/", "--json-status-fd", str(writing), "sh", "-c", 'exec "$@"', "sh"]
            try:
                self._process = subprocess.Popen(
                    [*words, *launch.words],
                    env=self._environment,
                    stdin=_holding(launch.stdin, stack),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[writing, *files.values()],
                    start_new_session=True,  # or Ctrl-C would look like the program's own exit
                )
            except OSError as error:
                raise NoJail(f"cannot start bwrap: {error.strerror}; run `arena doctor`") from None
        assert self._process.stdout
        assert self._process.stderr
        self._streams = _Stream(self._process.stdout, hear[0]), _Stream(self._process.stderr, hear[1])

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def without_keys(self, text: str) -> str:
        for name, value in self._environment.items():
            if _SECRET.search(name) and len(value) >= _SHORTEST_SECRET:
                text = redact(text, value, "[key]")
        return text

    def end(self, grace_seconds: float = 0) -> Ended:
        """Ends whatever still runs in it after that time."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        self._process.kill()
        self._process.wait()
        stdout, stderr = (self.without_keys(stream.text()) for stream in self._streams)
        has_run = '"exit-code"' in self._status.text()
        return Ended(self._process.returncode if has_run else None, stdout, stderr)
