"""The OpenFlow controller. Its switches settle it, and their paragraph of the brief describes it."""

from importlib.resources import files

from arena.lab.daemons.base import Daemon, install_hint

_APP = files("arena.lab") / "controller"


class Controller(Daemon):
    unit = "controller"
    trial = "/usr/bin/python3 -Ic 'import os_ken' || /usr/bin/python3 -Ic 'import ryu'"
    remedy = install_hint("os-ken for the system's Python", "sdn", "python3-os-ken")
    programs = {f"lib/controller/{file.name}": file.read_text() for file in _APP.iterdir() if file.is_file()}
    script = r"""description="OpenFlow controller"
daemons=(controller)
rereads=controller

launch() {
    (cd /usr/local/lib && timeout 30 /usr/bin/python3 -BEs -m controller --pidfile /run/controller.pid) &&
        read -rt 5 "pids[controller/controller]" </run/controller.pid
}
"""
