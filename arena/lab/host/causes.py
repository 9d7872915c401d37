"""Why a lab did not work, from its error and from what the machine shows."""

import platform
import re
import resource
from collections.abc import Callable

from arena.lab import limits
from arena.lab.host import facts, modules, packages, remedies

_ELSEWHERE = "use vagrant/Vagrantfile"
_PRIVILEGED = "start the container with --privileged, or with the narrower options in docs/how-to/machines.md"
_CHROOT = "no setting forbids it, but a chroot cannot make one; enter such a tree with pivot_root instead"
_KINDS = ("user", "net", "mnt", "pid", "ipc", "uts", "cgroup")
_NAMESPACES = 15000  # what Linux allows of each kind with 4 GiB of memory
_INHERITED = 2**31 - 1  # what a user namespace shows while only the limit of an outer one binds
_UNKNOWN = f"the cause is not known; report this line, and meanwhile {_ELSEWHERE}"
# The hard limits of a jail, which cannot be higher than this process's own. With the values to ask for.
_LIMITS = {
    "nofile": (resource.RLIMIT_NOFILE, limits.OPEN_FILES, 65536),
    "nproc": (resource.RLIMIT_NPROC, limits.PROCESSES, 16384),
    "data": (resource.RLIMIT_DATA, limits.MEMORY_BYTES, -1),
}


def _libseccomp(error: str) -> str:
    return f"the lab needs libseccomp 2.5 or later; {packages.install(['libseccomp2'])}"


def _python(error: str) -> str:
    return (
        f"that is an error in Python {platform.python_version()} or its packages, not in the kernel; "
        "install the arena in a new virtual environment, and report this line if it stays"
    )


def _namespaces_used_up(error: str) -> str:
    named = re.findall(r"new (\w+) namespace", error)  # bubblewrap does not say which
    keys = [f"user.max_{kind}_namespaces" for kind in named or _KINDS]
    allowed, key = min((facts.setting(key) or 0, key) for key in keys)
    if allowed == _INHERITED:
        return f"{key} is used up outside this user namespace; raise it on the host"
    state = f"{allowed}, and used up" if allowed else "0"
    return f"{key} is {state}; {remedies.set_sysctl(key, max(_NAMESPACES, 2 * allowed))}"


def _processes_used_up(error: str) -> str:
    allowed = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if 0 <= allowed < (wanted := _LIMITS["nproc"][2]):
        return f"`ulimit -u` allows {allowed} processes; {remedies.raise_limit('nproc', wanted)}"
    return "no more processes may start; end some, or raise systemd's TasksMax or a container's --pids-limit"


def _files_used_up(error: str) -> str:
    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return f"`ulimit -Hn` allows {allowed} files; {remedies.raise_limit('nofile', _LIMITS['nofile'][2])}"


def _limit_too_low(error: str) -> str:
    for name, (limit, least, wanted) in _LIMITS.items():
        if 0 <= (allowed := resource.getrlimit(limit)[1]) < least:
            return f"the hard limit {name} is {allowed}, below {least}; {remedies.raise_limit(name, wanted)}"
    return _forbidden(error)


def _filtered() -> str:
    remedy = (
        _PRIVILEGED if facts.is_container() else "run the arena outside the service or sandbox that set it"
    )
    return f"a seccomp filter on this process forbids that; {remedy}"


def _binds(key: str, value: int) -> bool:
    """Of a setting that restricts only ordinary users."""
    return facts.setting(key) == value and not facts.is_administrator()


def _forbidden(error: str) -> str:
    """In the order in which the kernel would refuse."""
    profile, mounts = facts.apparmor_profile(), facts.mount_points()
    if "new user namespace: Operation not permitted" in error:
        if _binds(key := "kernel.unprivileged_userns_clone", 0):
            return f"{key} is 0; {remedies.set_sysctl(key, 1)}"
        return _filtered() if facts.has_seccomp_filter() else _CHROOT
    if profile.endswith("(enforce)"):
        remedy = (
            _PRIVILEGED if facts.is_container() else "run the arena from a shell that it does not confine"
        )
        return f"the AppArmor profile {profile} confines this process; {remedy}"
    if not profile and _binds("kernel.apparmor_restrict_unprivileged_userns", 1):
        return f"AppArmor restricts user namespaces; {remedies.exempt_from_apparmor()}"
    if (found := re.search(r"mount /tmp/(proc|sys)", error)) and (
        covered := [point for point in mounts if point.startswith(f"/{found[1]}/")]
    ):
        return f"mounts such as {covered[-1]} hide a part of /{found[1]}, as in a container; {_PRIVILEGED}"
    if facts.has_seccomp_filter():
        return _filtered()
    return f"something around this process forbids that; {_PRIVILEGED}" if facts.is_container() else _UNKNOWN


def _call_is_missing(error: str) -> str:
    old = f"Linux {platform.release()} lacks that; boot Linux 5.15 or later, or {_ELSEWHERE}"
    return f"either {_filtered()}; or {old}" if facts.has_seccomp_filter() else old


def _namespace_is_missing(error: str) -> str:
    return f"this kernel was built without such namespaces; {modules.STOCK_KERNEL}"


def _listener_is_taken(error: str) -> str:
    return f"Linux lets only one program do so; run the arena outside it, or {_ELSEWHERE}"


def _step_is_unseen(error: str) -> str:
    if facts.setting(key := "kernel.yama.ptrace_scope") == 3:
        return f"{key} is 3, which hides what a command does; {remedies.set_sysctl_at_boot(key, 2)}"
    return _UNKNOWN


def _device_is_missing(error: str) -> str:
    return modules.explain("veth bridge") or _UNKNOWN


def _bubblewrap(error: str) -> str:
    return f"that is bubblewrap's error, not the kernel's; {packages.install(['bubblewrap'], again=True)}"


# The first whose pattern is in the error explains it.
_CAUSES: dict[str, Callable[[str], str]] = {
    r"libseccomp": _libseccomp,
    r"namespace.*(No space left|ENOSPC)": _namespaces_used_up,
    r"Resource temporarily unavailable|can't start new thread": _processes_used_up,
    r"Too many open files": _files_used_up,
    r"the lab stopped \(\w+Error": _python,  # the warm process, before it has made any namespace
    r"prlimit": _limit_too_low,
    r"already traps": _listener_is_taken,
    r"Operation not permitted|Permission denied|No permissions": _forbidden,
    r"namespace: Invalid argument": _namespace_is_missing,
    r"Function not implemented|for waits": _call_is_missing,
    r"went unseen": _step_is_unseen,
    r"Unknown device type|configure.*not supported": _device_is_missing,
    r"cannot start a jail": _bubblewrap,
    r"\b(?!OSError)[A-Z]\w+Error\b": _python,
}


def explain(error: str) -> str:
    """The cause of the error and its remedy."""
    return next((cause(error) for pattern, cause in _CAUSES.items() if re.search(pattern, error)), _UNKNOWN)
