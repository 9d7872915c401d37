"""The sandbox's file system: the system's programs and libraries, and nothing of the user's."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from arena.lab.kernel import linux
from arena.lab.sandbox import stand_ins

SYSTEM = Path("/system")  # the read-only tree that every jail starts from
NODES = Path("/nodes")
HOST_ETC = Path("/usr/local/etc")
BOOT = "/usr/local/lib/units/boot"
DEVICES = ("null", "zero", "full", "random", "urandom")
NODE_FOLDERS = ("etc", "root", "run", "tmp", "var")
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "USER": "root",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
}

# Named one by one: /usr/local and /usr/src may hold the user's projects, and so a run folder.
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib64")
_SHARED = (*(f"usr/{name}" for name in (*_PROGRAM_FOLDERS, "libexec", "share")), *_PROGRAM_FOLDERS)
_PUBLIC_SETS = Path(__file__).resolve().parents[2] / "sets"
FROM_HOST_ETC = ("alternatives", "ethertypes", "iproute2", "ld.so.cache", "protocols", "services")
CALL = stand_ins.TEXTS["call"]
_SYSTEM_PATH = ENVIRONMENT["PATH"].removeprefix("/usr/local/sbin:")


def has_program(name: str) -> bool:
    """Whether a jail gets it from this machine, which it does not if it is a link to /opt, say."""
    found = shutil.which(name, path=_SYSTEM_PATH)
    return found is not None and any(map(Path(found).resolve().is_relative_to, (f"/{n}" for n in _SHARED)))


# Once, and not for each lab.
_WRAPPERS = {name: script for name, script in stand_ins.WRAPPERS.items() if has_program(name)}


def _share(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir(parents=True)
        linux.mount(source, target, flags=linux.MS_BIND | linux.MS_REC)
    elif source.is_file():
        shutil.copyfile(source, target)


def install(programs: Mapping[str, str], system: Path = SYSTEM) -> None:
    """For every node, by their paths below /usr/local."""
    for place, text in programs.items():
        (file := system / "usr/local" / place).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        file.chmod(0o755)


def cover(units: set[str]) -> None:
    """Makes the whole paths of the programs that manage these units lead to their stand-ins too."""
    for path in stand_ins.covered(units):
        if (file := SYSTEM / path).is_file():
            linux.mount(SYSTEM / "usr/local/lib/units/cover", file, flags=linux.MS_BIND)


def _furnish(system: Path) -> None:
    for name in (*NODE_FOLDERS, "proc", "dev", "sys/class/net", "sys/devices/virtual/net"):
        (system / name).mkdir(parents=True)
    for name in ("etc", "run"):
        (system / "usr/local" / name).mkdir(parents=True)
    for name in _SHARED:
        if Path("/", name).is_symlink():
            (system / name).symlink_to(Path("/", name).readlink())
        else:
            _share(Path("/", name), system / name)
    for name in FROM_HOST_ETC:
        _share(Path("/etc", name), system / "usr/local/etc" / name)
    # `sysctl --system` would load the host's defaults, such as rp_filter, and they would reach a verdict.
    if (defaults := system / "usr/lib/sysctl.d").is_dir():
        linux.mount("tmpfs", defaults, "tmpfs", options="mode=755")
    # A distribution would install the arena below /usr/lib, and with it the answers to the public sets.
    if (answers := system / _PUBLIC_SETS.relative_to("/")).is_dir():
        linux.mount("tmpfs", answers, "tmpfs", options="mode=755")
    install(stand_ins.SCRIPTS, system)
    for name, script in (stand_ins.LINKS | _WRAPPERS).items():
        (system / "usr/local/sbin" / name).symlink_to(f"/usr/local/{script}")
    # The same backend on every machine, whichever one the host has chosen for itself.
    if backend := shutil.which("xtables-nft-multi", path=ENVIRONMENT["PATH"]):
        for name in stand_ins.IPTABLES:
            (system / "usr/local/sbin" / name).symlink_to(backend)


def _add_devices(dev: Path) -> None:
    dev.mkdir()
    for name in DEVICES:
        (dev / name).touch()
        linux.mount(f"/dev/{name}", dev / name, flags=linux.MS_BIND)
    (dev / "fd").symlink_to("/proc/self/fd")
    (dev / "shm").symlink_to("/tmp")
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        (dev / name).symlink_to(f"/proc/self/fd/{number}")


def isolate() -> None:
    """Replace this mount namespace's view of the host."""
    root = Path("/tmp")  # any folder that exists will do: the mount is private
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    linux.mount("tmpfs", root, "tmpfs", options="mode=755")
    _furnish(root / SYSTEM.name)
    _add_devices(root / "dev")
    for name in ("usr", *_PROGRAM_FOLDERS):
        (root / name).symlink_to(SYSTEM / name)
    (root / "etc").symlink_to(HOST_ETC)
    for name in ("proc", "sys", "tmp", "run", NODES.name):
        (root / name).mkdir()
    # The kernel grants later mounts of these two only while one of each is in view.
    linux.mount("proc", root / "proc", "proc")
    linux.mount_sysfs(root / "sys")
    linux.switch_root(root)
