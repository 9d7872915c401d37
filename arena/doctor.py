"""Finds out what this machine lacks, by starting a tiny network on it."""

import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from arena.errors import ArenaError
from arena.faults.catalogue import kinds
from arena.lab import features
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.designs import netarena

_OLDEST_KERNEL = (5, 15)
_DEAF = "sysctl -w net.ipv4.icmp_echo_ignore_all="
DIAGNOSTICS = {
    **{tool: f"iputils-{tool}" for tool in ("ping", "arping", "tracepath")},
    **{tool: tool for tool in ("traceroute", "tcpdump", "conntrack", "ethtool", "curl", "jq")},
    **{tool: tool for tool in ("fping", "iperf3")},
    **dict.fromkeys(("dig", "nslookup"), "bind9-dnsutils"),
    "host": "bind9-host",
    "mtr": "mtr-tiny",
    "ifconfig": "net-tools",
    "nc": "netcat-openbsd",
}
# A setting, the value at which it forbids the sandbox, and one that allows it.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", 1, 0),
    ("kernel.unprivileged_userns_clone", 0, 1),
    ("user.max_user_namespaces", 0, 15000),
    ("user.max_net_namespaces", 0, 15000),
)


class DoctorResult(NamedTuple):
    status: Literal["ok", "limited", "missing"]  # with anything missing, no episode can run
    name: str
    detail: str


def _sysctl(key: str) -> int | None:
    with suppress(OSError):
        return int(Path("/proc/sys", key.replace(".", "/")).read_text())
    return None


def _tools(tools: dict[str, str], name: str, status: Literal["limited", "missing"]) -> DoctorResult:
    if absent := [tool for tool in tools if not features.is_installed(tool)]:
        packages = " ".join(dict.fromkeys(tools[tool] for tool in absent))
        return DoctorResult(status, name, f"no {', '.join(absent)}; run `sudo apt-get install {packages}`")
    return DoctorResult("ok", name, ", ".join(tools))


def _sandbox_remedy(error: str) -> str:
    if "inside a step" in error or "for waits" in error:
        return "the lab needs seccomp's notifications, and kernel.yama.ptrace_scope below 3"
    if "seccomp" in error:
        return "run `sudo apt-get install libseccomp2`"
    for key, forbidding, allowing in _SWITCHES:
        if _sysctl(key) == forbidding:
            return f"run `sudo sysctl -w {key}={allowing}`"
    return (
        "the kernel must allow user namespaces and have veth and bridge (`sudo modprobe -a veth bridge`); "
        "start a container with --privileged, or use vagrant/Vagrantfile"
    )


def _tiny_network() -> DoctorResult:
    try:
        with Lab(*netarena.build(2, 1)) as lab:
            healthy = lab.probe().evidence
            result = lab.run(Command(netarena.ROUTER, "sysctl -w net.ipv4.ip_forward=0"))
            broken = lab.probe().evidence
            waited = lab.run(Command("h1", f"{_DEAF}1; sleep 0.001; {_DEAF}0"), strict=True)
        if result.exit_code:
            raise ArenaError(f"a jailed command failed: {result.output.strip():.200}")
        if healthy.failing or len(broken.lost) != 2:
            raise ArenaError(
                f"{len(healthy.failing)} checks failed before a fault, {len(broken.failing)} after"
            )
        if not waited.meanwhile:
            raise ArenaError("an outage inside a step went unseen")
    except ArenaError as error:
        cause = str(error).removesuffix("; run `arena doctor`")
        return DoctorResult("missing", "network", f"{cause}; {_sandbox_remedy(cause)}")
    return DoctorResult(
        "ok", "network", "built 5 nodes in a sandbox, broke them, and saw the right pings fail"
    )


def _kernel_features() -> Iterator[DoctorResult]:
    yield DoctorResult(
        "ok", "features", ", ".join(f for f in features.FEATURES if f not in features.missing())
    )
    for name in sorted(features.missing()):
        feature = features.FEATURES[name]
        remedy = f"run `sudo modprobe -a {feature.module}`, or use your distribution's stock kernel"
        if feature.module.startswith("CONFIG_"):
            remedy = f"use a kernel with {feature.module}, such as your distribution's stock one"
        remedy = feature.remedy or remedy
        affected = ", ".join(kind.name for kind in kinds().values() if name in kind.needs)
        if feature.required:
            yield DoctorResult("missing", name, f"healthy networks need it; {remedy}")
        else:
            yield DoctorResult("limited", name, f"{affected} cannot be injected; {remedy}")


def examine() -> Iterator[DoctorResult]:
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if platform.system() != "Linux" or release < _OLDEST_KERNEL:
        yield DoctorResult(
            "missing", "kernel", "the arena needs Linux 5.15 or later; use vagrant/Vagrantfile"
        )
        return
    yield DoctorResult("ok", "kernel", f"Linux {platform.release()}")
    yield (required := _tools(features.REQUIRED_TOOLS, "required tools", "missing"))
    yield _tools(DIAGNOSTICS, "tools for agents", "limited")
    if required.status != "ok":
        return
    yield (network := _tiny_network())
    if network.status == "ok":
        yield from _kernel_features()
    if (entries := _sysctl("net.ipv4.neigh.default.gc_thresh3")) and entries < 8192:
        remedy = "run `sudo sysctl -w net.ipv4.neigh.default.gc_thresh3=32768`"
        yield DoctorResult(
            "limited", "ARP table", f"{entries} entries make large networks take turns; {remedy}"
        )
