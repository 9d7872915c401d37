"""What faults in any daemon share."""

import shlex
from random import Random

from arena.faults.catalogue import Incident, switched
from arena.topologies.model.network import Node


def stopped(node: Node, unit: str, cause: str) -> Incident:
    incident = switched(node, cause, f"systemctl %s --now {unit}", "disable", "enable")
    return incident._replace(files={f"/etc/systemd/{unit}.disabled": "\n"})


def rebuilt(node: Node, rng: Random) -> str:
    """Another repair: its daemons start again from the planned files, as if it had been installed anew."""
    units = " ".join(node.units)
    written = (f"printf %s {shlex.quote(text)} >{path}" for path, text in node.files.items())
    wiped = "rm -f /etc/openvswitch/conf.db"  # which its first start makes from those files
    return " && ".join([f"systemctl stop {units}", wiped, *written, f"systemctl enable --now {units}"])
