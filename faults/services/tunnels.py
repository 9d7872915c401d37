"""The VXLAN tunnel, and the path-MTU discovery on which TCP through it depends."""

import re
from random import Random

from arena.faults.catalogue import Incident, on
from arena.faults.services.edits import in_script, rule_added, rule_changed, services_fault
from arena.faults.site import Site
from arena.topologies.designs.services import BRANCH, EDGE, ISP, REMOTE, TUNNEL, VXLAN_PORT
from arena.topologies.model.network import Node


def _rebuilt(site: Site, rng: Random, option: str, wrong: object) -> Incident:
    node = site.network[rng.choice((EDGE, BRANCH))]
    right = " && ".join(
        [f"ip link del {TUNNEL}", *(line for line in node.setup.splitlines() if TUNNEL in line)]
    )
    inject = re.sub(rf" {option} \S+", f" {option} {wrong}", right)
    incident = on(node, cause=f"{TUNNEL} on {node.name} has {option} {wrong}", inject=inject, repair=right)
    return in_script(incident, node, re.findall(rf" {option} \S+", right)[0], f" {option} {wrong}")


def _accepted(node: Node, rng: Random) -> str:
    return f"iptables -I FORWARD -p udp --dport {VXLAN_PORT} -j ACCEPT"


@services_fault(layer="tunnel", category="tunnel", saved=True)
def vxlan_wrong_vni(site: Site, rng: Random) -> Incident:
    """The two ends of a tunnel have different network identifiers."""
    return _rebuilt(site, rng, "id", rng.randrange(1, 100))


@services_fault(layer="tunnel", category="tunnel", saved=True)
def vxlan_wrong_port(site: Site, rng: Random) -> Incident:
    """One end of a tunnel has Linux's old default port, and the other the standard one."""
    return _rebuilt(site, rng, "dstport", 8472)


@services_fault(layer="tunnel", category="tunnel", saved=True)
def vxlan_wrong_remote(site: Site, rng: Random) -> Incident:
    """One end of a tunnel sends to the provider's router, not to the other end."""
    return _rebuilt(site, rng, "remote", rng.choice(site.network[ISP].interfaces[:2]).ip)


@services_fault(layer="underlay", category="firewall tunnel", saved=True, other_repair=_accepted)
def vxlan_underlay_filtered(site: Site, rng: Random) -> Incident:
    """The ends of a tunnel ping each other, but the path between them drops its packets."""
    rule = f"FORWARD -p udp --dport {VXLAN_PORT} -j DROP"
    return rule_added(site.network[ISP], "iptables", rule, f"drops udp/{VXLAN_PORT}")


@services_fault(layer="output", category="firewall", saved=True)
def fragmentation_needed_filtered(site: Site, rng: Random) -> Incident:
    """A tunnel's router drops its own ICMP errors, so connections hang on their first large packet."""
    rule = "OUTPUT -p icmp --icmp-type destination-unreachable -j DROP"
    return rule_added(site.network[rng.choice((EDGE, BRANCH))], "iptables", rule, "sends no ICMP errors")


@services_fault(layer="filter", category="firewall", saved=True)
def related_errors_dropped(site: Site, rng: Random) -> Incident:
    """A host's stateful firewall lets in replies but not related errors, so it never learns a path's MTU."""
    return rule_changed(
        site.network[REMOTE], "RELATED,", "", "accepts established packets, and no related ones"
    )
