"""Finds out what this machine lacks, by starting a tiny network on it. Nothing is judged by its version."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

from arena.errors import ArenaError
from arena.faults.catalogue import kinds
from arena.lab import features
from arena.lab.client import Lab
from arena.lab.host import causes, facts, modules, packages, remedies
from arena.lab.kernel import linux
from arena.lab.sandbox.rootfs import ENVIRONMENT
from arena.protocol import Command
from arena.topologies.designs import netarena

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
_ADVICE = re.compile(r"; (run `arena doctor`|use \S+|use fewer --workers)$")  # which a closer look replaces
_TRACEBACK = re.compile(r"Traceback .*?(?=\w+Error|$)")
_NOT_STARTED = (126, 127)  # the exit codes of the shell and the loader


class DoctorResult(NamedTuple):
    status: Literal["ok", "limited", "missing"]  # with anything missing, no episode can run
    name: str
    detail: str


def _tools(tools: dict[str, str], name: str, status: Literal["limited", "missing"]) -> DoctorResult:
    if absent := [tool for tool in tools if not features.is_installed(tool)]:
        remedy = packages.install(tools[tool] for tool in absent)
        return DoctorResult(status, name, f"no {', '.join(absent)}; {remedy}")
    return DoctorResult("ok", name, ", ".join(tools))


def _damage(tool: str) -> str | None:
    """Why it does not start. One that does may well refuse the option."""
    try:
        done = subprocess.run([tool, "--version"], env=ENVIRONMENT, capture_output=True, errors="replace")
    except OSError as error:
        return None if isinstance(error, BlockingIOError) else error.strerror  # not if processes are used up
    if done.returncode < 0:
        return f"it dies of signal {-done.returncode}"
    return f"{' '.join(done.stderr.split()):.200}" if done.returncode in _NOT_STARTED else None


def _required_tools() -> DoctorResult:
    result = _tools(features.REQUIRED_TOOLS, "required tools", "missing")
    for tool, package in features.REQUIRED_TOOLS.items():
        if result.status == "ok" and (damage := _damage(tool)) is not None:
            remedy = packages.install([package], again=True)
            return DoctorResult("missing", result.name, f"{tool} does not start ({damage}); {remedy}")
    return result


def _try_system_calls() -> None:
    """Without these a lab would start, and then misread what an agent does."""
    try:
        with ExitStack() as opened:
            opened.callback(os.close, process := linux.open_process(os.getpid()))
            opened.callback(os.close, linux.file_of(process, process))
            opened.callback(os.close, linux.open_within(Path("/"), ".", linux.O_PATH))
    except OSError as error:
        raise ArenaError(f"a system call failed ({error.strerror})") from None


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
        _try_system_calls()
        if not waited.meanwhile:
            raise ArenaError("an outage inside a step went unseen")
    except ArenaError as error:
        cause = " ".join(_ADVICE.sub("", str(error)).split())
        return DoctorResult("missing", "network", f"{cause}; {causes.explain(cause)}")
    return DoctorResult(
        "ok", "network", "built 5 nodes in a sandbox, broke them, and saw the right pings fail"
    )


def _explain(feature: features.Feature, failure: features.Failure) -> str:
    said = " ".join(_TRACEBACK.sub("", failure.said).split())[:150]
    said = said and f"its trial says {said!r}; "
    if feature.remedy:
        return said + feature.remedy
    tool = feature.trial.split()[0].replace("iptables", "xtables-nft-multi")
    reinstall = packages.install([features.REQUIRED_TOOLS.get(tool, "bash")], again=True)
    if failure.exit_code >= min(_NOT_STARTED):
        return f"{said}that is the tool's error, not the kernel's; {reinstall}"
    if feature.module.startswith("CONFIG_"):
        return f"{said}the kernel needs {feature.module}; {modules.STOCK_KERNEL}"
    if feature.module == "ipv6" and "ipv6.disable=1" in facts.text_of("/proc/cmdline"):
        return "the kernel was booted with ipv6.disable=1; take that out of the boot loader, and reboot"
    return said + (modules.explain(feature.module) or f"the kernel has its modules; {reinstall}")


def _kernel_features() -> Iterator[DoctorResult]:
    failures = features.failures()
    yield DoctorResult("ok", "features", ", ".join(f for f in features.FEATURES if f not in failures))
    for name, failure in sorted(failures.items()):
        feature = features.FEATURES[name]
        needy = [kind.name for kind in kinds().values() if name in kind.needs]
        affected = ", ".join(needy) if len(needy) <= 5 else f"{len(needy)} kinds of fault"
        if feature.required:
            yield DoctorResult("missing", name, f"healthy networks need it; {_explain(feature, failure)}")
        else:
            loss = f"{affected} cannot be injected" if affected else "networks that use it cannot run"
            yield DoctorResult("limited", name, f"{loss}; {_explain(feature, failure)}")


def examine() -> Iterator[DoctorResult]:
    if platform.system() != "Linux":
        yield DoctorResult("missing", "kernel", "the arena needs Linux; use vagrant/Vagrantfile")
        return
    yield DoctorResult("ok", "kernel", f"Linux {platform.release()}")
    yield DoctorResult("ok", "python", f"{platform.python_version()} at {sys.executable}")
    yield (required := _required_tools())
    yield _tools(DIAGNOSTICS, "tools for agents", "limited")
    if required.status != "ok":
        return
    yield (network := _tiny_network())
    if network.status == "ok":
        yield from _kernel_features()
    for family, table in (("ipv4", "ARP table"), ("ipv6", "IPv6 neighbours")):
        if (entries := facts.setting(key := f"net.{family}.neigh.default.gc_thresh3")) and entries < 8192:
            remedy = remedies.set_sysctl(key, 32768)
            yield DoctorResult(
                "limited", table, f"{entries} entries make large networks take turns; {remedy}"
            )
