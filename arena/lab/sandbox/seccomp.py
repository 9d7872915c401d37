"""The system calls that a jail refuses, where namespaces alone would leave a way out."""

import errno
import os
import socket
from functools import cache
from typing import Any

from arena.lab.kernel import linux

_REFUSED = (
    *("add_key", "keyctl", "request_key", "syslog"),  # the user's keys and the kernel's log
    *("bpf", "io_uring_setup", "perf_event_open", "userfaultfd"),
    *("memfd_create", "memfd_secret", "mq_open", "msgget", "semget", "shmget"),  # memory that no cap counts
)
# Only one user exists in the sandbox, and tcpdump exits if it cannot change to another.
# Likewise FRR, if it cannot claim a capability that it has no use for.
_PRETENDED = (
    *("setuid", "setgid", "setreuid", "setregid", "setresuid", "setresgid", "setgroups"),
    *("chown", "fchown", "fchownat", "capset"),
)
# Some other families, such as vsock, reach beyond a network namespace.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK, socket.AF_PACKET)


def exported(rules: Any) -> bytes:
    """A filter of pyseccomp's, in BPF."""
    with os.fdopen(linux.memory_file("seccomp"), "w+b") as compiled:
        rules.export_bpf(compiled)
        compiled.seek(0)
        return compiled.read()


@cache
def program() -> bytes:
    """The compiled filter, as bubblewrap takes it."""
    import pyseccomp  # only in the zygote: a client must start without it, to say what is missing

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in _REFUSED:
        rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), call)
    for call in _PRETENDED:
        rules.add_rule(pyseccomp.ERRNO(0), call)
    unsupported = pyseccomp.ERRNO(errno.EAFNOSUPPORT)
    rules.add_rule(unsupported, "socket", pyseccomp.Arg(0, pyseccomp.GT, max(_FAMILIES)))
    for family in range(max(_FAMILIES)):
        if family not in _FAMILIES:
            rules.add_rule(unsupported, "socket", pyseccomp.Arg(0, pyseccomp.EQ, family))
    return exported(rules)
