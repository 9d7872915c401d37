"""DNS: what the server answers, and whom the clients ask."""

from random import Random

from arena.faults.catalogue import Incident, on, switched
from arena.faults.services.edits import (
    by_name,
    dns_server,
    dnsmasq_fault,
    services_fault,
    setting,
    setting_changed,
)
from arena.faults.site import Site
from arena.faults.units import rebuilt
from arena.topologies.designs.services import RESOLV


@dnsmasq_fault(category="dns", other_repair=rebuilt)
def dns_record_stale(site: Site, rng: Random) -> Incident:
    """A name still resolves to a server's old address."""
    flow = by_name(site, rng)
    old, record = site.free_address(site.network[flow.dst].interfaces[0], rng), f"host-record={flow.at},"
    return setting_changed(site, setting(site, record, rng), f"{record}{old}", f"resolves {flow.at} to {old}")


@dnsmasq_fault(category="dns", other_repair=rebuilt)
def dns_record_missing(site: Site, rng: Random) -> Incident:
    """A name's record is commented out."""
    name = by_name(site, rng).at
    record = setting(site, f"host-record={name},", rng)
    return setting_changed(site, record, f"#{record}", f"does not know {name}")


@dnsmasq_fault(category="dns daemon dhcp", other_repair=rebuilt)
def dns_listens_on_loopback(site: Site, rng: Random) -> Incident:
    """dnsmasq runs, and answers only its own machine."""
    right = setting(site, "listen-address=", rng)
    return setting_changed(site, right, "listen-address=127.0.0.1", "listens on loopback alone")


@dnsmasq_fault(category="daemon dns dhcp", other_repair=rebuilt)
def dnsmasq_fails_to_start(site: Site, rng: Random) -> Incident:
    """A typing error in its configuration keeps dnsmasq from starting."""
    right = setting(site, "dhcp-host=", rng)
    return setting_changed(site, right, right.replace("dhcp-host", "dchp-host"), "has a line that it rejects")


@services_fault(layer="resolver", category="dns")
def wrong_resolver(site: Site, rng: Random) -> Incident:
    """A host asks a name server that was retired."""
    host, server = site.network[by_name(site, rng).src], dns_server(site)
    right = host.files[RESOLV].split()[-1]
    wrong = site.free_address(next(port for port in server.interfaces if port.ip == right), rng)
    edit = f"sed -i 's/^nameserver .*/nameserver %s/' {RESOLV}"
    return switched(host, f"{host.name} has the name server {wrong}", edit, wrong, right)


@services_fault(layer="resolver", category="dns")
def hosts_file_overrides(site: Site, rng: Random) -> Incident:
    """DNS is right, and a line in a host's own /etc/hosts hides it."""
    flow = by_name(site, rng)
    line = f"{site.free_address(site.network[flow.dst].interfaces[0], rng)} {flow.at}"
    return on(
        site.network[flow.src],
        cause=f"{flow.src} has `{line}` in /etc/hosts",
        inject=f"sed -i '{rng.randint(1, 8)}a {line}' /etc/hosts",
        repair=f"sed -i '/ {flow.at}$/d' /etc/hosts",
    )


@services_fault(layer="resolver", category="dns")
def dns_not_consulted(site: Site, rng: Random) -> Incident:
    """A host can query DNS, but its nsswitch.conf tells programs to look only in files."""
    host, edit = site.network[by_name(site, rng).src], "echo 'hosts: %s' >/etc/nsswitch.conf"
    return switched(host, f"{host.name} looks names up in files alone", edit, "files", "files dns")
