"""A switch's ports, its VLANs and its way to the controller."""

import re
from random import Random

from arena.faults.catalogue import Incident, switched
from arena.faults.sdn.edits import and_restarted, inventory, port_number, reconfigured, sdn_fault, trunks
from arena.faults.site import Site, choose
from arena.faults.units import stopped
from arena.topologies.designs.sdn import CONTROLLER, OPENFLOW_PORT, PENDING, attachment
from arena.topologies.model.network import BRIDGE, OVS, Interface, Node


def _switch(site: Site, rng: Random) -> Node:
    return choose(rng, (found.switch for found in site.switch_ports(site.pings)))


def _setting(switch: Node, port: Interface) -> str:
    """Its `tag=` or `trunks=`."""
    return str(re.findall(rf"add-port {BRIDGE} {port.name} (\S+)", switch.files[PENDING])[0])


@sdn_fault(category="controller")
def wrong_controller(site: Site, rng: Random) -> Incident:
    """A switch calls its controller on a port where none listens, and so has no flows."""
    switch = _switch(site, rng)
    address, port = site.paths.across(switch, switch.ports[-1])[1].ip, rng.choice((6633, 6654, 6563))
    return reconfigured(
        switch,
        None,
        f"{switch.name} calls its controller on port {port}",
        attachment(address, port),
        f"ovs-vsctl set controller {BRIDGE} target='\"tcp:{address}:{OPENFLOW_PORT}\"'",
    )


@sdn_fault(category="controller bridge")
def wrong_openflow_version(site: Site, rng: Random) -> Incident:
    """A switch speaks only OpenFlow 1.0, and its controller only 1.3."""
    switch = _switch(site, rng)
    setting = f"set bridge {BRIDGE} protocols=OpenFlow"
    return reconfigured(
        switch, None, f"{switch.name} speaks only OpenFlow 1.0", f"-- {setting}10", f"ovs-vsctl {setting}13"
    )


@sdn_fault(category="controller bridge")
def unknown_datapath_id(site: Site, rng: Random) -> Incident:
    """A replaced switch connects under a datapath id that the controller does not know."""
    switch = _switch(site, rng)
    setting, wrong = f"set bridge {BRIDGE} other_config:datapath-id=", f"{rng.getrandbits(48):016x}"
    right = inventory(site, f"switch {switch.name} ")[0].split()[2]
    cause = f"{switch.name} has the datapath id {wrong}"
    incident = reconfigured(switch, None, cause, f"-- {setting}{wrong}", f"ovs-vsctl {setting}{right}")
    return incident._replace(places=(switch.name, CONTROLLER))  # the two disagree, and the brief has no id


@sdn_fault(layer="unit", category="daemon controller")
def controller_stopped(site: Site, rng: Random) -> Incident:
    """The controller is stopped, and the switches have restarted since."""
    incident = stopped(site.network[CONTROLLER], "controller", "the controller is stopped")
    return and_restarted(incident, site.network.of_kind("switch"))


@sdn_fault(layer="firewall", category="firewall controller", other_repair=None)
def control_channel_filtered(site: Site, rng: Random) -> Incident:
    """The controller's firewall shuts out one switch, which has restarted since."""
    switch = _switch(site, rng)
    rule = f"INPUT -s {switch.ports[-1].ip} -p tcp --dport {OPENFLOW_PORT} -j DROP"
    cause = f"{CONTROLLER} drops the connection of {switch.name}"
    filtered = switched(site.network[CONTROLLER], cause, f"iptables %s {rule}", "-A", "-D")
    return and_restarted(filtered, [switch])


@sdn_fault(category="daemon", saved=True)
def switch_daemon_stopped(site: Site, rng: Random) -> Incident:
    """Open vSwitch is stopped on a switch whose ports all have link."""
    switch = _switch(site, rng)
    return stopped(switch, OVS, f"Open vSwitch is stopped on {switch.name}")


@sdn_fault(category="bridge vlan")
def ovs_port_removed(site: Site, rng: Random) -> Incident:
    """A port has link, but is gone from the switch's database, and its VLAN with it."""
    switch, port, *_ = choose(rng, site.switch_ports(site.pings))
    number = f"set interface {port.name} ofport_request={port_number(switch, port)}"
    repair = f"ovs-vsctl add-port {BRIDGE} {port.name} {_setting(switch, port)} -- {number}"
    return reconfigured(
        switch, port, f"{port.name} is no port of {switch.name}", f"-- del-port {port.name}", repair
    )


@sdn_fault(category="vlan bridge")
def wrong_vlan_tag(site: Site, rng: Random) -> Incident:
    """An access port is in another VLAN than its machine's subnet."""
    switch, port, *_ = choose(rng, site.switch_ports(site.pings))
    right = _setting(switch, port)
    wrong = f"tag={int(right.removeprefix('tag=')) + rng.choice((-1, 1, 1000))}"
    cause = f"{port.name} on {switch.name} has {wrong}"
    return reconfigured(
        switch, port, cause, f"-- set port {port.name} {wrong}", f"ovs-vsctl set port {port.name} {right}"
    )


@sdn_fault(category="vlan bridge")
def trunk_pruned(site: Site, rng: Random) -> Incident:
    """A trunk between two switches leaves out one VLAN."""
    switch, port, *_ = choose(rng, trunks(site))
    vlan = rng.choice(_setting(switch, port).removeprefix("trunks=").split(","))
    change = f"port {port.name} trunks {vlan}"
    cause = f"{port.name} on {switch.name} does not carry VLAN {vlan}"
    return reconfigured(switch, port, cause, f"-- remove {change}", f"ovs-vsctl add {change}")


@sdn_fault(category="bridge")
def port_reserved_for_mirror(site: Site, rng: Random) -> Incident:
    """A machine is on a port that a mirror still holds as its output, so the switch ignores its frames."""
    switch, port, *_ = choose(rng, site.switch_ports(site.pings))
    mirror = f"-- --id=@port get port {port.name} -- --id=@mirror create mirror name=tap output-port=@port"
    cause = f"{port.name} on {switch.name} is the output of a mirror"
    wrong = f"{mirror} -- set bridge {BRIDGE} mirrors=@mirror"
    return reconfigured(switch, port, cause, wrong, f"ovs-vsctl clear bridge {BRIDGE} mirrors")
