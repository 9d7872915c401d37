"""What can be read, without root, of this machine and of what confines this process."""

import os
import platform
from contextlib import suppress
from pathlib import Path

_CAP_SYS_ADMIN = 21


def text_of(path: Path | str) -> str:
    """Empty if it cannot be read."""
    with suppress(OSError):
        return Path(path).read_text(errors="replace").strip()
    return ""


def setting(key: str) -> int | None:
    """A sysctl, or None if this kernel has no such one."""
    value = text_of(Path("/proc/sys", key.replace(".", "/")))
    return int(value) if value else None


def distributions() -> list[str]:
    """This one's id, then those that it derives from."""
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        return [release["ID"], *release.get("ID_LIKE", "").split()]
    return []


def is_container() -> bool:
    marks = ("/.dockerenv", "/run/.containerenv", "/run/systemd/container")
    return any(Path(mark).exists() for mark in marks) or "KUBERNETES_SERVICE_HOST" in os.environ


def has_seccomp_filter() -> bool:
    return "\nSeccomp:\t2" in text_of("/proc/self/status")


def is_administrator() -> bool:
    """Root is not, in most containers."""
    held = text_of("/proc/self/status").partition("\nCapEff:")[2].split()
    return bool(held and int(held[0], 16) >> _CAP_SYS_ADMIN & 1)


def apparmor_profile() -> str:
    """With its mode in brackets. Empty if there is none."""
    label = text_of("/proc/self/attr/apparmor/current")
    return "" if label == "unconfined" else label


def mount_points() -> list[str]:
    return [row.split()[4] for row in text_of("/proc/self/mountinfo").splitlines()]
