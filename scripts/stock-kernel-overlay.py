"""Makes the files that the guest of `scripts/stock-kernel` lays over the host's. Usage: FOLDER CHECKOUT

They are copies of what the guest opens most, since each `open` of a shared file costs several trips to the
host. Their folders are open to all, and so open the way to a Python in a private home.
"""

import importlib
import importlib.util
import os
import py_compile
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

MODULES = (
    "arena.cli",
    "arena.doctor",
    "arena.generation.draw",
    "arena.lab.zygote",
    "arena.report.publish",
    "arena.runner.play",
)
PROGRAMS = """bash sh bwrap ip tc bridge nft xtables-nft-multi sysctl env cat grep sed sleep timeout tail cut
    mkdir rm tar xargs ping modprobe vtysh dnsmasq ovs-vswitchd ovsdb-server ovsdb-tool ovs-vsctl ovs-ofctl
    ovs-appctl zebra staticd ospfd bgpd"""
FOLDERS = "/usr/sbin:/usr/bin:/usr/lib/frr"


def copy(path: Path, overlay: Path) -> None:
    """With every link on the way to it, since reading a link is a trip too."""
    here = Path("/")
    for name in path.parts[1:]:
        here = Path(os.path.normpath(here / name))
        twin = overlay / here.relative_to("/")
        if here.is_symlink():
            if not twin.is_symlink():
                twin.symlink_to(here.readlink())
                copy(here.parent / here.readlink(), overlay)
            here = here.resolve()
        elif here.is_dir():
            twin.mkdir(exist_ok=True)
        elif here.is_file() and not twin.exists():
            shutil.copy2(here, twin)
            twin.chmod(twin.stat().st_mode | 0o444)


def main(overlay: Path, checkout: Path) -> None:
    for name in MODULES:
        with suppress(Exception):  # the guest will show it
            importlib.import_module(name)
    modules = {file for module in list(sys.modules.values()) if (file := vars(module).get("__file__"))}
    for name in ("arena", "agents", "faults", "scoring", "topologies"):
        modules.update(map(str, (checkout / name).rglob("*.py")))
    programs = [
        sys.executable,
        *filter(None, (shutil.which(name, path=FOLDERS) for name in PROGRAMS.split())),
    ]
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    libraries = re.findall(r"(/\S+) \(0x", linked)
    for file in {*sys.path, *modules, *programs, *libraries, "/etc/ld.so.cache", "/bin", "/sbin"}:
        copy(Path(file).absolute(), overlay)
    # Or every process in the guest would compile them again.
    for source in (Path(file).resolve() for file in modules if file.endswith(".py")):
        compiled = Path(importlib.util.cache_from_source(str(source)))
        if source.exists() and compiled.exists() and compiled.stat().st_mtime > source.stat().st_ctime:
            copy(compiled, overlay)
        elif source.exists():
            py_compile.compile(str(source), f"{overlay}{compiled}", quiet=2)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
