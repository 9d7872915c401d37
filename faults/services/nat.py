"""The site's edge: address translation, and the stateful firewall around it."""

from random import Random

from arena.faults.catalogue import Incident
from arena.faults.services.edits import reloaded, rule_added, rule_changed, services_fault
from arena.faults.site import Site
from arena.topologies.designs.services import EDGE, OUTSIDE


@services_fault(layer="nat", category="nat", saved=True, other_repair=reloaded)
def nat_range_too_narrow(site: Site, rng: Random) -> Incident:
    """Source NAT covers one LAN and not the site, so the others' packets leave with private addresses."""
    subnet = site.subnet(
        rng.choice([host.name for host in site.network.of_kind("host") if host.role == "staff"])
    )
    block = f"-s {subnet.rsplit('.', 2)[0]}.0.0/16"
    return rule_changed(site.network[EDGE], block, f"-s {subnet}", f"masquerades only {subnet}")


@services_fault(layer="nat", category="nat", saved=True, other_repair=reloaded)
def nat_on_wrong_interface(site: Site, rng: Random) -> Incident:
    """Source NAT is on the inside interface, not the outside one."""
    inside, outside = (port.name for port in site.network[EDGE].interfaces)
    return rule_changed(site.network[EDGE], f"-o {outside}", f"-o {inside}", f"masquerades on {inside}")


@services_fault(layer="nat", category="nat", saved=True, other_repair=reloaded)
def port_forward_missing(site: Site, rng: Random) -> Incident:
    """A public service has lost its port forward."""
    return rule_changed(site.network[EDGE], "-j DNAT", None, "does not forward the public service")


@services_fault(layer="nat", category="nat", saved=True, other_repair=reloaded)
def port_forward_wrong_port(site: Site, rng: Random) -> Incident:
    """A port forward leads to the right server, and to a port on which it does not listen."""
    flow = next(f for f in site.intent.flows if f.src == OUTSIDE and f.at and f.expected == "reachable")
    right, port = f"--to {site.address(flow.dst)}", rng.choice((81, 3000, 8000, 9443))
    return rule_changed(
        site.network[EDGE], right, f"{right}:{port}", f"forwards tcp/{flow.port} to port {port}"
    )


@services_fault(layer="nat", category="nat", saved=True)
def internal_port_published(site: Site, rng: Random) -> Incident:
    """A port forward from some remote maintenance still opens an internal service to the world."""
    flow = next(f for f in site.intent.flows if f.src == OUTSIDE and f.at and f.expected == "blocked")
    rule = f"PREROUTING -d {flow.at} -p tcp --dport {flow.port} -j DNAT --to {site.address(flow.dst)}"
    return rule_added(site.network[EDGE], "iptables -t nat", rule, f"forwards tcp/{flow.port} to {flow.dst}")


@services_fault(layer="filter", category="firewall", saved=True, other_repair=reloaded)
def filter_matches_public_address(site: Site, rng: Random) -> Incident:
    """A filter allows a forwarded service by its public address, which NAT has already replaced."""
    edge = site.network[EDGE]
    public = edge.interfaces[1].ip
    return rule_changed(
        edge, "-m conntrack --ctstate DNAT", f"-d {public}", f"lets in only what is for {public}"
    )


@services_fault(layer="filter", category="firewall", saved=True, other_repair=reloaded)
def stateful_direction_reversed(site: Site, rng: Random) -> Incident:
    """A stateful firewall lets new connections in from outside, and none out."""
    return rule_changed(site.network[EDGE], "! -i", "-i", "takes its outside interface for the inside")
