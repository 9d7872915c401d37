"""Flows that are wrong or missing, by an operator's hand or by the controller's inventory."""

from random import Random

from arena.faults.catalogue import Incident
from arena.faults.sdn.edits import (
    has_paths,
    inventory,
    miswritten,
    reconfigured,
    sdn_fault,
    trunks,
    with_flow,
)
from arena.faults.site import Site, SwitchPort, pick, random_mac
from arena.topologies.model.network import BRIDGE


def _host_port(site: Site, rng: Random) -> SwitchPort | None:
    return pick(rng, (found for found in site.switch_ports(site.pings) if found.machine.kind == "host"))


@sdn_fault(category="flow", saved=True)
def flow_shadowed(site: Site, rng: Random) -> Incident | None:
    """The controller's flow is there, and a forgotten one of higher priority drops its traffic."""
    if not (found := _host_port(site, rng)):
        return None
    cause = f"a flow on {found.switch.name} drops traffic to {found.machine.name}"
    return with_flow(found.switch, rng.randrange(3), f"ip,nw_dst={found.machine.ip}", "drop", cause, rng)


@sdn_fault(category="flow", saved=True)
def flow_misdirected(site: Site, rng: Random) -> Incident | None:
    """A flow still sends a host's traffic to the port from which it has moved."""
    if not (found := _host_port(site, rng)):
        return None
    switch, host = found.switch, found.machine
    ports = (p for p in switch.interfaces if site.paths.across(switch, p)[0].role not in (None, "controller"))
    if not (other := pick(rng, (port for port in ports if port != found.port))):
        return None
    cause = f"a flow on {switch.name} sends the traffic of {host.name} out of {other.name}"
    return with_flow(
        switch, 2, f"ip,nw_dst={host.ip}", f"output:{switch.interfaces.index(other) + 1}", cause, rng
    )


@sdn_fault(category="flow", other_repair=None)
def flow_loop(site: Site, rng: Random) -> Incident | None:
    """Two switches pass a host's traffic back and forth until it expires."""
    # With learning switches, half a repair would teach them a wrong port for the sender.
    found = _host_port(site, rng) if has_paths(site) else None
    if not found or not (trunk := pick(rng, (t for t in trunks(site) if t.switch is found.switch))):
        return None
    match, out = f"ip,nw_dst={found.machine.ip}", trunk.switch.interfaces.index(trunk.port) + 1
    cause = f"{trunk.switch.name} and {trunk.far.name} pass the traffic of {found.machine.name} to each other"
    # Without its in_port a packet may leave as it came. The TTL keeps the loop from being a storm.
    near = with_flow(trunk.switch, 0, match, f"dec_ttl,set_field:0->in_port,output:{out}", cause, rng)
    back = f"in_port={trunk.far.interfaces.index(trunk.far_port) + 1},{match}"
    far = with_flow(trunk.far, 0, back, "dec_ttl,in_port", cause, rng)
    return near._replace(
        inject=near.inject + far.inject, repair=far.repair + near.repair, places=(near.place, far.place)
    )


@sdn_fault(category="flow", saved=True)
def flow_rewrites_mac(site: Site, rng: Random) -> Incident | None:
    """A flow delivers a host's traffic to the right port, with the MAC address of a card that is gone."""
    if not (found := _host_port(site, rng)):
        return None
    actions = f"mod_dl_dst:{random_mac(rng)},output:{found.switch.interfaces.index(found.port) + 1}"
    cause = f"a flow on {found.switch.name} rewrites the MAC address of {found.machine.name}"
    return with_flow(found.switch, 2, f"ip,dl_dst={found.machine_port.mac}", actions, cause, rng)


@sdn_fault(category="flow bridge")
def flow_table_full(site: Site, rng: Random) -> Incident | None:
    """A switch's forwarding table has a limit, so it refuses most of the controller's flows."""
    if not has_paths(site) or not (found := _host_port(site, rng)):
        return None
    table = f"-- --id=@table create flow_table flow_limit={rng.randint(4, 6)} overflow_policy=refuse"
    return reconfigured(
        found.switch,
        None,
        f"table 2 of {found.switch.name} has too low a limit",
        f"{table} -- set bridge {BRIDGE} flow_tables:2=@table",
        f"ovs-vsctl clear bridge {BRIDGE} flow_tables && ovs-appctl bridge/reconnect",
    )


@sdn_fault(layer="inventory", category="controller flow", saved=True)
def flows_missing_for_host(site: Site, rng: Random) -> Incident | None:
    """A host is missing from the controller's inventory, so no switch has a flow for it."""
    if not has_paths(site) or not (found := _host_port(site, rng)):
        return None
    (line,) = inventory(site, f"host {found.machine.name} ")
    return miswritten(site, line, None, f"the controller does not know {found.machine.name}")


@sdn_fault(layer="inventory", category="controller flow", saved=True)
def cabling_misrecorded(site: Site, rng: Random) -> Incident | None:
    """The controller's inventory has one end of a link on another port, so its paths lead to a host."""
    if not has_paths(site) or not (line := pick(rng, inventory(site, "link "))):
        return None
    _, switch, port, *_ = line.split()
    if not (other := pick(rng, (w[4] for w in map(str.split, inventory(site, "host ")) if w[3] == switch))):
        return None
    cause = f"the controller takes {other} for the link on {port}"
    return miswritten(site, line, line.replace(f" {port} ", f" {other} "), cause)


@sdn_fault(layer="inventory", category="controller flow firewall", saved=True, other_repair=None)
def controller_policy_missing(site: Site, rng: Random) -> Incident | None:
    """The controller has lost a rule of its policy, so every switch passes what it should drop."""
    if not (line := pick(rng, inventory(site, "deny "))):
        return None
    return miswritten(site, line, None, f"the controller lacks the rule `{line}`")


@sdn_fault(layer="inventory", category="controller flow firewall", saved=True)
def controller_policy_too_broad(site: Site, rng: Random) -> Incident | None:
    """A rule of the controller's policy denies every port, where it should deny one."""
    if not (line := pick(rng, inventory(site, "deny "))):
        return None
    _, protocol, source, *_ = line.split()
    wrong = f"deny {protocol} {source} {source.rsplit('.', 2)[0]}.0.0/16 any"
    return miswritten(site, line, wrong, f"the controller has `{wrong}` for `{line}`")
