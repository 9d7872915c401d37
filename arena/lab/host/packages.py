"""The command that installs system packages on this distribution. The arena knows them by Debian's names."""

import os
from collections.abc import Iterable

from arena.lab.host import facts

# Those that Fedora and RHEL name otherwise. scripts/setup has them too, since it runs before any Python.
_DNF_NAMES = {
    "bind9-dnsutils": "bind-utils",
    "bind9-host": "bind-utils",
    "conntrack": "conntrack-tools",
    "dnsmasq-base": "dnsmasq",
    "iproute2": "iproute iproute-tc",
    "iptables": "iptables-nft",
    "iputils-arping": "iputils",
    "iputils-ping": "iputils",
    "iputils-tracepath": "iputils",
    "libc6-dev": "glibc-devel",
    "libseccomp2": "libseccomp",
    "mtr-tiny": "mtr",
    "netcat-openbsd": "netcat",
    "openvswitch-switch": "openvswitch",
    "procps": "procps-ng",
}
_NOT_IN_RHEL = {"busybox", "fping", "netcat", "openvswitch", "python3-os-ken"}


def has_apt() -> bool:
    return not {"debian", "ubuntu"}.isdisjoint(facts.distributions())


def has_dnf() -> bool:
    return not {"fedora", "rhel"}.isdisjoint(facts.distributions())


def install(packages: Iterable[str], again: bool = False) -> str:
    """The remedy, in words. `again` is for packages that are there, but damaged."""
    names, verb = list(dict.fromkeys(packages)), "reinstall" if again else "install"
    sudo = "sudo " if os.geteuid() else ""  # where one is root, there often is none
    if has_apt():  # a fresh machine has no lists of packages
        return f"run `{sudo}apt-get update && {sudo}apt-get {verb} {' '.join(names)}`"
    if not has_dnf():
        return f"{verb} your distribution's equivalent of Debian's {' '.join(names)}"
    names = list(dict.fromkeys(word for name in names for word in _DNF_NAMES.get(name, name).split()))
    remedy = f"run `{sudo}dnf {verb} {' '.join(names)}`"
    if facts.distributions()[0] != "fedora" and (foreign := sorted(_NOT_IN_RHEL.intersection(names))):
        remedy += f", with a repository such as EPEL or RDO for {', '.join(foreign)}"
    return remedy
