"""What OpenFlow faults share. Each is stored where a restart finds it again."""

import shlex
from functools import partial
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import NoPlace, Site
from arena.faults.units import rebuilt
from arena.protocol import Command
from arena.topologies.designs.sdn import CONTROLLER, FLOWS, INVENTORY, PENDING
from arena.topologies.model.network import BRIDGE, OVS, Interface, Node

sdn_fault = partial(fault, layer="ovs", suite="sdn", needs=(OVS, "controller"), other_repair=rebuilt)
OFCTL = "ovs-ofctl -O OpenFlow13"
# Before the first start it does nothing. After it, it leaves the switch as a first start would.
RESTART = f"systemctl try-restart {OVS}"


class Trunk(NamedTuple):
    switch: Node
    port: Interface
    far: Node
    far_port: Interface


def trunks(site: Site) -> list[Trunk]:
    ports = ((switch, port) for switch in site.network.of_kind("switch") for port in switch.ports)
    found = [Trunk(switch, port, *site.paths.across(switch, port)) for switch, port in ports]
    return [trunk for trunk in found if trunk.far.kind == "switch"]


def inventory(site: Site, keyword: str) -> list[str]:
    return [
        line for line in site.network[CONTROLLER].files[INVENTORY].splitlines() if line.startswith(keyword)
    ]


def require_paths(site: Site) -> None:
    """For faults that have no place where the switches do their own learning."""
    if not inventory(site, "forwarding paths"):
        raise NoPlace


def port_number(switch: Node, port: Interface) -> int:
    return switch.ports.index(port) + 1


def reconfigured(switch: Node, port: Interface | None, cause: str, wrong: str, repair: str) -> Incident:
    """`wrong` is arguments of ovs-vsctl."""
    inject = f"echo {shlex.quote(wrong)} >>{PENDING} && {RESTART}"
    return on(switch, port, cause=cause, inject=inject, repair=repair, places=[switch.name])


def with_flow(switch: Node, table: int, match: str, actions: str, cause: str, rng: Random) -> Incident:
    """One that an operator added, so the controller leaves it alone."""
    place = f"table={table},priority={rng.randrange(300, 900, 10)},{match}"
    lines = switch.files[FLOWS].splitlines()
    lines.insert(rng.randint(0, len(lines)), f"{place},actions={actions}")
    return on(
        switch,
        cause=cause,
        inject=f"printf '%s\\n' {shlex.join(lines)} >{FLOWS} && {RESTART}",
        repair=f"{OFCTL} --strict del-flows {BRIDGE} {place} && sed -i '\\|^{place},|d' {FLOWS}",
    )._replace(files={FLOWS: "".join(f"{line}\n" for line in lines)})


def miswritten(site: Site, right: str, wrong: str | None, cause: str) -> Incident:
    """One line of the controller's inventory."""
    change = f"s|^{right}$|{wrong}|" if wrong else f"\\|^{right}$|d"
    undo = f"s|^{wrong}$|{right}|" if wrong else f"$a {right}"
    text = (
        site.network[CONTROLLER].files[INVENTORY].replace(f"\n{right}\n", f"\n{wrong}\n" if wrong else "\n")
    )
    return on(
        site.network[CONTROLLER],
        cause=cause,
        inject=f"sed -i '{change}' {INVENTORY} && systemctl try-reload-or-restart controller",
        repair=f"sed -i '{undo}' {INVENTORY} && systemctl try-reload-or-restart controller",
    )._replace(files={INVENTORY: text})


def and_restarted(incident: Incident, switches: list[Node]) -> Incident:
    """A switch keeps its flows without a controller, until it restarts."""
    return incident._replace(inject=incident.inject + tuple(Command(s.name, RESTART) for s in switches))
