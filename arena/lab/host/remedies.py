"""Commands that change a setting of the machine, both at once and for every later boot."""

import getpass
import os
import re
import shlex
import sys
from pathlib import Path

from arena.lab.host import facts

_SYSCTLS = "/etc/sysctl.d/zz-netfault-arena.conf"  # read last, so after the file that forbade it
_MODULES = "/etc/modules-load.d/netfault-arena.conf"
_LIMITS = "/etc/security/limits.d/netfault-arena.conf"


def _run(command: str) -> str:
    """The kernel is not a container's to change."""
    if facts.is_container():
        return f"on the container's host, run `{command}`"
    return f"run `{command if os.geteuid() else command.replace('sudo ', '')}`"


def set_sysctl(key: str, value: int) -> str:
    return _run(f"sudo sysctl -w {key}={value} | sudo tee -a {_SYSCTLS}")


def set_sysctl_at_boot(key: str, value: int) -> str:
    """For one that a running kernel will not take back."""
    return _run(f"echo {key}={value} | sudo tee -a {_SYSCTLS}") + ", and reboot"


def _list_modules(modules: str) -> str:
    return f"printf '%s\\n' {modules} | sudo tee -a {_MODULES}"


def load_modules(modules: str) -> str:
    return _run(f"sudo modprobe -a {modules} && {_list_modules(modules)}")


def load_modules_at_boot(modules: str) -> str:
    return _run(_list_modules(modules)) + ", and reboot"


def raise_limit(name: str, value: int) -> str:
    """`name` is as limits.conf has it. -1 lifts the limit."""
    if facts.is_container():
        return f"start the container with `--ulimit {name}={value}`"
    return _run(f"echo '{getpass.getuser()} - {name} {value}' | sudo tee -a {_LIMITS}") + ", and log in again"


def exempt_from_apparmor() -> str:
    """Only this Python, where Ubuntu's sysctl would exempt every program. AppArmor follows symlinks."""
    python = Path(sys.executable).resolve()
    name = "netfault-arena" + re.sub(r"\W", ".", str(python), flags=re.ASCII)
    profile = f'abi <abi/4.0>, profile {name} "{python}" flags=(unconfined) {{ userns, }}'
    file = f"/etc/apparmor.d/{name}"
    return _run(f"echo {shlex.quote(profile)} | sudo tee {file} && sudo apparmor_parser -r {file}")
