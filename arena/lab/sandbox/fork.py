"""Forks a process into user, network, mount and PID namespaces of its own.

Two processes make a sandbox. The lab is PID 1 inside, so that everything there dies with it. Its keeper
stays outside, and kills it as soon as the client hangs up, whatever it is busy with.
"""

import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from arena.errors import ArenaError
from arena.lab.kernel import linux
from arena.lab.sandbox import rootfs

_NOBODY = 65534


def _can_become_nobody() -> bool:
    if os.geteuid() != 0:
        return False
    for name in ("uid_map", "gid_map"):
        ranges = [map(int, row.split()) for row in Path("/proc/self", name).read_text().splitlines()]
        if not any(first <= _NOBODY < first + count for first, _, count in ranges):
            return False
    return True


def _map_root(pid: int, to_nobody: bool) -> None:
    # Real root is exempt from the cap on processes and owns the host's settings, so it gives that up.
    user, group = (_NOBODY, _NOBODY) if to_nobody else (os.geteuid(), os.getegid())
    Path(f"/proc/{pid}/setgroups").write_text("deny")
    Path(f"/proc/{pid}/uid_map").write_text(f"0 {user} 1")
    Path(f"/proc/{pid}/gid_map").write_text(f"0 {group} 1")


def _keep(lab: int, client: Connection) -> None:
    watch = select.poll()
    watch.register(client.fileno(), select.POLLRDHUP)
    watch.register(linux.open_process(lab), select.POLLIN)
    watch.poll()
    os.kill(lab, signal.SIGKILL)
    os.waitpid(lab, 0)


def _report(error: Exception, client: Connection) -> None:
    reason = repr(error)
    if isinstance(error, OSError):
        reason = f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)
    with suppress(OSError):
        client.send(ArenaError(f"cannot start a sandbox ({reason}); run `arena doctor`"))


def _descend(
    parent: socket.socket, client: Connection, serve: Callable[[Connection], None], to_nobody: bool
) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if to_nobody:
            os.setgroups([])
        linux.unshare(linux.CLONE_NEWUSER)
        parent.send(b"?")
        parent.recv(1)
        os.setresgid(0, 0, 0)
        os.setresuid(0, 0, 0)
        linux.own_proc_files()
        linux.die_with_parent()
        linux.unshare(linux.CLONE_NEWNET | linux.CLONE_NEWNS | linux.CLONE_NEWPID)
        if lab := os.fork():
            _keep(lab, client)
        else:
            linux.die_with_parent()
            os.umask(0o022)
            rootfs.isolate()
            # In a user namespace of its own, an agent would have every capability again.
            Path("/proc/sys/user/max_user_namespaces").write_bytes(b"0")
            serve(client)
    except Exception as error:
        _report(error, client)
    finally:
        os._exit(0)


def spawn(client: Connection, serve: Callable[[Connection], None], private: socket.socket) -> None:
    """Run `serve(client)` in a new sandbox, which does not get the socket `private`."""
    to_nobody = _can_become_nobody()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        keeper = os.fork()
        if not keeper:
            private.close()
            ours.close()
            _descend(theirs, client, serve, to_nobody)
        theirs.close()
        try:
            if ours.recv(1):
                _map_root(keeper, to_nobody)
        except OSError as error:  # the keeper then fails to become root, and ends
            _report(error, client)
