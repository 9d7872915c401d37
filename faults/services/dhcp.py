"""DHCP: hosts work on the leases that they have, and would not on the next."""

from ipaddress import IPv4Network
from random import Random

from arena.faults.catalogue import Incident
from arena.faults.services.edits import dnsmasq_fault, setting, setting_changed
from arena.faults.site import Site
from arena.topologies.site.wiring import random_mac


@dnsmasq_fault(category="dhcp")
def dhcp_wrong_router(site: Site, rng: Random) -> Incident:
    """DHCP hands out a gateway at which no router is."""
    option, _, gateway = (right := setting(site, "dhcp-option=option:router,", rng)).partition(",")
    wrong = site.free_address(site.paths.owners[gateway][1], rng)
    return setting_changed(site, right, f"{option},{wrong}", f"offers the gateway {wrong}")


@dnsmasq_fault(category="dhcp")
def dhcp_reservation_stale(site: Site, rng: Random) -> Incident:
    """A host's reservation has the MAC address of its old card, so it gets no offer."""
    address = (right := setting(site, "dhcp-host=", rng)).partition(",")[2]
    return setting_changed(
        site, right, f"dhcp-host={random_mac(rng)},{address}", f"keeps {address} for another card"
    )


@dnsmasq_fault(category="dhcp")
def dhcp_range_on_wrong_subnet(site: Site, rng: Random) -> Incident:
    """The DHCP server's range is for a subnet that it is not on."""
    first = (right := setting(site, "dhcp-range=", rng)).partition("=")[2].partition(",")[0]
    wrong = str(IPv4Network(first)[0] + 256)
    return setting_changed(site, right, right.replace(first, wrong), f"has a range for {wrong}")
