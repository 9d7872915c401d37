"""Takes from a Python what those lack that were built on an old C library and old kernel headers.

These are the names that Python 3.11 has when built on Debian 12 and not in conda-forge's build of 3.11.0,
for glibc 2.12, with later additions of the same kind. Each Python with this folder on its path runs it.
"""

import re
from importlib import import_module

LACKING = {
    "fcntl": r"F_(ADD_SEALS|GET_SEALS|SEAL_\w+|[GS]ETPIPE_SZ|OFD_\w+)|FICLONE\w*",
    "mmap": r"MADV_(FREE|(NO)?HUGEPAGE)",
    "os": r"(CLONE|GRND|MFD|PIDFD|RWF)_\w+|O_PATH|O_TMPFILE|P_PIDFD|SEEK_(DATA|HOLE)"
    r"|copy_file_range|getrandom|memfd_create|pidfd_open|setns|unshare",
    "resource": r"RLIMIT_RTTIME|prlimit",
    "select": r"EPOLLEXCLUSIVE",
    "signal": r"pidfd_send_signal",
    "socket": r"AF_(ALG|QIPCRTR|VSOCK)|IPPROTO_MPTCP|IPV6_(DONTFRAG|(RECV)?PATHMTU)|IP_BIND_ADDRESS_NO_PORT"
    r"|MSG_FASTOPEN|NETLINK_CRYPTO|SOL_(ALG|RDS)|SO_(BINDTOIFINDEX|INCOMING_\w+)"
    r"|TCP_(FASTOPEN\w*|NOTSENT_LOWAT|USER_TIMEOUT)",
    "time": r"CLOCK_(BOOTTIME|TAI)",
}

if __name__ == "sitecustomize":
    for module, pattern in LACKING.items():
        names = vars(import_module(module))
        for name in [name for name in names if re.fullmatch(pattern, name)]:
            del names[name]
        if "__all__" in names:
            names["__all__"] = [name for name in names["__all__"] if name in names]
