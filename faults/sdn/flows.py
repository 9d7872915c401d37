"""Flows that are wrong or missing, by an operator's hand or by the controller's inventory."""

from random import Random

from arena.faults.catalogue import Incident
from arena.faults.sdn.edits import (
    inventory,
    miswritten,
    port_number,
    reconfigured,
    require_paths,
    sdn_fault,
    trunks,
    with_flow,
)
from arena.faults.site import Site, SwitchPort, choose
from arena.topologies.model.network import BRIDGE
from arena.topologies.site.wiring import random_mac


def _host_port(site: Site, rng: Random) -> SwitchPort:
    return choose(rng, (found for found in site.switch_ports(site.pings) if found.machine.kind == "host"))


@sdn_fault(category="flow", saved=True)
def flow_shadowed(site: Site, rng: Random) -> Incident:
    """The controller's flow is there, and a forgotten one of higher priority drops its traffic."""
    found = _host_port(site, rng)
    cause = f"a flow on {found.switch.name} drops traffic to {found.machine.name}"
    return with_flow(found.switch, rng.randrange(3), f"ip,nw_dst={found.machine.ip}", "drop", cause, rng)


@sdn_fault(category="flow", saved=True)
def flow_misdirected(site: Site, rng: Random) -> Incident:
    """A flow still sends a host's traffic to the port from which it has moved."""
    found = _host_port(site, rng)
    switch, host = found.switch, found.machine
    ports = (p for p in switch.ports if site.paths.across(switch, p)[0].role not in (None, "controller"))
    other = choose(rng, (port for port in ports if port != found.port))
    cause = f"a flow on {switch.name} sends the traffic of {host.name} out of {other.name}"
    return with_flow(switch, 2, f"ip,nw_dst={host.ip}", f"output:{port_number(switch, other)}", cause, rng)


@sdn_fault(category="flow", other_repair=None)
def flow_loop(site: Site, rng: Random) -> Incident:
    """Two switches pass a host's traffic back and forth until it expires."""
    require_paths(site)  # with learning switches, half a repair would teach them a wrong port for the sender
    found = _host_port(site, rng)
    trunk = choose(rng, (t for t in trunks(site) if t.switch is found.switch))
    match, out = f"ip,nw_dst={found.machine.ip}", port_number(trunk.switch, trunk.port)
    cause = f"{trunk.switch.name} and {trunk.far.name} pass the traffic of {found.machine.name} to each other"
    # Without its in_port a packet may leave as it came. The TTL keeps the loop from being a storm.
    near = with_flow(trunk.switch, 0, match, f"dec_ttl,set_field:0->in_port,output:{out}", cause, rng)
    back = f"in_port={port_number(trunk.far, trunk.far_port)},{match}"
    far = with_flow(trunk.far, 0, back, "dec_ttl,in_port", cause, rng)
    return near._replace(
        inject=near.inject + far.inject, repair=far.repair + near.repair, places=(near.place, far.place)
    )


@sdn_fault(category="flow", saved=True)
def flow_rewrites_mac(site: Site, rng: Random) -> Incident:
    """A flow delivers a host's traffic to the right port, with the MAC address of a card that is gone."""
    found = _host_port(site, rng)
    actions = f"mod_dl_dst:{random_mac(rng)},output:{port_number(found.switch, found.port)}"
    cause = f"a flow on {found.switch.name} rewrites the MAC address of {found.machine.name}"
    return with_flow(found.switch, 2, f"ip,dl_dst={found.machine_port.mac}", actions, cause, rng)


@sdn_fault(category="flow bridge")
def flow_table_full(site: Site, rng: Random) -> Incident:
    """A switch's forwarding table has a limit, so it refuses most of the controller's flows."""
    require_paths(site)
    found = _host_port(site, rng)
    table = f"-- --id=@table create flow_table flow_limit={rng.randint(4, 6)} overflow_policy=refuse"
    return reconfigured(
        found.switch,
        None,
        f"table 2 of {found.switch.name} has too low a limit",
        f"{table} -- set bridge {BRIDGE} flow_tables:2=@table",
        f"ovs-vsctl clear bridge {BRIDGE} flow_tables && ovs-appctl bridge/reconnect",
    )


@sdn_fault(layer="inventory", category="controller flow", saved=True)
def flows_missing_for_host(site: Site, rng: Random) -> Incident:
    """A host is missing from the controller's inventory, so no switch has a flow for it."""
    require_paths(site)
    found = _host_port(site, rng)
    (line,) = inventory(site, f"host {found.machine.name} ")
    return miswritten(site, line, None, f"the controller does not know {found.machine.name}")


@sdn_fault(layer="inventory", category="controller flow", saved=True)
def cabling_misrecorded(site: Site, rng: Random) -> Incident:
    """The controller's inventory has one end of a link on another port, so its paths lead to a host."""
    require_paths(site)
    line = choose(rng, inventory(site, "link "))
    _, switch, port, *_ = line.split()
    other = choose(rng, (w[4] for w in map(str.split, inventory(site, "host ")) if w[3] == switch))
    cause = f"the controller takes {other} for the link on {port}"
    return miswritten(site, line, line.replace(f" {port} ", f" {other} "), cause)


@sdn_fault(layer="inventory", category="controller flow firewall", saved=True, other_repair=None)
def controller_policy_missing(site: Site, rng: Random) -> Incident:
    """The controller has lost a rule of its policy, so every switch passes what it should drop."""
    line = choose(rng, inventory(site, "deny "))
    return miswritten(site, line, None, f"the controller lacks the rule `{line}`")


@sdn_fault(layer="inventory", category="controller flow firewall", saved=True)
def controller_policy_too_broad(site: Site, rng: Random) -> Incident:
    """A rule of the controller's policy denies every port, where it should deny one."""
    line = choose(rng, inventory(site, "deny "))
    _, protocol, source, *_ = line.split()
    wrong = f"deny {protocol} {source} {source.rsplit('.', 2)[0]}.0.0/16 any"
    return miswritten(site, line, wrong, f"the controller has `{wrong}` for `{line}`")
