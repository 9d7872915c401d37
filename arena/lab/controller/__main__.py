"""Starts the app. Neither os-ken 5 nor Ryu on a recent Python has a launcher that works."""

import logging
import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from .fabric import Fabric


def main() -> None:
    inventory = Path(os.environ.get("FABRIC_CONF", "/etc/controller/fabric.conf"))
    try:
        Fabric(inventory.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"{inventory}: {error}")
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])  # until the app can take it
    if sys.argv[1:2] == ["--pidfile"] and (child := os.fork()):
        Path(sys.argv[2]).write_text(f"{child}\n")
        return
    os.environ["EVENTLET_NO_GREENDNS"] = "yes"  # a third of the time to start
    framework = "os_ken" if find_spec("os_ken") else "ryu"
    if framework == "ryu":
        vars(import_module("eventlet.wsgi")).setdefault(
            "ALREADY_HANDLED", object()
        )  # gone from eventlet 0.30.3
    if patch := getattr(import_module(f"{framework}.lib.hub"), "patch", None):  # os-ken 5 has real threads
        patch(thread=False)
    apps = import_module(f"{framework}.base.app_manager")
    import_module(f"{framework}.controller.controller")  # it registers the options
    import_module(f"{framework}.cfg").CONF(args=["--ofp-tcp-listen-port=6653"], default_config_files=[])
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y/%m/%d %H:%M:%S")
    apps.AppManager.run_apps([f"{__package__}.app"])


main()
