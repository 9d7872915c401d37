"""Switches and their ports."""

from random import Random

from arena.faults.catalogue import Incident, at_or_naming, fault, on, switched
from arena.faults.site import Site, choose
from arena.faults.static.firewall_edits import in_own_table, table_for
from arena.topologies.model.network import BRIDGE


def _at_a_port(site: Site, rng: Random, cause: str, inject: str, repair: str, guard: str = "") -> Incident:
    found = choose(rng, site.switch_ports(site.pings))
    words = {"port": found.port.name, "bridge": BRIDGE}
    return on(
        found.switch,
        found.port,
        cause=f"{found.port.name}, the port of {found.machine.name} on {found.switch.name}, {cause}",
        inject=inject.format(**words),
        repair=repair.format(**words),
        guard=guard.format(**words),
    )


@fault(layer="bridge", category="link bridge", guarded=True)
def switch_port_down(site: Site, rng: Random) -> Incident:
    """A switch port is shut down, so the machine on it has no carrier."""
    is_up = "ip link show up dev {port} | grep -q ."
    return _at_a_port(site, rng, "is shut down", "ip link set {port} down", "ip link set {port} up", is_up)


@fault(layer="bridge", category="bridge", guarded=True)
def port_detached(site: Site, rng: Random) -> Incident:
    """A switch port has link, but is no longer part of the bridge."""
    repair = "ip link set {port} master {bridge}"
    guard = "ip -o link show dev {port} | grep -q ' master {bridge} '"
    return _at_a_port(site, rng, "is in no bridge", "ip link set {port} nomaster", repair, guard)


@fault(layer="bridge", category="bridge")
def port_in_wrong_bridge(site: Site, rng: Random) -> Incident:
    """A switch port was moved to another segment."""
    other = f"br{rng.randint(1, 99)}"
    inject = f"ip link add {other} up type bridge mcast_snooping 0 && ip link set {{port}} master {other}"
    repair = f"ip link set {{port}} master {{bridge}} && ip link del {other}"
    return _at_a_port(site, rng, f"is in {other}", inject, repair)


@fault(layer="bridge", category="bridge")
def port_not_forwarding(site: Site, rng: Random) -> Incident:
    """A bridge port is up, but its spanning-tree state is disabled."""
    inject, repair = "bridge link set dev {port} state 0", "bridge link set dev {port} state 3"
    return _at_a_port(site, rng, "is in the disabled state", inject, repair)


@fault(layer="bridge", needs=("bridge-filter",), category="firewall bridge", guarded=True, must_be_found=True)
def mac_filtered(site: Site, rng: Random) -> Incident:
    """A switch's own filter drops the frames of one machine."""
    switch, port, machine, own = choose(rng, site.switch_ports(site.pings))
    cause = f"{port.name}, the port of {machine.name} on {switch.name}, has its frames filtered"
    incident = in_own_table(
        switch, cause, table_for(switch, "bridge", rng), "forward", "priority 0", f"ether saddr {own.mac}"
    )
    return incident._replace(place=f"{switch.name}:{port.name}", places=(switch.name,))


@fault(layer="bridge", category="link bridge")
def bridge_down(site: Site, rng: Random) -> Incident:
    """A switch's ports all have link, but the bridge behind them is down."""
    switch = choose(rng, site.switch_ports(site.pings)).switch
    return switched(switch, f"the bridge of {switch.name} is down", f"ip link set {BRIDGE} %s", "down", "up")


@fault(layer="bridge", category="bridge")
def ports_isolated(site: Site, rng: Random) -> Incident:
    """Two ports of a switch are isolated, so they reach every port but each other."""
    found = choose(rng, site.switch_ports(site.pings))
    other = rng.choice([port for port in found.switch.ports if port != found.port])
    names = sorted((found.port.name, other.name))
    return on(
        found.switch,
        found.port,
        cause=f"{' and '.join(names)} on {found.switch.name} are isolated from each other",
        inject=" && ".join(f"bridge link set dev {name} isolated on" for name in names),
        repair=" && ".join(f"bridge link set dev {name} isolated off" for name in names),
        places=at_or_naming(found.switch, *(port.name for port in found.switch.ports if port.name in names)),
    )


@fault(layer="bridge", category="bridge")
def mac_pinned_to_wrong_port(site: Site, rng: Random) -> Incident:
    """A machine was moved, and a sticky forwarding entry still sends its frames to the old port."""
    found = choose(rng, site.switch_ports(site.pings))
    old = rng.choice([port for port in found.switch.ports if port != found.port])
    entry = f"{found.machine_port.mac} dev {old.name} master"
    return on(
        found.switch,
        old,
        cause=f"{found.switch.name} sends the frames for {found.machine.name} to {old.name}",
        inject=f"bridge fdb replace {entry} static sticky",
        repair=f"bridge fdb del {entry}",
        places=[found.switch.name],
    )
