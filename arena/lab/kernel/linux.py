"""System calls and constants that not every Python has.

A Python has only what the C library and the kernel headers of its build had. Those of conda and uv are built
on old ones, so as to run anywhere. What they lack is taken from here, whichever Python runs.
"""

import ctypes
import errno
import fcntl
import os
import signal
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
O_PATH = 0o10000000
O_TMPFILE = 0o20000000 | os.O_DIRECTORY
IPV6_DONTFRAG = 62

_NAMESPACES = {CLONE_NEWUSER: "user", CLONE_NEWNET: "net", CLONE_NEWNS: "mnt", CLONE_NEWPID: "pid"}
_MS_RDONLY = 0x1
_MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
_MS_NOSUID_NODEV_NOEXEC = 0x2 | 0x4 | 0x8
_MNT_DETACH = 2
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_OPENAT2, _RESOLVE_IN_ROOT = 437, 0x10
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_MFD_CLOEXEC = 1
_SET_MODE_FILTER, _NEW_LISTENER = 1, 0x8
_ATTACH_FILTER, _DETACH_FILTER = 26, 27
_KEEP_NOTHING = struct.pack("=HBBI", 0x6, 0, 0, 0)  # in BPF
_SIOCGIFHWADDR, _SIOCETHTOOL, _ETHTOOL_STXCSUM = 0x8927, 0x8946, 0x17

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{what}: {os.strerror(code)}")


def unshare(flags: int) -> None:
    """One kind at a time, so that the error names the kind that was refused."""
    for flag, kind in _NAMESPACES.items():
        if flags & flag:
            _check(_libc.unshare(flag), f"new {kind} namespace")


def enter_network(descriptor: int) -> None:
    _check(_libc.setns(descriptor, CLONE_NEWNET), "setns")


def mount(source: Path | str, target: Path | str, kind: str = "", flags: int = 0, options: str = "") -> None:
    if kind in ("proc", "sysfs"):
        flags |= _MS_NOSUID_NODEV_NOEXEC  # a user namespace may not mount these more freely than the host
    paths = os.fsencode(source), os.fsencode(target)
    _check(_libc.mount(*paths, kind.encode(), ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def mount_sysfs(target: Path) -> None:
    try:
        mount("sysfs", target, "sysfs")
    except PermissionError:  # in a container whose own /sys is read-only
        mount("sysfs", target, "sysfs", flags=_MS_RDONLY)


def unmount(target: Path) -> None:
    """With all that is mounted below it."""
    _check(_libc.umount2(os.fsencode(target), _MNT_DETACH), f"umount {target}")


def remount_proc() -> None:
    """The kernel then forgets those of its files that nobody has open."""
    mount("proc", "/proc", "proc", flags=_MS_REMOUNT)


def switch_root(root: Path) -> None:
    """Make `root` the root directory, and let go of the old one."""
    os.chdir(root)
    _check(_libc.pivot_root(b".", b"."), "pivot_root")
    _check(_libc.umount2(b".", _MNT_DETACH), "umount")
    os.chdir("/")


def die_with_parent() -> None:
    _check(_libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)), "prctl")


def own_proc_files() -> None:
    """A change of user hands /proc/self to the host's root. Take it back."""
    _check(_libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(1)), "prctl")


def send_frame(tap: socket.socket, frame: bytes, device: int) -> None:
    """By the device's index. Python wants its name, which may change and need not be text."""
    address = struct.pack("=H2si12x", socket.AF_PACKET, frame[12:14], device)
    _check(_libc.sendto(tap.fileno(), frame, ctypes.c_size_t(len(frame)), 0, address, len(address)), "sendto")


def bind_to_device(tap: socket.socket, protocol: int, device: int) -> None:
    """By its index, or to every device with 0."""
    address = struct.pack("=H2si12x", socket.AF_PACKET, protocol.to_bytes(2), device)
    _check(_libc.bind(tap.fileno(), address, len(address)), "bind")


def open_within(root: Path, path: str, flags: int) -> int:
    """As if `root` were the root directory, also for the symlinks on the way."""
    how = struct.pack("=QQQ", flags | os.O_CLOEXEC, 0, _RESOLVE_IN_ROOT)
    folder = os.open(root, O_PATH)
    try:
        while True:
            opened = int(_libc.syscall(_OPENAT2, folder, os.fsencode(path), how, ctypes.c_size_t(len(how))))
            if opened >= 0 or ctypes.get_errno() != errno.EAGAIN:  # any mount or rename on the machine
                _check(opened, "openat2")
                return opened
    finally:
        os.close(folder)


def _ask_device(handle: socket.socket, request: int, device: str, data: bytes = b"") -> bytes:
    return fcntl.ioctl(handle, request, struct.pack("16s24s", device.encode(), data))[16:]


def mac_of(handle: socket.socket, device: str) -> bytes:
    """`handle` is any socket in the device's namespace."""
    return _ask_device(handle, _SIOCGIFHWADDR, device)[2:8]


def finish_checksums(handle: socket.socket, device: str) -> None:
    """`ethtool -K DEVICE tx off`."""
    setting = ctypes.create_string_buffer(struct.pack("=II", _ETHTOOL_STXCSUM, 0))
    _ask_device(handle, _SIOCETHTOOL, device, struct.pack("P", ctypes.addressof(setting)))


def signal_thread(process: int, thread: int, number: int) -> None:
    _check(_libc.tgkill(process, thread, number), "tgkill")


def current_cpu() -> int:
    return int(_libc.sched_getcpu())


def reread(descriptor: int) -> bytes:
    """The present content of a /proc file that is kept open."""
    content = b""
    while chunk := os.pread(descriptor, 65536, len(content)):
        content += chunk
    return content


def _with_program(program: bytes, use: Callable[[bytes], int]) -> int:
    """The kernel takes a BPF program by its length and address."""
    kept = ctypes.create_string_buffer(program)
    return use(struct.pack("HP", len(program) // 8, ctypes.addressof(kept)))


def listen_to(program: bytes, seccomp: int) -> int:
    """Puts this thread under a filter, and returns its listener. `seccomp` is that call's number."""
    listener = _with_program(
        program, lambda p: int(_libc.syscall(seccomp, _SET_MODE_FILTER, _NEW_LISTENER, p))
    )
    _check(listener, "seccomp")
    return listener


def memory_file(name: str) -> int:
    """The descriptor of a new file that is in no folder."""
    descriptor = int(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))
    _check(descriptor, "memfd_create")
    return descriptor


def set_limit(pid: int, limit: int, value: int) -> None:
    """Both the soft and the hard one, of another process. `limit` is one of `resource.RLIMIT_*`."""
    _check(_libc.prlimit(pid, limit, struct.pack("LL", value, value), None), "prlimit")


def open_process(pid: int) -> int:
    """Its pidfd, which is readable once it has ended."""
    descriptor = int(_libc.syscall(_PIDFD_OPEN, pid, 0))
    _check(descriptor, "pidfd_open")
    return descriptor


def file_of(process: int, descriptor: int) -> int:
    """A copy of an open file of another process, which is given by its pidfd."""
    copy = int(_libc.syscall(_PIDFD_GETFD, process, descriptor, 0))
    _check(copy, "pidfd_getfd")
    return copy


def attach_filter(tap: socket.socket, program: bytes) -> None:
    def attach(described: bytes) -> int:
        return int(
            _libc.setsockopt(tap.fileno(), socket.SOL_SOCKET, _ATTACH_FILTER, described, len(described))
        )

    _check(_with_program(program, attach), "filter")


@contextmanager
def deaf(tap: socket.socket) -> Iterator[None]:
    """The socket takes no packet meanwhile, and then has its own filter again."""
    own, length = ctypes.create_string_buffer(8 * 4096), ctypes.c_uint(4096)  # counted in instructions
    _check(
        _libc.getsockopt(tap.fileno(), socket.SOL_SOCKET, _ATTACH_FILTER, own, ctypes.byref(length)), "filter"
    )
    attach_filter(tap, _KEEP_NOTHING)
    try:
        yield
    finally:
        if length.value:
            with suppress(OSError):
                attach_filter(tap, own.raw[: 8 * length.value])
        else:
            tap.setsockopt(socket.SOL_SOCKET, _DETACH_FILTER, 0)
