"""The walls around one command: a node's network and files, a read-only system, and caps."""

import json
import operator
import os
import resource
import signal
import socket
import stat
import subprocess
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from arena.errors import ArenaError
from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import FILE_BYTES, MEMORY_BYTES, OPEN_FILES, PROCESSES
from arena.lab.sandbox import seccomp
from arena.lab.sandbox.homes import Added, make_home, mounts_beside
from arena.lab.sandbox.rootfs import ENVIRONMENT, HOST_ETC, NODE_FOLDERS, NODES, SYSTEM

_LIMITS = {
    resource.RLIMIT_DATA: MEMORY_BYTES,
    resource.RLIMIT_NOFILE: OPEN_FILES,
    resource.RLIMIT_CORE: 0,
}
_THREADS_OF_DAEMONS = 24  # of one unit on one node
_WALLS = (
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_NET_RAW", "--cap-add", "CAP_NET_BIND_SERVICE"),
    *("--ro-bind", str(SYSTEM), "/", "--dev-bind", "/dev", "/dev", "--remount-ro", "/dev"),
    *("--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--bind", "/proc/sys/net", "/proc/sys/net"),
)


def _pipe_of(data: bytes) -> int:
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    return reader


Launch = Callable[[Callable[[], subprocess.Popen[bytes]]], subprocess.Popen[bytes]]
Census = dict[int, list[tuple[int, int]]]


def census(view: str = "/proc") -> Census:
    """The lab's processes by their parent, each with the bytes of memory that it holds."""
    children: dict[int, list[tuple[int, int]]] = {}
    for pid in filter(str.isdigit, os.listdir(view)):  # noqa: PTH208 (a Path for each takes thrice as long)
        with suppress(OSError), open(f"{view}/{pid}/stat", "rb", 0) as file:  # noqa: PTH123
            fields = file.read(4096).rpartition(b")")[2].split()
            held = int(fields[21]) * resource.getpagesize()
            children.setdefault(int(fields[1]), []).append((int(pid), held))
    return children


def are_over_caps(held: Collection[int]) -> bool:
    """`held` is the memory of each of a command's processes."""
    return sum(held) > MEMORY_BYTES or len(held) > PROCESSES


def name_of(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_bytes().decode(errors="replace").strip()
    return ""


class Prisoner:
    """A running command and all that it starts."""

    def __init__(self, process: subprocess.Popen[bytes], init: int) -> None:
        assert process.stdout
        self.process = process
        self.output = process.stdout
        self._init = init  # PID 1 of the jail: when it dies, the kernel kills the rest

    def members(self, children: Census) -> dict[int, int]:
        """Each process in the jail, with the bytes of memory that it holds."""
        members, parents = {}, [self._init]
        while parents:
            for pid, held in children.get(parents.pop(), []):
                members[pid] = held
                parents.append(pid)
        return members

    def is_over_its_caps(self, processes: Census | None = None) -> bool:
        """Resource limits bind each process alone, so the sum is watched."""
        return are_over_caps(self.members(processes or census()).values())

    def interrupt(self) -> None:
        for pid in self.members(census()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGINT)

    def end(self) -> int:
        """Kill what is left, wait until it is gone, and return the command's exit code."""
        self.process.kill()
        code = self.process.wait()
        with suppress(ProcessLookupError, ChildProcessError):  # bubblewrap may have reaped it
            os.kill(self._init, signal.SIGKILL)
            os.waitpid(self._init, 0)
        return code if code >= 0 else 128 - code


class Jail:
    def __init__(
        self, namespace: Namespace, added: Added, files: Mapping[str, str], units: int, is_apart: bool = False
    ) -> None:
        """`units` counts the whole lab's. One that is apart shares the node's network, not its files."""
        self._namespace = namespace
        name = f"{namespace.name}{' apart' * is_apart}"
        self.home = home = make_home(NODES / name, namespace, added, files)
        self.control = home / "control"  # the way to its service manager, which an agent cannot delete
        # The kernel counts every thread in the lab against this one.
        self._limits = {**_LIMITS, resource.RLIMIT_NPROC: PROCESSES + _THREADS_OF_DAEMONS * units}
        self._options = [*_WALLS, "--hostname", namespace.name]
        self._options += ["--ro-bind", str(self.control), "/usr/local/run"]
        for name in (*NODE_FOLDERS, "sys/class/net", "sys/devices/virtual/net"):
            self._options += ["--bind", str(home / name), f"/{name}"]
        self._options += mounts_beside(home, files)

    def make_room(self, threads: int) -> None:
        """For those of another command, which runs at the same time."""
        self._limits[resource.RLIMIT_NPROC] += threads

    def reach_daemons_of(self, other: "Jail") -> None:
        """Through their sockets and their service manager."""
        self._options += ["--bind", str(other.home / "run"), "/run"]
        self._options += ["--ro-bind", str(other.control), "/usr/local/run"]

    def read(self, path: str) -> str:
        return self.read_bytes(path).decode(errors="replace")

    def read_bytes(self, path: str) -> bytes:
        """One of the node's files, whatever an agent has made of its path. Empty if it is no file."""
        with suppress(OSError), os.fdopen(linux.open_within(self.home, path, os.O_NONBLOCK), "rb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file.read(FILE_BYTES)
        return b""

    def connect(self, path: str, seconds: float) -> socket.socket:
        """To a socket among the node's files."""
        place = linux.open_within(self.home, path, linux.O_PATH)
        channel = socket.socket(socket.AF_UNIX)
        try:
            channel.settimeout(seconds)
            channel.connect(f"/proc/self/fd/{place}")
        finally:
            os.close(place)
        return channel

    def runs_the_systems_programs(self) -> bool:
        """Otherwise the loader's files could make any of them do anything."""
        with suppress(OSError):
            is_own = (self.home / "etc/ld.so.cache").readlink() == HOST_ETC / "ld.so.cache"
            is_own &= b"/" not in self.read_bytes("/etc/nsswitch.conf")  # a source's name becomes a library's
            return is_own and not os.path.lexists(self.home / "etc/ld.so.preload")
        return False

    def start(
        self, command: str, launch: Launch = operator.call, has_input: bool = False, has_errors: bool = False
    ) -> Prisoner:
        """`launch` calls what starts bubblewrap. With `has_input`, the command reads a pipe from the lab.
        With `has_errors`, those have a pipe of their own.
        """
        rules = _pipe_of(seccomp.program())
        options_in, options_out = os.pipe()
        info_in, info_out = os.pipe()
        theirs, nothing = (rules, options_in, info_out), os.open(os.devnull, os.O_RDWR)

        def spawn() -> subprocess.Popen[bytes]:
            with self._namespace.entered():
                return subprocess.Popen(
                    ["bwrap", "--args", str(options_in), "bash", "-c", "--", command],
                    bufsize=0,
                    stdin=subprocess.PIPE if has_input else nothing,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if has_errors else subprocess.STDOUT,
                    env=ENVIRONMENT,
                    cwd=NODES,  # not in the jail, so bubblewrap goes to $HOME if it can
                    pass_fds=theirs,
                )

        with os.fdopen(info_in, "rb") as info, os.fdopen(options_out, "wb") as options:
            try:
                process = launch(spawn)
            finally:
                for descriptor in (*theirs, nothing):
                    os.close(descriptor)
            # bubblewrap waits for its options, so the caps are in place before anything runs.
            for limit, value in self._limits.items():
                linux.set_limit(process.pid, limit, value)
            Path(f"/proc/{process.pid}/oom_score_adj").write_bytes(b"1000")
            words = [*self._options, "--seccomp", str(rules), "--info-fd", str(info_out)]
            options.write("\0".join(words).encode() + b"\0")
            options.close()
            report = info.read()
        if not report:
            reason = b"".join(filter(None, process.communicate())).decode(errors="replace").strip()
            raise ArenaError(f"cannot start a jail ({reason}); run `arena doctor`")
        return Prisoner(process, json.loads(report)["child-pid"])
