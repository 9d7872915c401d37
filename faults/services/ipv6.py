"""Faults that IPv4 gets past."""

from random import Random

from arena.faults.catalogue import Incident, on, switched
from arena.faults.services.edits import in_script, rule_added, services_fault
from arena.faults.site import Site
from arena.topologies.designs.services import BRANCH, EDGE, TUNNEL
from arena.topologies.model.network import Node


def _some(site: Site, kind: str, rng: Random) -> Node:
    return rng.choice([node for node in site.network.of_kind(kind) if node.interfaces[0].address6])


def _flushed(node: Node, rng: Random) -> str:
    return "ip6tables -F INPUT"


def _commands(node: Node, *starts: str) -> list[str]:
    return [line for line in node.setup.splitlines() if line.startswith(starts) and TUNNEL not in line]


@services_fault(layer="ipv6", category="sysctl", saved=True)
def ipv6_not_forwarded(site: Site, rng: Random) -> Incident:
    """A router forwards IPv4, and was never told to forward IPv6."""
    router, setting = _some(site, "router", rng), "sysctl -w net.ipv6.conf.all.forwarding=%s"
    return switched(router, f"{router.name} does not forward IPv6", setting, "0", "1")


@services_fault(layer="ipv6", category="route", saved=True)
def ipv6_route_missing(site: Site, rng: Random) -> Incident:
    """A route exists for IPv4, and its twin for IPv6 was forgotten."""
    node = _some(site, rng.choice(("router", "host")), rng)
    added = rng.choice(_commands(node, "ip -6 route add"))
    cause = f"{node.name} has no IPv6 route to {added.split()[4]}"
    incident = on(node, cause=cause, inject=added.replace(" add ", " del "), repair=added)
    return in_script(incident, node, f"{added}\n", "")


@services_fault(layer="ipv6", category="sysctl")
def ipv6_disabled(site: Site, rng: Random) -> Incident:
    """A host has IPv6 switched off on its interface."""
    host = _some(site, "host", rng)
    setting = f"sysctl -w net.ipv6.conf.{host.interfaces[0].name}.disable_ipv6="
    repair = " && ".join([f"{setting}0", *_commands(host, "ip address add", "ip -6 route add")])
    cause = f"{host.name} has IPv6 off"
    return on(host, host.interfaces[0], cause=cause, inject=f"{setting}1", repair=repair, places=[host.name])


@services_fault(layer="filter6", category="firewall neighbour", saved=True, other_repair=_flushed)
def neighbour_discovery_filtered(site: Site, rng: Random) -> Incident:
    """A firewall drops ICMPv6 as it might drop ICMP, and so stops IPv6's counterpart of ARP."""
    rule = "INPUT -p ipv6-icmp -m icmp6 ! --icmpv6-type echo-request -j DROP"
    return rule_added(
        _some(site, rng.choice(("router", "host")), rng), "ip6tables", rule, "drops neighbour discovery"
    )


@services_fault(layer="filter6", category="firewall", saved=True)
def packet_too_big_filtered(site: Site, rng: Random) -> Incident:
    """A tunnel's router drops its own "packet too big", and IPv6 routers never fragment."""
    rule = "OUTPUT -p ipv6-icmp --icmpv6-type packet-too-big -j DROP"
    return rule_added(
        site.network[rng.choice((EDGE, BRANCH))], "ip6tables", rule, 'sends no "packet too big"'
    )


@services_fault(layer="filter6", category="firewall", saved=True)
def ipv6_firewall_open(site: Site, rng: Random) -> Incident:
    """The firewall guards IPv4, and lets all of IPv6 in, where no NAT hides the hosts."""
    cause = f"{EDGE} lets all IPv6 in"
    return switched(site.network[EDGE], cause, "ip6tables -P FORWARD %s", "ACCEPT", "DROP")
