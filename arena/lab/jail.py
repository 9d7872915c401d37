"""The walls around one command: a node's network and files, a read-only system, and caps."""

import json
import os
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from arena.errors import ArenaError
from arena.lab import linux, seccomp
from arena.lab.limits import DISK_BYTES, MEMORY_BYTES, PROCESSES
from arena.lab.namespace import Namespace
from arena.lab.rootfs import ENVIRONMENT, FROM_HOST_ETC, HOST_ETC, NODE_FOLDERS, NODES, SYSTEM

_LIMITS = {
    resource.RLIMIT_NPROC: PROCESSES,
    resource.RLIMIT_DATA: MEMORY_BYTES,
    resource.RLIMIT_NOFILE: 256,
    resource.RLIMIT_CORE: 0,
}
_WALLS = (
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_NET_RAW", "--cap-add", "CAP_NET_BIND_SERVICE"),
    *("--ro-bind", str(SYSTEM), "/", "--dev-bind", "/dev", "/dev", "--remount-ro", "/dev"),
    *("--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--bind", "/proc/sys/net", "/proc/sys/net"),
)


def _make_home(namespace: Namespace, hosts: str) -> Path:
    """The node's own files. Written once: afterwards any of them may be an agent's symlink."""
    home = NODES / namespace.name
    home.mkdir()
    linux.mount("tmpfs", home, "tmpfs", options=f"size={DISK_BYTES},nr_inodes=4096")
    for name in (*NODE_FOLDERS, "sys", "var/log", "var/tmp"):
        (home / name).mkdir()
    (home / "var/run").symlink_to("/run")
    for name in FROM_HOST_ETC:
        (home / "etc" / name).symlink_to(HOST_ETC / name)
    files = {
        "hostname": f"{namespace.name}\n",
        "hosts": f"127.0.0.1 localhost\n{hosts}",
        "passwd": "root:x:0:0::/root:/bin/bash\ntcpdump:x:0:0::/:/bin/false\n",
        "group": "root:x:0:\n",
        "nsswitch.conf": "hosts: files\n",
    }
    for name, text in files.items():
        (home / "etc" / name).write_bytes(text.encode())
    with namespace.entered():  # sysfs shows the devices of whoever mounts it
        linux.mount_sysfs(home / "sys")
    return home


def _pipe_of(data: bytes) -> int:
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    return reader


class Prisoner:
    """A running command and all that it starts."""

    def __init__(self, process: subprocess.Popen[bytes], init: int) -> None:
        assert process.stdout
        self.process = process
        self.output = process.stdout
        self._init = init  # PID 1 of the jail: when it dies, the kernel kills the rest

    def _members(self) -> dict[int, int]:
        """Each process in the jail, with the bytes of memory that it holds."""
        children: dict[int, list[tuple[int, int]]] = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
                held = int(fields[21]) * resource.getpagesize()
                children.setdefault(int(fields[1]), []).append((int(entry.name), held))
        members, parents = {}, [self._init]
        while parents:
            for pid, held in children.pop(parents.pop(), []):
                members[pid] = held
                parents.append(pid)
        return members

    def is_over_its_caps(self) -> bool:
        """Resource limits bind each process alone, so the sum is watched."""
        members = self._members()
        return sum(members.values()) > MEMORY_BYTES or len(members) > PROCESSES

    def interrupt(self) -> None:
        for pid in self._members():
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
    def __init__(self, namespace: Namespace, hosts: str) -> None:
        self._namespace = namespace
        home = _make_home(namespace, hosts)
        self._options = [*_WALLS, "--hostname", namespace.name]
        for name in (*NODE_FOLDERS, "sys/class/net", "sys/devices/virtual/net"):
            self._options += ["--bind", str(home / name), f"/{name}"]

    def start(self, command: str) -> Prisoner:
        rules = _pipe_of(seccomp.program())
        options_in, options_out = os.pipe()
        info_in, info_out = os.pipe()
        theirs = (rules, options_in, info_out)
        with os.fdopen(info_in, "rb") as info, os.fdopen(options_out, "wb") as options:
            try:
                with self._namespace.entered():
                    process = subprocess.Popen(
                        ["bwrap", "--args", str(options_in), "bash", "-c", "--", command],
                        bufsize=0,
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.STDOUT,
                        env=ENVIRONMENT,
                        cwd=NODES,  # not in the jail, so bubblewrap goes to $HOME if it can
                        pass_fds=theirs,
                    )
            finally:
                for descriptor in theirs:
                    os.close(descriptor)
            # bubblewrap waits for its options, so the caps are in place before anything runs.
            for limit, value in _LIMITS.items():
                resource.prlimit(process.pid, limit, (value, value))
            Path(f"/proc/{process.pid}/oom_score_adj").write_bytes(b"1000")
            words = [*self._options, "--seccomp", str(rules), "--info-fd", str(info_out)]
            options.write("\0".join(words).encode() + b"\0")
            options.close()
            report = info.read()
        if not report:
            reason = process.communicate()[0].decode(errors="replace").strip()
            raise ArenaError(f"cannot start a jail ({reason}); run `arena doctor`")
        return Prisoner(process, json.loads(report)["child-pid"])
