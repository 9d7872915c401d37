"""The files that a node has to itself."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from arena.errors import TaskError
from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import DISK_BYTES
from arena.lab.sandbox.rootfs import FROM_HOST_ETC, HOST_ETC, NODE_FOLDERS

Added = Iterable[tuple[str, str]]  # text for the ends of files, by their paths below /etc
_FOLDERS = (*NODE_FOLDERS, "control", "sys", "var/log", "var/tmp")
_LINKS = {"var/run": "/run", **{f"etc/{name}": str(HOST_ETC / name) for name in FROM_HOST_ETC}}
_written: dict[Path, Mapping[str, str]] = {}  # what each home's /etc was given


def make_home(home: Path, namespace: Namespace, added: Added, own: Mapping[str, str]) -> Path:
    """The node's own files. Written once: afterwards any of them may be an agent's symlink."""
    home.mkdir()
    linux.mount("tmpfs", home, "tmpfs", options=f"size={DISK_BYTES},nr_inodes=4096")
    for name in _FOLDERS:
        (home / name).mkdir()
    for name, target in _LINKS.items():
        (home / name).symlink_to(target)
    files = {
        "hostname": f"{namespace.name}\n",
        "hosts": "127.0.0.1 localhost\n",
        "passwd": "root:x:0:0::/root:/bin/bash\ntcpdump:x:0:0::/:/bin/false\n",
        "group": "root:x:0:\n",
        "nsswitch.conf": "hosts: files dns\n" if "/etc/resolv.conf" in own else "hosts: files\n",
    }
    for name, text in added:
        files[name] = files.get(name, "") + text
    files |= {path.removeprefix("/etc/"): text for path, text in own.items()}
    for name, text in files.items():
        try:
            if name.partition("/")[0] in FROM_HOST_ETC:
                raise PermissionError(0, "it is the system's")
            (home / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
            (home / "etc" / name).write_bytes(text.encode())
            if name.startswith("init.d/"):
                (home / "etc" / name).chmod(0o755)
        except OSError as error:
            raise TaskError(f"{namespace.name} cannot have /etc/{name}: {error.strerror}") from None
    with namespace.entered():  # sysfs shows the devices of whoever mounts it
        linux.mount_sysfs(home / "sys")
    _written[home] = files
    return home


def is_as_made(home: Path) -> bool:
    """Whether it has the files and links that it was given, and no others."""
    found: dict[str, str | bytes] = {}
    for top in NODE_FOLDERS:
        for folder, folders, files in os.walk(home / top):
            for path in (Path(folder, name) for name in (*folders, *files)):
                if path.is_symlink() or path.is_file():
                    content = str(path.readlink()) if path.is_symlink() else path.read_bytes()
                    found[str(path.relative_to(home))] = content
    return found == {**_LINKS, **{f"etc/{name}": text.encode() for name, text in _written[home].items()}}


def remove_home(home: Path) -> None:
    linux.unmount(home)
    home.rmdir()
    del _written[home]
