"""The files that a node has to itself."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from arena.errors import TaskError
from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import DISK_BYTES
from arena.lab.sandbox.rootfs import FROM_HOST_ETC, HOST_ETC, NODE_FOLDERS

Added = Iterable[tuple[str, str]]  # text for the ends of files, by their paths below /etc


def make_home(home: Path, namespace: Namespace, added: Added, own: Mapping[str, str]) -> Path:
    """The node's own files. Written once: afterwards any of them may be an agent's symlink."""
    home.mkdir()
    linux.mount("tmpfs", home, "tmpfs", options=f"size={DISK_BYTES},nr_inodes=4096")
    for name in (*NODE_FOLDERS, "control", "sys", "var/log", "var/tmp"):
        (home / name).mkdir()
    (home / "var/run").symlink_to("/run")
    for name in FROM_HOST_ETC:
        (home / "etc" / name).symlink_to(HOST_ETC / name)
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
        except OSError as error:
            raise TaskError(f"{namespace.name} cannot have /etc/{name}: {error.strerror}") from None
    with namespace.entered():  # sysfs shows the devices of whoever mounts it
        linux.mount_sysfs(home / "sys")
    return home
