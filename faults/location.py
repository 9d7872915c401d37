"""Where a fault is, for a picture. Its commands alone would mislead, since some only set the scene."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from arena.faults.model import Fault
from arena.topologies.model.network import Link, Wire


class Location(NamedTuple):
    machines: list[str]
    cables: list[str]  # by the names that evidence has for them


def locate(fault: Fault, wires: Iterable[Wire], foreign: Collection[str]) -> Location:
    """`wires` are the network's, and `foreign` names its providers' machines."""
    touched = dict.fromkeys(command.machine for command in fault.inject)
    place = fault.place.partition(":")[0]
    # Where the fault is beyond our machines, whatever runs on them only drains it or shuts it off.
    if cables := [str(Link(a=wire.a, b=wire.b)) for wire in wires if wire.name in touched]:
        return Location([], cables)
    if place in foreign:
        return Location([place], [])
    # A machine that needs no repair was only restarted, so that the fault would show.
    repaired = {command.machine for command in fault.repair}
    return Location([name for name in touched if name == place or name in repaired], [])
