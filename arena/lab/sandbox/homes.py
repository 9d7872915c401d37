"""The files that a node has to itself."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from arena.errors import TaskError
from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import DISK_BYTES
from arena.lab.sandbox.rootfs import FROM_HOST_ETC, HOST_ETC, NODE_FOLDERS, SYSTEM

Added = Iterable[tuple[str, str]]  # text for the ends of files, by their paths below /etc
_FOLDERS = (*NODE_FOLDERS, "control", "sys", "var/log", "var/tmp")
_LINKS = {"var/run": "/run", **{f"etc/{name}": str(HOST_ETC / name) for name in FROM_HOST_ETC}}
_TABLES = "etc/iproute2"  # in which people name their routing tables, so a node may have its own
_BESIDE = "beside"
_written: dict[Path, Mapping[str, str]] = {}  # what each home was given


def _top(path: str) -> str:
    return "usr/local/bin" if path.startswith("/usr/") else path.split("/")[1]


def _write(home: Path, path: str, text: str) -> None:
    top = _top(path)
    file = (home if top in NODE_FOLDERS else home / _BESIDE) / path.lstrip("/")
    if any(home.joinpath(*Path(path).parts[1:end]).is_symlink() for end in (2, 3)):
        raise PermissionError(0, "it is the system's")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    if path.startswith("/etc/init.d/") or path.endswith(".sh") or text.startswith("#!"):
        file.chmod(0o755)
    if top not in NODE_FOLDERS:  # a jail cannot make the place for its mount
        if path == f"/{top}":
            (SYSTEM / top).touch()
        else:
            (SYSTEM / top).mkdir(exist_ok=True)


def mounts_beside(home: Path, own: Iterable[str]) -> list[str]:
    """bubblewrap's options for the files that are in none of a node's usual folders."""
    tops = sorted(set(map(_top, own)).difference(NODE_FOLDERS))
    return [word for top in tops for word in ("--bind", str(home / _BESIDE / top), f"/{top}")]


def make_home(home: Path, namespace: Namespace, added: Added, own: Mapping[str, str]) -> Path:
    """The node's own files. Written once: afterwards any of them may be an agent's symlink."""
    home.mkdir()
    linux.mount("tmpfs", home, "tmpfs", options=f"size={DISK_BYTES},nr_inodes=4096")
    for name in _FOLDERS:
        (home / name).mkdir()
    for name, target in _LINKS.items():
        if name != _TABLES or not any(path.startswith(f"/{name}/") for path in own):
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
    files = {f"/etc/{name}": text for name, text in files.items()} | dict(own)
    for path, text in files.items():
        try:
            _write(home, path, text)
        except OSError as error:
            raise TaskError(f"{namespace.name} cannot have {path}: {error.strerror}") from None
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
    return found == {**_LINKS, **{path[1:]: text.encode() for path, text in _written[home].items()}}


def remove_home(home: Path) -> None:
    linux.unmount(home)
    home.rmdir()
    del _written[home]
